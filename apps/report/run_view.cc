#include "baton/apps/report/run_view.h"

#include <fcntl.h>

#include <array>
#include <filesystem>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/time/time.h"
#include "baton/apps/run/store/run_index.h"
#include "baton/base/diagnostics.h"
#include "baton/base/file_util.h"
#include "baton/base/json_doc.h"
#include "baton/base/status.h"
#include "baton/base/string_util.h"
#include "baton/journal/journal.h"

namespace baton::report {
namespace {

using run::RecordedStep;
using run::StepResult;

constexpr size_t kMaxTailChars = 4000;

absl::Status LoadState(const std::string& name, RunView& view) {
  if (std::error_code ignored;
      !name.empty() && PathExists(name) && !std::filesystem::is_directory(name, ignored)) {
    view.journal = GetAbsolutePath(name);
    view.state.set_program(ToUtf8(GetBaseName(name)));
    return absl::OkStatus();
  }
  ABSL_ASSIGN_OR_RETURN(view.paths, run::FindRun(name));
  view.journal = view.paths.journal();
  // In this order, a run that ends meanwhile is not taken for one that crashed.
  ABSL_ASSIGN_OR_RETURN(const bool is_live, run::IsRunLive(view.paths));
  ABSL_ASSIGN_OR_RETURN(view.state, run::ReadRunState(view.paths));
  view.status = is_live ? RunStatus::kRunning : RunStatus::kCrashed;
  if (view.state.has_exit_code())
    view.status = view.state.exit_code() == 0 ? RunStatus::kFinished : RunStatus::kFailed;
  if (view.state.is_waiting()) view.status = RunStatus::kWaiting;
  return PathExists(view.journal) || is_live
             ? absl::OkStatus()
             : absl::NotFoundError(view.journal + " does not exist");
}

// A failure is obsolete once an attempt has come to its end without that step.
bool IsObsolete(const RunView& view, const RecordedStep& step) {
  const int attempt = step.latest().attempt;
  return step.replaced_by != nullptr || step.superseded_by != nullptr ||
         (view.status == RunStatus::kFinished && step.GetResult() == StepResult::kFailed &&
          attempt > 0 && attempt < view.state.generation());
}

void CountStep(const RunView& view, const RecordedStep& step, StepCounts& counts) {
  for (const run::RecordedLaunch& launch : step.launches) counts.usage.Add(launch.usage);
  if (IsObsolete(view, step)) return;
  const StepResult result = step.GetResult();
  ++(result == StepResult::kPassed    ? counts.passed
     : result == StepResult::kFailed  ? counts.failed
     : result == StepResult::kInDoubt ? counts.in_doubt
                                      : counts.unfinished);
}

}  // namespace

std::string_view GetStatusName(RunStatus status) {
  constexpr std::array<std::string_view, 6> kNames = {"unknown", "running", "finished",
                                                      "failed",  "waiting", "crashed"};
  return kNames[static_cast<size_t>(status)];
}

bool RunView::IsResumable() const {
  return status != RunStatus::kUnknown && status != RunStatus::kRunning &&
         !run::HasSucceeded(state);
}

std::string_view RunView::GetResultName(const RecordedStep& step) const {
  const bool is_open =
      step.GetResult() == StepResult::kUnfinished || step.GetResult() == StepResult::kSuspended;
  return is_open && status == RunStatus::kRunning ? "running"
                                                  : run::GetResultName(step.GetResult());
}

absl::StatusOr<RunView> LoadRunView(const std::string& name) {
  RunView view;
  ABSL_RETURN_IF_ERROR(LoadState(name, view));
  ABSL_ASSIGN_OR_RETURN(
      view.launches,
      ReadJournalRecords(view.journal,
                         std::bind_front(&run::StepHistory::ApplyRecord, &view.history)));
  view.journal_file = Open(view.journal, O_RDONLY).value_or(Fd());
  view.history.LinkSupersededFailures();
  view.rows = view.history.ListRows();
  for (run::StepRow& row : view.rows)
    std::erase_if(row.steps, [&](const RecordedStep* step) { return IsObsolete(view, *step); });
  std::erase_if(view.rows, [](const run::StepRow& row) { return row.steps.empty(); });
  absl::flat_hash_map<std::string_view, size_t> phase_indexes;
  for (const RecordedStep& step : view.history.steps()) {
    const auto [phase, is_new] = phase_indexes.try_emplace(step.phase, view.phases.size());
    if (is_new) view.phases.push_back({step.phase});
    CountStep(view, step, view.phases[phase->second]);
    CountStep(view, step, view.total);
    view.has_agent_calls |=
        !step.IsCommand() && !step.IsApproval() && step.definition.kind != run::kSocketStepKind;
  }
  view.total.usage.unknown_tokens += view.launches.lost;
  return view;
}

absl::StatusOr<Entry> ReadLaunchEntry(const RunView& run, const run::RecordedLaunch& launch) {
  ABSL_ASSIGN_OR_RETURN(const std::string line,
                        ReadAt(run.journal_file.get(), launch.entry.offset, launch.entry.size));
  ABSL_ASSIGN_OR_RETURN(const JsonDoc document, JsonDoc::Parse(line));
  ABSL_ASSIGN_OR_RETURN(const Record record, Record::Parse(document.root()));
  return record.ToEntry();
}

std::string ReadStderrTail(const RunView& run, const run::RecordedLaunch& launch,
                           size_t line_count) {
  if (run.paths.directory.empty()) return "";
  std::string text;
  uint64_t offset = 0;
  run::CopyStderrLog(run.paths.stderr_log(launch.launch_id), offset, [&](std::string_view bytes) {
    text += bytes;
    return absl::OkStatus();
  }).IgnoreError();
  std::erase(text, '\r');
  const std::vector<std::string_view> lines =
      absl::StrSplit(TakeLastChars(absl::StripTrailingAsciiWhitespace(text), kMaxTailChars), '\n');
  return EscapeControlCharacters(
      absl::StrJoin(absl::MakeSpan(lines).last(std::min(line_count, lines.size())), "\n"), "\n\t");
}

std::string FormatDate(int64_t unix_ms) {
  return absl::FormatTime("%Y-%m-%d %H:%M", absl::FromUnixMillis(unix_ms), absl::LocalTimeZone());
}

}  // namespace baton::report

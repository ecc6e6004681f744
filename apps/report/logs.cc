#include "baton/apps/report/logs.h"

#include <unistd.h>

#include <algorithm>
#include <optional>

#include "absl/container/flat_hash_map.h"
#include "baton/apps/engines/agent_state.h"
#include "baton/apps/report/run_view.h"
#include "baton/apps/run/store/run_index.h"
#include "baton/apps/run/store/step_selector.h"
#include "baton/base/deadline.h"
#include "baton/base/diagnostics.h"
#include "baton/base/file_util.h"
#include "baton/base/status.h"

namespace baton::report {
namespace {

using run::RecordedStep;
using run::StepResult;

constexpr std::chrono::milliseconds kFollowInterval(100);

class LogPrinter {
 public:
  LogPrinter(const LogsOptions& options, std::optional<std::string> selector)
      : options_(options), selector_(std::move(selector)) {}

  // Prints what is new since the last call, and returns whether more may follow.
  absl::StatusOr<bool> PrintNewOutput(const RunView& run) {
    const bool may_continue = options_.follow && run.status == RunStatus::kRunning;
    absl::StatusOr<std::vector<run::SelectedStep>> selection =
        run::SelectSteps(run.rows, selector_.value_or("*"));
    if (!selection.ok())
      return may_continue || !selector_ ? absl::StatusOr<bool>(may_continue) : selection.status();
    bool is_open = !selector_ || selection->front().row->batch != nullptr;
    for (const run::SelectedStep& selected : *selection) {
      const RecordedStep& step = *selected.step;
      // Of a live run, a step of an earlier attempt that did not pass is about to run again.
      is_open |= run.GetResultName(step) == "running" || step.GetResult() == StepResult::kWaiting ||
                 (!step.HasPassed() && step.latest().attempt < run.state.generation());
      if (options_.failed && step.GetResult() != StepResult::kFailed &&
          step.GetResult() != StepResult::kInDoubt)
        continue;
      ABSL_RETURN_IF_ERROR(
          PrintStep(run, step, /*has_heading=*/!selector_ || selection->size() > 1));
    }
    return may_continue && is_open;
  }

 private:
  struct Offsets {
    uint64_t out = 0;
    uint64_t err = 0;
    uint64_t transcript = 0;
    bool has_printed_end = false;
  };

  absl::Status PrintStep(const RunView& run, const RecordedStep& step, bool has_heading) {
    const run::RecordedLaunch& launch = step.latest();
    const auto write = [&](int fd, std::string_view bytes) {
      if (has_heading && std::exchange(current_launch_, launch.launch_id) != launch.launch_id)
        PrintDiagnostic(
            absl::StrCat("output of '", step.label, "' (", run.GetResultName(step), "):"));
      return WriteAll(fd, bytes);
    };
    Offsets& offsets = offsets_[launch.launch_id];
    ABSL_RETURN_IF_ERROR(run::CopyFile(run.paths.stdout_copy(launch.launch_id), offsets.out,
                                       std::bind_front(write, STDOUT_FILENO)));
    ABSL_RETURN_IF_ERROR(run::CopyStderrLog(run.paths.stderr_log(launch.launch_id), offsets.err,
                                            std::bind_front(write, STDERR_FILENO)));
    ABSL_RETURN_IF_ERROR(
        run::CopyFile(engines::GetTranscriptPath(run.paths.agent_directory(launch.launch_id)),
                      offsets.transcript, std::bind_front(write, STDERR_FILENO)));
    if (run.GetResultName(step) == "running" || std::exchange(offsets.has_printed_end, true))
      return absl::OkStatus();
    if (step.GetResult() != StepResult::kPassed) {
      return write(STDERR_FILENO, FormatDiagnostic(absl::StrCat(
                                      "'", step.label, "': ", run.GetResultName(step),
                                      launch.failure.empty() ? "" : ": ", launch.failure)));
    }
    if (!step.IsCommand()) {
      ABSL_ASSIGN_OR_RETURN(const Entry entry, ReadLaunchEntry(run, launch));
      return write(STDOUT_FILENO, EscapeControlCharactersInJson(entry.outcome.report.str()) + "\n");
    }
    if (offsets.out >= step.stored_stdout.size) return absl::OkStatus();
    return write(STDERR_FILENO,
                 FormatDiagnostic(absl::StrCat(
                     "the output of '", step.label,
                     "' is no longer stored. A run keeps it after its success only with --dir")));
  }

  const LogsOptions& options_;
  const std::optional<std::string> selector_;
  absl::flat_hash_map<std::string, Offsets> offsets_;
  // The launch whose heading was printed last.
  std::string current_launch_;
};

// A single argument is STEP if the latest run has such a step, and otherwise RUN if there is such a
// run.
bool IsRunName(const std::string& argument) {
  if (!run::FindRun(argument).ok()) return false;
  const absl::StatusOr<RunView> latest = LoadRunView("");
  return !latest.ok() || !run::SelectSteps(latest->rows, argument).ok();
}

}  // namespace

absl::Status PrintLogs(const LogsOptions& options) {
  const std::vector<std::string>& arguments = options.arguments;
  const size_t run_argument_count =
      arguments.size() == 2 || (arguments.size() == 1 && IsRunName(arguments[0])) ? 1 : 0;
  ABSL_ASSIGN_OR_RETURN(const run::RunPaths paths,
                        run::FindRun(run_argument_count == 1 ? arguments[0] : ""));
  LogPrinter printer(options, arguments.size() > run_argument_count
                                  ? std::optional(arguments.back())
                                  : std::nullopt);
  while (true) {
    ABSL_ASSIGN_OR_RETURN(const RunView run, LoadRunView(paths.directory));
    ABSL_ASSIGN_OR_RETURN(const bool may_continue, printer.PrintNewOutput(run));
    if (!may_continue) return absl::OkStatus();
    Wait({}, Deadline::After(kFollowInterval));
  }
}

}  // namespace baton::report

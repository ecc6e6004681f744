#include "baton/apps/report/status.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_replace.h"
#include "absl/time/clock.h"
#include "baton/apps/report/run_view.h"
#include "baton/apps/run/store/run_index.h"
#include "baton/apps/run/ui/text_table.h"
#include "baton/base/diagnostics.h"
#include "baton/base/json_text.h"
#include "baton/base/status.h"
#include "baton/base/string_util.h"
#include "baton/sidecar/follower.h"

namespace baton::report {
namespace {

using run::RecordedStep;
using run::StepResult;
using run::TableRow;

constexpr size_t kStderrTailLines = 10;
constexpr size_t kMaxListedFailures = 5;

std::vector<const RecordedStep*> FindSteps(const RunView& run,
                                           std::initializer_list<StepResult> results) {
  std::vector<const RecordedStep*> steps;
  for (const run::StepRow& row : run.rows) {
    std::ranges::copy_if(row.steps, std::back_inserter(steps), [&](const RecordedStep* step) {
      return std::ranges::contains(results, step->GetResult());
    });
  }
  return steps;
}

// A program that writes no intents shows its running children only in the sidecar.
std::set<std::string> ListUnjournalledChildren(const RunView& run) {
  return run.status == RunStatus::kRunning && run.total.unfinished == 0
             ? UnfinishedChildren(run.paths.events())
             : std::set<std::string>();
}

// A step in doubt counts as failed, so that `failed == 0` never hides one.
JsonObject& AddCounts(JsonObject& json, const StepCounts& counts) {
  return json.Set("passed", counts.passed)
      .Set("failed", counts.failed + counts.in_doubt)
      .Set("tokens", counts.usage.tokens)
      .Set("cost_usd", counts.usage.cost_usd)
      .Set("unaccounted", counts.usage.unknown_tokens)
      .Set("unknown_cost", counts.usage.unknown_cost);
}

JsonObject DescribeRun(const RunView& run) {
  JsonObject json;
  json.Set("id", run.state.name())
      .Set("dir", run.paths.directory)
      .Set("program", run.state.program())
      .Set("state", GetStatusName(run.status));
  if (run.state.has_exit_code()) json.Set("exit_code", run.state.exit_code());
  json.Set("resumable", run.IsResumable())
      .Set("generation", run.state.generation())
      .Set("started_at", run.state.started_at_ms());
  AddCounts(json, run.total);
  return json;
}

std::vector<JsonText> DescribeSteps(const RunView& run,
                                    const std::vector<const RecordedStep*>& steps,
                                    bool with_stderr = false) {
  std::vector<JsonText> described;
  for (const RecordedStep* step : steps) {
    const run::RecordedLaunch& launch = step->latest();
    JsonObject json;
    json.Set("id", launch.child_id)
        .Set("label", step->label)
        .SetUnlessEmpty("phase", step->phase)
        .SetUnlessEmpty("reason", launch.failure);
    if (launch.started_at_ms > 0) json.Set("started_at", launch.started_at_ms);
    if (with_stderr) json.Set("stderr", ReadStderrTail(run, launch, kStderrTailLines));
    described.push_back(json.Done());
  }
  return described;
}

std::string FormatStatusJson(const RunView& run, bool lists_failures) {
  std::vector<JsonText> phases;
  phases.reserve(run.phases.size());
  for (const StepCounts& phase : run.phases)
    phases.push_back(AddCounts(JsonObject().Set("title", phase.phase), phase).Done());
  std::vector<JsonText> rows;
  rows.reserve(run.rows.size());
  for (const run::StepRow& row : run.rows) {
    rows.push_back(JsonObject()
                       .Set("number", row.number)
                       .Set("label", row.label)
                       .Set("result", row.batch == nullptr
                                          ? std::string(run.GetResultName(*row.steps[0]))
                                          : DescribeResults(row))
                       .Done());
  }
  std::vector<JsonText> unfinished =
      DescribeSteps(run, FindSteps(run, {StepResult::kUnfinished, StepResult::kSuspended}));
  for (const std::string& child : ListUnjournalledChildren(run))
    unfinished.push_back(JsonObject().Set("id", child).Set("label", child).Done());
  JsonObject json = DescribeRun(run);
  json.Set("phases", phases).Set("steps", rows).Set("unfinished", unfinished);
  json.Set("in_doubt", DescribeSteps(run, FindSteps(run, {StepResult::kInDoubt}), lists_failures))
      .Set("waiting", DescribeSteps(run, FindSteps(run, {StepResult::kWaiting})));
  if (lists_failures)
    json.Set("failures",
             DescribeSteps(run, FindSteps(run, {StepResult::kFailed}), /*with_stderr=*/true));
  return EscapeControlCharactersInJson(json.Line());
}

std::string DescribeCounts(const StepCounts& counts) {
  std::string text = absl::StrCat(counts.passed, " passed, ", counts.failed, " failed");
  if (counts.in_doubt > 0) absl::StrAppend(&text, ", ", counts.in_doubt, " in doubt");
  if (counts.unfinished > 0) absl::StrAppend(&text, ", ", counts.unfinished, " unfinished");
  return text;
}

std::string FormatHeading(const RunView& run) {
  std::string text = absl::StrCat(run.state.program(), ": ", GetStatusName(run.status));
  if (run.status == RunStatus::kFailed)
    absl::StrAppend(&text, " with status ", run.state.exit_code());
  if (run.state.generation() > 1) absl::StrAppend(&text, " in attempt ", run.state.generation());
  if (run.IsResumable())
    text += run.status == RunStatus::kFinished
                ? ", but a step has failed or was invalidated; resumable"
                : "; resumable";
  text = EscapeControlCharacters(text) + "\n";
  if (run.paths.directory.empty()) return text;
  return text +
         EscapeControlCharacters(absl::StrCat(run.state.name(), "  ",
                                              FormatDate(run.state.started_at_ms()), "  ",
                                              run.paths.directory)) +
         "\n";
}

std::string FormatStepTable(const RunView& run) {
  const bool has_phases =
      std::ranges::any_of(run.phases, [](const StepCounts& phase) { return !phase.phase.empty(); });
  std::vector<TableRow> table = {{"#", "STEP", "RESULT", has_phases ? "PHASE" : ""}};
  for (const run::StepRow& row : run.rows) {
    table.push_back({absl::StrCat(row.number), row.label,
                     row.batch == nullptr ? std::string(run.GetResultName(*row.steps[0]))
                                          : DescribeResults(row),
                     row.steps[0]->phase});
  }
  std::string text = run.rows.empty()
                         ? ""
                         : "\n" + run::FormatTable(run::CollapseSimilarRows(std::move(table), 2));
  absl::StrAppend(&text, "\n", DescribeCounts(run.total),
                  run.has_agent_calls ? "; " + run.total.usage.Describe() : "", "\n");
  if (!run.has_agent_calls || run.phases.size() < 2) return text;
  table.clear();
  for (const StepCounts& phase : run.phases)
    table.push_back({phase.phase.empty() ? "-" : phase.phase, phase.usage.Describe()});
  return text + run::FormatTable(table);
}

std::string FormatSection(std::string_view title, const std::vector<const RecordedStep*>& steps,
                          size_t max_count = SIZE_MAX) {
  std::vector<TableRow> table;
  for (const RecordedStep* step : absl::MakeSpan(steps).subspan(0, max_count)) {
    table.push_back({step->latest().child_id, step->label,
                     std::string(TakeFirstChars(step->latest().failure, 200))});
  }
  if (steps.size() > max_count)
    table.push_back({"", absl::StrCat("and ", steps.size() - max_count, " more"),
                     "`baton status --failed` lists them all"});
  return table.empty() ? "" : absl::StrCat("\n", title, "\n", run::FormatTable(table));
}

std::string FormatFailures(const RunView& run) {
  std::string text;
  for (const RecordedStep* step : FindSteps(run, {StepResult::kFailed, StepResult::kInDoubt})) {
    const run::RecordedLaunch& launch = step->latest();
    absl::StrAppend(&text, "\n",
                    EscapeControlCharacters(absl::StrCat(launch.child_id, "  ", step->label, ": ",
                                                         run.GetResultName(*step), ": ",
                                                         TakeFirstChars(launch.failure, 1000))),
                    "\n");
    const std::string tail = ReadStderrTail(run, launch, kStderrTailLines);
    if (!tail.empty())
      absl::StrAppend(&text, "  | ", absl::StrReplaceAll(tail, {{"\n", "\n  | "}}), "\n");
  }
  return text.empty() ? "\nNo step has failed.\n" : text;
}

}  // namespace

absl::StatusOr<std::string> FormatStatus(const StatusOptions& options) {
  ABSL_ASSIGN_OR_RETURN(const RunView run, LoadRunView(options.run));
  if (options.json) return FormatStatusJson(run, options.failed);
  if (options.failed) return FormatHeading(run) + FormatFailures(run);
  std::string text = absl::StrCat(
      FormatHeading(run), FormatStepTable(run),
      FormatSection("Failed:", FindSteps(run, {StepResult::kFailed}), kMaxListedFailures),
      FormatSection(run.status == RunStatus::kRunning
                        ? "Running:"
                        : "Unfinished; a resume will look up their outcome:",
                    FindSteps(run, {StepResult::kUnfinished, StepResult::kSuspended})),
      FormatSection(
          "Waiting; continue with `baton run --resume`, and for an approval `--approve STEP`:",
          FindSteps(run, {StepResult::kWaiting})),
      FormatSection("In doubt; decide with `baton resolve [RUN] STEP` and --passed or --rerun:",
                    FindSteps(run, {StepResult::kInDoubt})));
  for (const std::string& child : ListUnjournalledChildren(run))
    absl::StrAppend(&text, "running: ", EscapeControlCharacters(child), "\n");
  return text;
}

absl::StatusOr<std::string> FormatRunList(const ListOptions& options) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<run::IndexedRun> runs,
                        run::ListRuns(options.all_workspaces));
  std::vector<JsonText> described;
  std::vector<TableRow> table = {
      {"RUN", "DATE", "STATE", "PROGRAM", "STEPS", options.all_workspaces ? "WORKSPACE" : ""}};
  for (const auto& [paths, state] : runs) {
    const absl::StatusOr<RunView> run = LoadRunView(paths.directory);
    if (!run.ok()) {
      PrintDiagnostic(absl::StrCat(state.name(), ": ", run.status().message()));
      continue;
    }
    const std::string& workspace = run::GetLatestWorkspace(state);
    described.push_back(DescribeRun(*run).Set("workspace", workspace).Done());
    table.push_back({state.name(), FormatDate(state.started_at_ms()),
                     std::string(GetStatusName(run->status)), state.program(),
                     DescribeCounts(run->total), options.all_workspaces ? workspace : ""});
  }
  if (options.json)
    return EscapeControlCharactersInJson(JsonObject().Set("runs", described).Line());
  return described.empty() ? "No runs.\n" : run::FormatTable(table);
}

}  // namespace baton::report

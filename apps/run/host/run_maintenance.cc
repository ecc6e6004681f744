#include "baton/apps/run/host/run_maintenance.h"

#include <algorithm>
#include <memory>

#include "baton/apps/run/host/change_tracker.h"
#include "baton/apps/run/host/step_decisions.h"
#include "baton/apps/run/store/run_index.h"
#include "baton/apps/run/store/step_selector.h"
#include "baton/base/posix_io.h"
#include "baton/base/status.h"
#include "baton/workflow/recovery.h"

namespace baton::run {
namespace {

absl::StatusOr<std::unique_ptr<OpenedRun>> OpenRun(const std::string& run_name) {
  ABSL_ASSIGN_OR_RETURN(const RunPaths paths, FindRun(run_name));
  ABSL_ASSIGN_OR_RETURN(RunDirectory directory, RunDirectory::Open(paths.directory));
  // The journal of another host is a link.
  return OpenedRun::Open(std::move(directory),
                         {.tracks_changes = !posix::ReadLink(paths.journal())});
}

absl::StatusOr<std::string> RecordInvalidation(OpenedRun& run, const StepHistory& history,
                                               const std::string& selector, int attempt) {
  const std::vector<StepRow> rows = history.ListRows();
  ABSL_ASSIGN_OR_RETURN(const std::vector<SelectedStep> selection, SelectSteps(rows, selector));
  std::vector<std::string> labels;
  for (const SelectedStep& selected : selection) {
    if (selected.step->GetResult() == StepResult::kUnfinished)
      return RefusalError("'", selected.step->label, "' is still running");
    if (labels.empty() || labels.back() != selected.row->label)
      labels.push_back(selected.is_named_directly ? selected.step->label : selected.row->label);
  }
  ABSL_RETURN_IF_ERROR(RecordDecisions(run, history, {.redo = {selector}}, attempt));
  return absl::StrCat("a resume will run ", SummarizeNames(labels), " again");
}

}  // namespace

absl::StatusOr<std::string> ResolveStep(const std::string& run_name, const std::string& selector,
                                        bool has_passed) {
  ABSL_ASSIGN_OR_RETURN(const std::unique_ptr<OpenedRun> run, OpenRun(run_name));
  const std::vector<StepRow> rows = run->history().ListRows();
  ABSL_ASSIGN_OR_RETURN(std::vector<SelectedStep> selection, SelectSteps(rows, selector));
  std::erase_if(selection, [&](const SelectedStep& selected) {
    const RecordedStep& step = *selected.step;
    return !step.IsUnsettled() && (step.GetResult() != StepResult::kPassed ||
                                   CheckStoredStdout(run->paths(), step.stored_stdout).ok());
  });
  if (selection.size() != 1) {
    return RefusalError(selection.empty() ? "no step" : "more than one step",
                        " in doubt is called '", selector,
                        "'. `baton status` lists the ids of those that are");
  }
  const RecordedStep& step = *selection[0].step;
  const int attempt = run->state().generation() + 1;
  if (!step.IsUnsettled()) {
    ABSL_RETURN_IF_ERROR(run->Annotate(DecisionNote{
        has_passed ? Decision::kKeep : Decision::kRedo, attempt, {step.id}, GetUserName()}));
  } else if (has_passed) {
    std::vector<TrackedPath> paths = step.paths;
    ABSL_RETURN_IF_ERROR(RecordAsPassed(*run, step, paths).status());
  } else {
    ABSL_ASSIGN_OR_RETURN(const Intent intent, FindOpenIntent(run->journal(), step));
    ABSL_RETURN_IF_ERROR(ResolveAsRerun(run->journal(), intent));
  }
  ABSL_RETURN_IF_ERROR(run->SaveState());
  return absl::StrCat("a resume will ", has_passed ? "replay '" : "run '", step.label, "'");
}

absl::StatusOr<std::string> InvalidateSteps(const std::string& run_name,
                                            const std::string& selector) {
  ABSL_ASSIGN_OR_RETURN(const std::unique_ptr<OpenedRun> run, OpenRun(run_name));
  RunState& state = run->state();
  ABSL_ASSIGN_OR_RETURN(std::string message,
                        RecordInvalidation(*run, run->history(), selector, state.generation() + 1));
  // A run that had succeeded now has work left.
  if (HasSucceeded(state)) state.set_has_failed_step(true);
  ABSL_RETURN_IF_ERROR(run->SaveState());
  return message;
}

absl::StatusOr<std::string> InvalidateStepsOfLiveRun(OpenedRun& run, const std::string& selector,
                                                     int attempt) {
  StepHistory history;
  ABSL_RETURN_IF_ERROR(
      run.journal().ForEachRecord(std::bind_front(&StepHistory::ApplyRecord, &history)));
  history.LinkSupersededFailures();
  return RecordInvalidation(run, history, selector, attempt + 1);
}

}  // namespace baton::run

#include "baton/apps/run/host/resume_gate.h"

#include <unistd.h>

#include <ranges>
#include <utility>

#include "baton/apps/run/store/step_selector.h"
#include "baton/apps/run/ui/terminal_prompt.h"
#include "baton/apps/run/ui/text_table.h"
#include "baton/base/diagnostics.h"
#include "baton/base/file_util.h"
#include "baton/base/status.h"

namespace baton::run {
namespace {

PlanOptions MakePlanOptions(const ResumeContext& context) {
  return {context.next.record, context.request.accept_changes, context.request.auto_resume,
          context.unedited.ids};
}

std::string GetChangeSummary(const ResumeContext& context) {
  const WorkspaceChangeNote* change =
      FindWorkspaceChange(context.run.history(), context.next.record.number());
  return change == nullptr ? "" : change->summary;
}

absl::Status ApplyDecisions(const ResumeContext& context, const StepDecisions& decisions) {
  const StepHistory& history = context.run.history();
  for (const std::string& selector : decisions.insert_before) {
    const std::vector<StepRow> rows = history.ListRows();
    ABSL_ASSIGN_OR_RETURN(const std::vector<SelectedStep> selection, SelectSteps(rows, selector));
    for (const SelectedStep& selected : selection) context.unedited.ids.insert(selected.step->id);
  }
  std::set<const RecordedStep*> unaffected_steps;
  if (decisions.from && !decisions.keep.empty()) {
    const ResumePlan plan = PlanResume(context.run, MakePlanOptions(context));
    for (const PlannedStep& planned : plan.steps | std::views::join) {
      const bool has_passed = planned.step->GetResult() == StepResult::kPassed &&
                              planned.step->decision != Decision::kRedo;
      if (has_passed && (planned.stale_reasons & ~kUncertainReasons).none())
        unaffected_steps.insert(planned.step);
    }
  }
  return RecordDecisions(context.run, history, decisions, context.next.record.number(),
                         unaffected_steps);
}

void PrintToStderr(std::string_view text) { WriteAll(STDERR_FILENO, text).IgnoreError(); }

std::string FormatRefusal(const ResumeContext& context, const ResumePlan& plan) {
  if (plan.CanStart()) return "";
  return "\n" + (plan.Contains(PlannedAction::kInDoubt)
                     ? context.advisor.FormatUnsettledSteps(plan.rows)
                     : context.advisor.FormatRemedies(FindRemedies(context.run, plan)));
}

absl::Status PrintDryRun(const ResumeContext& context, const ResumePlan& plan) {
  const std::string changes = GetChangeSummary(context);
  if (context.request.json)
    return WriteAll(STDOUT_FILENO,
                    FormatResumeJson(plan, changes, FindRemedies(context.run, plan)));
  return WriteAll(STDOUT_FILENO,
                  absl::StrCat(EscapeControlCharacters(changes), changes.empty() ? "" : "\n\n",
                               FormatResumeTable(plan), FormatRefusal(context, plan)));
}

// Both return std::nullopt if the user quits.
std::optional<Remedy> AskAboutStepInDoubt(const ResumePlan& plan, const std::stop_token& stop) {
  for (const auto& [row, steps] : std::views::zip(plan.rows, plan.steps)) {
    const auto planned = std::ranges::find(steps, PlannedAction::kInDoubt, &PlannedStep::action);
    if (planned == steps.end()) continue;
    PrintToStderr(absl::StrCat("\n'", EscapeControlCharacters(planned->step->label),
                               "' is in doubt: it may or may not have had its effect.\n",
                               FormatTable({{"p)", "it passed: do not run it again"},
                                            {"r)", "it had no effect: run it again"},
                                            {"q)", "quit, to find out first"}})));
    const char answer = PromptForChoice("Choose [p/r/q]: ", "prq", stop).value_or('q');
    if (answer == 'q') break;
    Remedy remedy;
    (answer == 'p' ? remedy.decisions.keep : remedy.decisions.redo)
        .push_back(GetStepSelector(plan.rows, row, *planned->step));
    return remedy;
  }
  return std::nullopt;
}

std::optional<Remedy> AskAboutStaleSteps(const std::vector<Remedy>& remedies,
                                         const std::stop_token& stop) {
  std::string choices;
  std::string prompt = "Choose [";
  for (char key = 'a'; choices.size() < remedies.size(); ++key) {
    choices += key;
    prompt += {key, '/'};
  }
  PrintToStderr("\n" + FormatRemedyTable(remedies, /*has_keys=*/true) +
                "  q) quit, to give other options\n");
  const char answer = PromptForChoice(prompt + "q]: ", choices + "q", stop).value_or('q');
  return answer == 'q' ? std::nullopt : std::optional(remedies[choices.find(answer)]);
}

// --from selects steps that the user has not named.
void ListRepeatedSteps(const ResumePlan& plan) {
  std::vector<std::string> labels;
  for (const auto& [row, steps] : std::views::zip(plan.rows, plan.steps)) {
    const auto is_repeated = [](const PlannedStep& planned) {
      return planned.action == PlannedAction::kRunAgain && planned.has_lasting_effect;
    };
    if (std::ranges::any_of(steps, is_repeated)) labels.push_back(row.label);
  }
  if (!labels.empty())
    PrintDiagnostic("these at-most-once steps will run again: " +
                    SummarizeNames(labels, kMaxListedRepeats));
}

}  // namespace

absl::StatusOr<bool> CheckResume(const ResumeContext& context, const std::stop_token& stop) {
  const auto& [request, run, next, advisor, unedited] = context;
  const int attempt = next.record.number();
  ABSL_ASSIGN_OR_RETURN(const std::vector<std::string> remarks, RecordWorkspaceChanges(run, next));
  // An --auto-resume that starts a new run has nothing to decide about.
  if (attempt > 1 || !run.history().steps().empty()) {
    ABSL_RETURN_IF_ERROR(ApplyDecisions(context, request.decisions));
  }
  for (const std::string& remark : remarks) PrintDiagnostic(remark);
  ResumePlan plan = PlanResume(run, MakePlanOptions(context));
  if (request.dry_run) {
    ABSL_RETURN_IF_ERROR(PrintDryRun(context, plan));
    return plan.CanStart();
  }
  bool has_redo = request.decisions.from.has_value();
  for (std::string shown_changes;;) {
    const std::string changes = GetChangeSummary(context);
    if (std::exchange(shown_changes, changes) != changes && !changes.empty())
      PrintDiagnostic(changes);
    if (plan.CanStart()) break;
    if (request.decisions.keep_all && plan.Contains(PlannedAction::kStale))
      PrintDiagnostic("--keep-all covers only \"workspace changed\" and \"upstream step ran\"");
    PrintToStderr("\n" + FormatResumeTable(plan));
    std::optional<Remedy> remedy;
    if (CanPrompt())
      remedy = plan.Contains(PlannedAction::kInDoubt)
                   ? AskAboutStepInDoubt(plan, stop)
                   : AskAboutStaleSteps(FindRemedies(run, plan), stop);
    if (!remedy) {
      PrintToStderr(FormatRefusal(context, plan));
      return false;
    }
    has_redo |= remedy->decisions.from.has_value();
    ABSL_RETURN_IF_ERROR(ApplyDecisions(context, remedy->decisions));
    MergeRunOptions({.ignore_env = remedy->ignore_env}, *run.state().mutable_options());
    run.UpdateEnvironments();
    // The answer does not cover what changed during the prompt.
    ABSL_RETURN_IF_ERROR(RecordWorkspaceChanges(run, next).status());
    plan = PlanResume(run, MakePlanOptions(context));
  }
  if (has_redo) ListRepeatedSteps(plan);
  return true;
}

void ReportStaleStep(const ResumeContext& context, StaleStep stale_step) {
  PlanOptions options = MakePlanOptions(context);
  options.attempt.set_number(context.run.state().generation() + 1);
  options.known_stale_step = std::move(stale_step);
  options.unedited_step_ids.clear();
  const ResumePlan plan = PlanResume(context.run, options);
  PrintToStderr(absl::StrCat("\n", FormatResumeTable(plan), FormatRefusal(context, plan)));
}

}  // namespace baton::run

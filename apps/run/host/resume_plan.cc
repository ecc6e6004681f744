#include "baton/apps/run/host/resume_plan.h"

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "baton/apps/run/host/change_tracker.h"

namespace baton::run {
namespace {

using Role = TrackedPath::Role;

class Planner {
 public:
  Planner(OpenedRun& run, const PlanOptions& options)
      : run_(run),
        options_(options),
        attempt_(options.attempt.number()),
        evaluator_(run),
        certain_passes_(run.history().upstream_passes()) {}

  // Call it in script order.
  PlannedStep PlanStep(const RecordedStep& step) {
    PlannedStep planned =
        step.GetResult() == StepResult::kPassed ? PlanPassedStep(step) : PlanUnpassedStep(step);
    if (planned.action != PlannedAction::kReplay && !step.IsApproval()) NoteLaunch(planned);
    return planned;
  }

 private:
  static PlannedStep PlanUnpassedStep(const RecordedStep& step) {
    switch (step.GetResult()) {
      case StepResult::kSuspended:
        return {&step, PlannedAction::kResume};
      case StepResult::kInDoubt:
        return {&step, step.has_check ? PlannedAction::kCheck : PlannedAction::kInDoubt};
      case StepResult::kUnfinished:
        return {&step, PlannedAction::kResume, "it is still running"};
      default:
        return {&step, step.IsApproval() && step.decision != Decision::kApprove
                           ? PlannedAction::kAsk
                           : PlannedAction::kRun};
    }
  }

  PlannedStep PlanPassedStep(const RecordedStep& step) {
    PlannedStep planned{&step};
    if (!step.IsManaged()) {
      const bool is_known_stale =
          options_.known_stale_step && options_.known_stale_step->step_id == step.id;
      if (!is_known_stale && step.decision != Decision::kRedo) return planned;
    }
    // A path that an earlier step will write can only be compared afterwards.
    DeclaredPaths declared{step.has_declared_dependencies, step.paths};
    std::string condition;
    std::erase_if(declared.paths, [&](const TrackedPath& tracked) {
      const std::string* writer =
          tracked.role == Role::kDependency ? FindWriter(tracked.path) : nullptr;
      if (writer != nullptr)
        condition = absl::StrCat("stale if ", *writer, " changes ", tracked.path);
      return writer != nullptr;
    });
    Staleness staleness = evaluator_.Evaluate(step, declared, certain_passes_.Find(step));
    planned.has_lasting_effect = !step.is_repeatable || staleness.has_merged_commit;
    StepFacts facts{.result = StepResult::kPassed,
                    .is_repeatable = !planned.has_lasting_effect,
                    .is_approval = step.IsApproval(),
                    .decision = GetCoveringDecision(step, attempt_, /*is_reached=*/false),
                    .accept_changes = options_.accept_changes,
                    .auto_resume = options_.auto_resume,
                    .has_waited = true};
    if (const EditNote edit = PredictEdit(step);
        !edit.differences.empty() || !edit.variables.empty()) {
      staleness.Add(kDefinitionChanged, DescribeDifferences(edit.differences, edit.variables));
      facts.has_edited_arguments = HasEditedArguments(edit.differences);
      planned.may_follow_new_step = facts.has_edited_arguments;
      if (edit.differences.empty()) planned.changed_variables = edit.variables;
    }
    if (options_.known_stale_step && options_.known_stale_step->step_id == step.id)
      staleness = options_.known_stale_step->staleness;
    planned.stale_reasons = facts.reasons = staleness.reasons;
    planned.reason = facts.decision == Decision::kRedo ? "requested" : staleness.Describe();
    switch (DecideStep(facts)) {
      case StepAction::kReplay:
        ExplainReplay(planned, condition);
        break;
      case StepAction::kExecute:
        planned.action = step.IsApproval() ? PlannedAction::kAsk : PlannedAction::kRunAgain;
        break;
      default:
        planned.action = PlannedAction::kStale;
    }
    return planned;
  }

  void ExplainReplay(PlannedStep& planned, const std::string& condition) const {
    const RecordedStep& step = *planned.step;
    const bool is_kept = step.decision != Decision::kNone && step.decision_attempt == attempt_;
    planned.reason = is_kept ? "kept" : "";
    if (step.has_check && step.decision != Decision::kKeep) planned.reason = "if its check passes";
    if (step.has_declared_dependencies) {
      if (!condition.empty() && !(is_kept && step.decision == Decision::kKeep))
        planned.reason = condition;
      if (planned.reason.empty()) planned.reason = "dependencies are unchanged";
    } else if (run_.tracks_changes()) {
      if (const std::optional<std::string> label = possible_passes_.Find(step))
        planned.reason = absl::StrCat("stale if ", *label, " passes");
      if (const std::optional<std::string> label = stale_step_passes_.Find(step)) {
        planned.reason = absl::StrCat("stale if ", *label, " runs again");
        planned.follows_stale_step = true;
      }
    }
  }

  // Returns the changes to the definition of `step` that are known without running the script.
  EditNote PredictEdit(const RecordedStep& step) const {
    EditNote edit;
    if (GetCoveringDecision(step, attempt_, /*is_reached=*/true) == Decision::kKeep) return edit;
    EnvironmentStore& environments = run_.environments();
    const RunAttempt* previous = FindAttempt(run_.state(), attempt_ - 1);
    if (step.edit && !options_.unedited_step_ids.contains(step.id) && previous != nullptr &&
        step.edit->attempt == previous->number() &&
        previous->script_digest() == options_.attempt.script_digest() &&
        FindWorkspaceChange(run_.history(), attempt_) == nullptr &&
        environments.ListChanges(previous->environment(), options_.attempt.environment()).empty()) {
      edit = *step.edit;
      std::erase_if(edit.variables,
                    [&](const std::string& variable) { return environments.IsIgnored(variable); });
      return edit;
    }
    const StepDefinition& definition =
        step.kept_definition ? step.kept_definition->definition : step.definition;
    const RunAttempt* recorded = FindAttempt(
        run_.state(), step.kept_definition ? step.kept_definition->attempt : step.latest().attempt);
    if (recorded == nullptr || definition.environment.empty()) return edit;
    for (const std::string& variable :
         environments.ListChanges(recorded->environment(), options_.attempt.environment())) {
      // Otherwise the script set it.
      const bool was_inherited =
          environments.HasSameValue(variable, recorded->environment(), definition.environment);
      // A step that was kept under another value also matches its original one.
      if (was_inherited && !environments.HasSameValue(variable, step.definition.environment,
                                                      options_.attempt.environment()))
        edit.variables.push_back(variable);
    }
    return edit;
  }

  void NoteLaunch(const PlannedStep& planned) {
    const RecordedStep& step = *planned.step;
    // The script may no longer reach a step whose redo an earlier attempt did not carry out.
    const bool is_certain = planned.action == PlannedAction::kRunAgain &&
                            (step.decision != Decision::kRedo || step.decision_attempt == attempt_);
    UpstreamPasses& passes = is_certain                                ? certain_passes_
                             : planned.action == PlannedAction::kStale ? stale_step_passes_
                                                                       : possible_passes_;
    const int rerun_attempt = GetRerunAttempt(step, attempt_);
    if (step.IsManaged() && planned.action != PlannedAction::kCheck) {
      passes.Add(attempt_, rerun_attempt != 0 ? rerun_attempt : attempt_,
                 std::max(step.start, step.end), step.label);
    }
    for (const TrackedPath& tracked : step.paths) {
      if (tracked.role == Role::kOutput) pending_outputs_.try_emplace(tracked.path, step.label);
    }
  }

  // Returns the label of a step that will write `path`, a file in it, or a directory around it.
  const std::string* FindWriter(const std::string& path) const {
    if (pending_outputs_.empty()) return nullptr;
    const auto inner = pending_outputs_.lower_bound(path == "." ? "" : path + "/");
    if (inner != pending_outputs_.end() && IsWithin(inner->first, path)) return &inner->second;
    for (std::string_view outer = path; !outer.empty();
         outer = outer.substr(0, outer.contains('/') ? outer.rfind('/') : 0)) {
      if (const auto found = pending_outputs_.find(outer); found != pending_outputs_.end())
        return &found->second;
    }
    return nullptr;
  }

  OpenedRun& run_;
  const PlanOptions& options_;
  const int attempt_;
  const StalenessEvaluator evaluator_;
  // Of the recorded steps and those that will run again; of those that need a decision; of the
  // rest.
  UpstreamPasses certain_passes_;
  UpstreamPasses stale_step_passes_;
  UpstreamPasses possible_passes_;
  // The label of the step that may write each path.
  std::map<std::string, std::string, std::less<>> pending_outputs_;
};

}  // namespace

bool ResumePlan::Contains(PlannedAction action) const {
  return std::ranges::any_of(steps, [&](const std::vector<PlannedStep>& row) {
    return std::ranges::contains(row, action, &PlannedStep::action);
  });
}

ResumePlan PlanResume(OpenedRun& run, const PlanOptions& options) {
  ResumePlan plan{.rows = run.history().ListRows()};
  Planner planner(run, options);
  for (const StepRow& row : plan.rows) {
    std::vector<PlannedStep>& steps = plan.steps.emplace_back();
    for (const RecordedStep* step : row.steps) steps.push_back(planner.PlanStep(*step));
  }
  return plan;
}

}  // namespace baton::run

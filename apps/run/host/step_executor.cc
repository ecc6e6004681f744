#include "baton/apps/run/host/step_executor.h"

#include <algorithm>
#include <utility>

#include "baton/apps/run/host/batch_item.h"
#include "baton/apps/run/host/step_decisions.h"
#include "baton/base/digest.h"
#include "baton/base/file_util.h"
#include "baton/base/status.h"
#include "baton/workflow/errors.h"

namespace baton::run {
namespace {

using MatchKind = StepMatch::Kind;
using Role = TrackedPath::Role;

std::string DescribeEdit(const StepMatch& match) {
  return DescribeDifferences(match.differences, match.variables);
}

bool IsProgramChanged(OpenedRun& run) {
  const RunAttempt& current = *run.state().attempts().rbegin();
  return std::ranges::any_of(run.state().attempts(), [&](const RunAttempt& earlier) {
    return earlier.script_digest() != current.script_digest() ||
           !run.environments().ListChanges(earlier.environment(), current.environment()).empty();
  });
}

}  // namespace

StepExecutor::StepExecutor(Options options, OpenedRun& run, ProcessRunner& engines,
                           RunControl& control, ProgressDisplay& display)
    : options_(std::move(options)),
      run_(run),
      engines_(engines),
      control_(control),
      display_(display),
      matcher_(run.history(), run.environments(), options_.attempt, options_.unedited,
               IsProgramChanged(run)),
      evaluator_(run) {}

absl::StatusOr<Workflow> StepExecutor::GetWorkflow() {
  const MutexLock lock(mutex_);
  if (workflow_) return *workflow_;
  ABSL_ASSIGN_OR_RETURN(const bool is_unchanged, run_.journal().Relock());
  if (!is_unchanged) {
    return RefusalError(
        "the program has used the handoff's journal and ids itself, so it cannot use `baton exec`, "
        "`agent` or `phase` as well");
  }
  WorkflowOptions options = options_.workflow;
  options.journal = &run_.journal();
  options.on_event = [this](const WorkflowEvent& event) { ShowEvent(event); };
  // StepFacts::is_after_unsettled_step covers those launches.
  options.halt_if_in_doubt = false;
  ABSL_ASSIGN_OR_RETURN(workflow_, Workflow::Open(engines_, std::move(options)));
  return *workflow_;
}

bool StepExecutor::HasOpenedWorkflow() {
  const MutexLock lock(mutex_);
  return workflow_.has_value();
}

std::optional<StaleStep> StepExecutor::GetStaleStep() {
  const MutexLock lock(mutex_);
  return stale_step_;
}

absl::StatusOr<StepOutcome> StepExecutor::ReplayOrExecuteStep(const StepRequest& request,
                                                              StepWork& work,
                                                              const std::stop_token& stop) {
  ABSL_ASSIGN_OR_RETURN(const Workflow workflow, GetWorkflow());
  if (request.engine != nullptr) display_.NoteAgentCall();
  Step step{request, work, workflow.WithStop(stop), MakeQuery(request), ResolvePaths(request)};
  for (bool has_waited = false; !stop.stop_requested();) {
    const int64_t reached_count = matcher_.CountReached();
    if (step.match.kind != MatchKind::kSame) step.match = matcher_.MatchStep(step.query);
    const StepMatch& match = step.match;
    if (match.kind == MatchKind::kAlreadyKept) return Reject(step);
    if (match.kind == MatchKind::kSame && IsFailureReplayed(*match.step)) return Replay(step);
    ABSL_ASSIGN_OR_RETURN(const StepFacts facts, GatherFacts(step, has_waited));
    switch (const StepAction action = DecideStep(facts)) {
      case StepAction::kReplay:
      case StepAction::kExecute:
        if (match.kind == MatchKind::kPossibleEdit &&
            !matcher_.ClaimEdit(*match.step, action == StepAction::kReplay))
          break;
        return action == StepAction::kReplay ? Replay(step)
                                             : Execute(step, /*resumes_launch=*/false);
      case StepAction::kResume:
        return Execute(step, /*resumes_launch=*/true);
      case StepAction::kSettleAsPassed:
        ABSL_RETURN_IF_ERROR(SettleAsPassed(step));
        break;
      case StepAction::kWait:
        has_waited = match.is_reverted || !matcher_.WaitForProgress(reached_count, stop);
        break;
      case StepAction::kReject:
        return Reject(step);
    }
  }
  return absl::CancelledError("cancelled");
}

StepQuery StepExecutor::MakeQuery(const StepRequest& request) const {
  StepQuery query{.label = request.call.label,
                  .program = request.program,
                  .is_repeatable = request.is_repeatable,
                  .batch = request.batch != nullptr ? &request.batch->match : nullptr,
                  .item = request.item};
  if (request.definition) {
    query.definition = *request.definition;
  } else if (!run_.history().steps().empty()) {
    const Call& call = request.call;
    query.definition.arguments = ComputeFingerprint(GetCallIdentity({.kind = call.kind,
                                                                     .input = call.input,
                                                                     .max_steps = call.max_steps,
                                                                     .schema = call.schema}));
  }
  query.has_item_label = request.batch != nullptr && request.has_explicit_label &&
                         HasPlaceholder(request.batch->match.note.label, /*has_columns=*/true);
  query.definition.kind = request.call.kind;
  const std::string& scope = options_.workflow.replay_scope;
  query.definition.scope =
      ToUtf8(request.call.scope.empty() ? scope : absl::StrCat(scope, "|", request.call.scope));
  return query;
}

DeclaredPaths StepExecutor::ResolvePaths(const StepRequest& request) const {
  DeclaredPaths declared{.has_declared_dependencies = request.files.dependencies.has_value()};
  const auto add = [&](Role role, const std::string& path) {
    declared.paths.push_back(
        {role, run_.workspace().MakeRelative(request.working_directory, path)});
  };
  for (const std::string& path : request.files.dependencies.value_or(std::vector<std::string>()))
    add(Role::kDependency, path);
  for (const std::string& path : request.files.outputs) add(Role::kOutput, path);
  return declared;
}

absl::StatusOr<StepFacts> StepExecutor::GatherFacts(Step& step, bool has_waited) {
  const StepMatch& match = step.match;
  StepFacts facts{
      .is_repeatable = step.request.is_repeatable,
      .is_approval = step.request.call.kind == kApprovalKind,
      .has_check = step.request.has_check,
      .accept_changes = options_.accept_changes,
      .auto_resume = options_.auto_resume,
      .is_after_unsettled_step = matcher_.FindUnsettledStep(step.query, match) != nullptr,
      .has_waited = has_waited};
  if (match.kind == MatchKind::kNew) return facts;
  const RecordedStep& recorded = *match.step;
  facts.result = recorded.GetResult();
  facts.decision = GetCoveringDecision(recorded, options_.attempt, /*is_reached=*/true);
  step.staleness = {};
  if (match.kind == MatchKind::kPossibleEdit) {
    step.staleness.Add(kDefinitionChanged, DescribeEdit(match));
    facts.has_edited_arguments = HasEditedArguments(match.differences);
    if (facts.decision == Decision::kKeep && !MayKeepEdit(step)) facts.decision = Decision::kNone;
  } else if (facts.result == StepResult::kPassed) {
    step.staleness =
        evaluator_.Evaluate(recorded, step.declared, matcher_.FindUpstreamPass(recorded));
    facts.is_repeatable &= !step.staleness.has_merged_commit;
    // An agent's report depends on its call alone, so an earlier one is valid again.
    if (match.is_reverted && (recorded.IsCommand() || !recorded.is_repeatable)) {
      step.staleness.Add(kDefinitionChanged, "an edited form has run since");
      facts.has_edited_arguments = true;
    }
  }
  facts.reasons = step.staleness.reasons;
  // The check runs only if the answer depends on it.
  StepFacts if_check_fails = facts;
  if_check_fails.reasons.set(kCheckFailed);
  if (facts.has_check && !step.settled && DecideStep(facts) != DecideStep(if_check_fails) &&
      DecideStep(facts) != StepAction::kReject) {
    ABSL_ASSIGN_OR_RETURN(const bool has_passed, step.work.RunCheck(step.workflow.stop_token()));
    if (!has_passed) step.staleness.Add(kCheckFailed);
  }
  facts.reasons = step.staleness.reasons;
  return facts;
}

// --keep may have been given for another reason, and must not hide a step that was inserted.
bool StepExecutor::MayKeepEdit(const Step& step) const {
  const RecordedStep& recorded = *step.match.step;
  if ((recorded.batch == nullptr) != (step.request.batch == nullptr)) return false;
  if (step.match.is_passed_over && !recorded.edit && recorded.batch == nullptr) return false;
  if (recorded.edit || recorded.batch != nullptr || !HasEditedArguments(step.match.differences))
    return true;
  if (step.request.has_explicit_label) return recorded.label == step.request.call.label;
  const RunAttempt* earlier = FindAttempt(run_.state(), recorded.latest().attempt);
  return earlier == nullptr ||
         earlier->step_command_count() >=
             FindAttempt(run_.state(), options_.attempt)->step_command_count();
}

bool StepExecutor::IsScriptEditedSince(const RecordedStep& recorded) const {
  const RunAttempt* earlier = FindAttempt(run_.state(), recorded.latest().attempt);
  return earlier != nullptr &&
         earlier->script_digest() != FindAttempt(run_.state(), options_.attempt)->script_digest();
}

absl::StatusOr<StepOutcome> StepExecutor::Replay(Step& step) {
  const RecordedStep& recorded = *step.match.step;
  // Losing one of these notes can only make a later resume ask again, so none is synced.
  if (step.match.kind == MatchKind::kPossibleEdit) {
    ABSL_RETURN_IF_ERROR(
        run_.Annotate(KeptDefinitionNote{recorded.id, options_.attempt, step.query.definition},
                      Durability::kCached));
  } else if (step.match.was_taken_for_edited) {
    ABSL_RETURN_IF_ERROR(run_.Annotate(UneditedNote{recorded.id}, Durability::kCached));
  }
  if (recorded.batch == nullptr && recorded.label != step.request.call.label) {
    ABSL_RETURN_IF_ERROR(
        run_.Annotate(LabelNote{recorded.id, step.request.call.label}, Durability::kCached));
  }
  if (step.staleness.reasons[kDependencyChanged] || step.staleness.reasons[kOutputChanged]) {
    ABSL_RETURN_IF_ERROR(run_.Annotate(
        BaselineNote{{{recorded.id, DigestTrackedPaths(run_.workspace(), recorded.paths)}}},
        Durability::kCached));
  }
  StepOutcome result{.is_replayed = true, .launch_id = recorded.latest().launch_id};
  if (recorded.IsCommand() && recorded.GetResult() == StepResult::kPassed) {
    result.outcome = Outcome::Finished(recorded.stored_stdout.ToJson());
  } else {
    ABSL_ASSIGN_OR_RETURN(Entry entry, run_.journal().ReadEntry(recorded.latest().entry));
    result.outcome = std::move(entry.outcome);
    if (!result.outcome.finished())
      result.exit_code = static_cast<int>(recorded.latest().exit_code.value_or(1));
    // A fingerprint alone never decides a replay.
    const Call& call = step.request.call;
    if (!recorded.IsCommand() && step.match.kind == MatchKind::kSame && !recorded.kept_definition &&
        entry.call.input != call.input &&
        GetCallIdentity({.input = entry.call.input}) != GetCallIdentity({.input = call.input})) {
      return absl::DataLossError(
          absl::StrCat("the journal's entry for '", call.label, "' has another input"));
    }
  }
  matcher_.NoteReplay(recorded);
  display_.ShowReplay(step.request.call.label);
  if (recorded.superseded_by != nullptr) {
    display_.ShowMessage(
        absl::StrCat("'", recorded.label,
                     "' replays a failure that came before its pass. If the script no longer "
                     "retries it, resume with --keep for that step"));
  }
  return result;
}

absl::Status StepExecutor::SettleAsPassed(Step& step) {
  RecordedStep& settled = step.settled.emplace(*step.match.step);
  ABSL_ASSIGN_OR_RETURN(settled.stored_stdout, RecordAsPassed(run_, settled, settled.paths));
  settled.launches.back().state = LaunchState::kClosed;
  settled.launches.back().outcome = Outcome::Kind::kFinished;
  step.match.step = &settled;
  display_.ShowMessage(
      absl::StrCat("'", settled.label, "' was in doubt, and its check shows that it passed"));
  return absl::OkStatus();
}

absl::Status StepExecutor::Reject(const Step& step) {
  const std::string& label = step.request.call.label;
  const RecordedStep* recorded = step.match.step;
  if (step.match.kind == MatchKind::kAlreadyKept) {
    ABSL_RETURN_IF_ERROR(run_.Annotate(UneditedNote{recorded->id}));
    ABSL_RETURN_IF_ERROR(run_.Annotate(
        DecisionNote{Decision::kKeepUnchanged, options_.attempt + 1, {recorded->id}}));
    return RefusalError(
        "--keep replayed '", label,
        "' in place of another step, but the script has both. That other step has not run");
  }
  if (recorded != nullptr && recorded->GetResult() == StepResult::kInDoubt) {
    return InDoubtError(label,
                        step.request.has_check ? "its check failed" : "it no longer has a --check");
  }
  if (const RecordedStep* unsettled = matcher_.FindUnsettledStep(step.query, step.match)) {
    return RefusalError("'", label, "' cannot run while the outcome of '", unsettled->label,
                        "' is not known");
  }
  if (recorded == nullptr) return absl::CancelledError("cancelled");
  if (step.match.kind == MatchKind::kPossibleEdit) {
    ABSL_RETURN_IF_ERROR(run_.Annotate(
        EditNote{recorded->id, options_.attempt, step.match.differences, step.match.variables}));
  }
  const MutexLock lock(mutex_);
  if (!stale_step_) stale_step_ = {recorded->id, step.staleness};
  if (step.match.kind == MatchKind::kPossibleEdit && recorded->label != label) {
    return RefusalError("'", label, "' is new, or is an edit of the passed step '", recorded->label,
                        "', which has the same program and differs in ", DescribeEdit(step.match));
  }
  return RefusalError("'", label, "' passed before, but is stale: ", step.staleness.Describe());
}

void StepExecutor::ShowEvent(const WorkflowEvent& event) {
  const std::string key = absl::StrCat(event.serial);
  const Outcome* outcome = event.outcome;
  if (event.type == WorkflowEvent::Type::kPhase) display_.ShowPhase(event.text);
  if (event.type == WorkflowEvent::Type::kStarted) display_.ShowStart(key, event.text);
  if (event.type != WorkflowEvent::Type::kFinished) return;
  if (outcome != nullptr && (outcome->reason == kWaitingReason || outcome->usage_limit))
    return display_.DiscardStart(key);
  UsageTotals usage{.unknown_tokens = outcome == nullptr ? 1 : 0};
  if (outcome != nullptr && outcome->attempt) usage.Add(*outcome->attempt);
  std::string failure = outcome == nullptr ? "cancelled" : outcome->Describe();
  if (failure.empty()) failure = "no reason given";
  display_.ShowEnd(key, outcome != nullptr && outcome->finished() ? "" : failure, usage);
}

}  // namespace baton::run

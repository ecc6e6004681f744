#include "baton/apps/run/host/resume_policy.h"

namespace baton::run {
namespace {

using enum StepAction;

StepAction WaitOrReject(const StepFacts& facts) { return facts.has_waited ? kReject : kWait; }

StepAction DecidePassedStep(const StepFacts& facts) {
  if (facts.decision == Decision::kRedo) return kExecute;
  if (facts.reasons.none() || facts.decision == Decision::kKeep) return kReplay;
  if (facts.is_approval) return kExecute;
  if ((facts.reasons & ~kUncertainReasons).none()) {
    if (facts.decision == Decision::kKeepUnchanged) return kReplay;
    return facts.is_repeatable && facts.auto_resume ? kExecute : kReject;
  }
  if (facts.is_repeatable) return kExecute;
  if (!facts.reasons[kDefinitionChanged]) return kReject;
  return facts.accept_changes && facts.has_edited_arguments ? kExecute : WaitOrReject(facts);
}

StepAction DecideByResult(const StepFacts& facts) {
  switch (facts.result.value_or(StepResult::kFailed)) {
    case StepResult::kPassed:
      return DecidePassedStep(facts);
    case StepResult::kFailed:
    case StepResult::kWaiting:
      return kExecute;
    case StepResult::kSuspended:
      return kResume;
    case StepResult::kInDoubt:
      return facts.has_check && !facts.reasons[kCheckFailed] ? kSettleAsPassed : kReject;
    case StepResult::kUnfinished:
      break;
  }
  return kReject;
}

}  // namespace

StepAction DecideStep(const StepFacts& facts) {
  const StepAction action = DecideByResult(facts);
  return action == kExecute && facts.is_after_unsettled_step ? WaitOrReject(facts) : action;
}

}  // namespace baton::run

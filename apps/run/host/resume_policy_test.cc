#include "baton/apps/run/host/resume_policy.h"

#include <functional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"

namespace baton::run {
namespace {

using enum StepAction;
using enum StepResult;

void ForEachStepFacts(const std::function<void(const StepFacts&)>& visit) {
  for (const std::optional<StepResult> result : std::vector<std::optional<StepResult>>{
           std::nullopt, kUnfinished, kSuspended, kInDoubt, kFailed, kWaiting, kPassed}) {
    for (const Decision decision : {Decision::kNone, Decision::kKeepUnchanged, Decision::kKeep,
                                    Decision::kRedo, Decision::kApprove}) {
      for (unsigned reasons = 0; reasons < 1U << kStaleReasonCount; ++reasons) {
        for (unsigned bits = 0; bits < 1U << 8; ++bits) {
          const auto get_bit = [&](int index) { return (bits >> index & 1) != 0; };
          visit({result, get_bit(0), get_bit(1), get_bit(2), reasons, get_bit(3), decision,
                 get_bit(4), get_bit(5), get_bit(6), get_bit(7)});
          if (testing::Test::HasFailure()) return;
        }
      }
    }
  }
}

std::string DescribeFacts(const StepFacts& facts) {
  return absl::StrCat("result=", facts.result ? static_cast<int>(*facts.result) : -1,
                      " decision=", static_cast<int>(facts.decision),
                      " reasons=", facts.reasons.to_string(),
                      " is_repeatable=", facts.is_repeatable, " is_approval=", facts.is_approval,
                      " has_check=", facts.has_check);
}

// The manual's rules, as one independent condition for each action.
std::vector<StepAction> ListPermittedActions(const StepFacts& facts) {
  const bool has_passed = facts.result == kPassed;
  const bool is_stale = facts.reasons.any();
  const bool has_specific_reason = (facts.reasons >> kDependencyChanged).any();
  const bool is_kept =
      facts.decision == Decision::kKeep ||
      (facts.decision == Decision::kKeepUnchanged && !has_specific_reason && !facts.is_approval);
  const bool may_replay = has_passed && facts.decision != Decision::kRedo && (!is_stale || is_kept);

  const bool is_edit_accepted =
      facts.accept_changes && facts.reasons[kDefinitionChanged] && facts.has_edited_arguments;
  const bool is_rerun_safe =
      facts.is_approval || (facts.is_repeatable && (has_specific_reason || facts.auto_resume));
  const bool has_no_result = !facts.result || facts.result == kFailed || facts.result == kWaiting;
  const bool should_run =
      has_no_result || (has_passed && !may_replay &&
                        (facts.decision == Decision::kRedo || is_rerun_safe || is_edit_accepted));

  const bool may_resume = facts.result == kSuspended;
  const bool may_settle =
      facts.result == kInDoubt && facts.has_check && !facts.reasons[kCheckFailed];
  const bool may_be_other_branch =
      has_passed && !may_replay && !should_run && facts.reasons[kDefinitionChanged];
  const bool may_wait =
      !facts.has_waited && (may_be_other_branch || (should_run && facts.is_after_unsettled_step));

  std::vector<StepAction> actions;
  if (may_replay) actions.push_back(kReplay);
  if (should_run && !facts.is_after_unsettled_step) actions.push_back(kExecute);
  if (may_resume) actions.push_back(kResume);
  if (may_settle) actions.push_back(kSettleAsPassed);
  if (may_wait) actions.push_back(kWait);
  if (actions.empty()) actions.push_back(kReject);
  return actions;
}

TEST(DecideStepTest, AgreesWithTheRulesForEveryInput) {
  int64_t case_count = 0;
  ForEachStepFacts([&](const StepFacts& facts) {
    ++case_count;
    const std::vector<StepAction> permitted = ListPermittedActions(facts);
    if (permitted.size() != 1 || permitted[0] != DecideStep(facts))
      ADD_FAILURE() << DescribeFacts(facts);
  });
  EXPECT_EQ(case_count, 7 * 5 * 256 * 256);
}

TEST(DecideStepTest, KeepsBothPromisesForEveryInput) {
  ForEachStepFacts([](const StepFacts& facts) {
    const StepAction action = DecideStep(facts);
    const bool has_decision = facts.decision != Decision::kNone || facts.accept_changes;
    const bool is_unproven_replay =
        action == kReplay && (facts.result != kPassed || (facts.reasons.any() && !has_decision));
    const bool may_have_had_effect = facts.result == kInDoubt || facts.result == kSuspended ||
                                     facts.result == kUnfinished ||
                                     (facts.result == kPassed && !has_decision);
    const bool is_unasked_repeat =
        action == kExecute && may_have_had_effect && !facts.is_repeatable && !facts.is_approval;
    if (is_unproven_replay || is_unasked_repeat) ADD_FAILURE() << DescribeFacts(facts);
  });
}

}  // namespace
}  // namespace baton::run

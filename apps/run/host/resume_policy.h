// Decides whether a step is replayed or executed. It does no I/O and reads no clock.
//
// A passed step is replayed only while nothing that it may depend on has changed. When something
// has, the step runs again if that is known to be both needed and safe, and otherwise it needs a
// decision.

#ifndef BATON_APPS_RUN_HOST_RESUME_POLICY_H_
#define BATON_APPS_RUN_HOST_RESUME_POLICY_H_

#include <bitset>
#include <cstddef>
#include <optional>

#include "baton/apps/run/store/step_history.h"
#include "baton/apps/run/store/step_records.h"

namespace baton::run {

// Indexes of StaleReasons. The first two show that the result may be stale, the others that it is.
enum StaleReason : size_t {
  kWorkspaceChanged,
  kUpstreamStepRan,
  kDependencyChanged,
  kOutputChanged,
  kCheckFailed,
  kDefinitionChanged,
  kStdoutLost,
  kBackgroundProcessEnded,
  kStaleReasonCount,
};
using StaleReasons = std::bitset<kStaleReasonCount>;
inline constexpr StaleReasons kUncertainReasons(1 << kWorkspaceChanged | 1 << kUpstreamStepRan);

struct StepFacts {
  // Of the recorded step that matches, or that this step may be an edit of. Absent if it is new.
  std::optional<StepResult> result;
  bool is_repeatable = false;
  bool is_approval = false;
  bool has_check = false;
  // With kDefinitionChanged, another branch of the script may yet reach the recorded step.
  StaleReasons reasons;
  // Whether the changed part of the definition is the step's own arguments or prompt.
  bool has_edited_arguments = false;
  // The decision that covers `reasons`.
  Decision decision = Decision::kNone;
  // The options of the attempt.
  bool accept_changes = false;
  bool auto_resume = false;
  // Whether an earlier step has an unknown outcome, and the script has not reached it yet.
  bool is_after_unsettled_step = false;
  // Whether the other branches of the script have had their time to reach a recorded step.
  bool has_waited = false;
};

enum class StepAction {
  kReplay,
  kExecute,
  // Continue the step's suspended launch.
  kResume,
  // Record the step as passed, since its check passes, and decide again.
  kSettleAsPassed,
  // Let other branches proceed, and decide again.
  kWait,
  kReject,
};

StepAction DecideStep(const StepFacts& facts);

}  // namespace baton::run

#endif  // BATON_APPS_RUN_HOST_RESUME_POLICY_H_

// Settles the launches that an earlier process left open in a journal. Workflow::Open calls
// Recover.

#ifndef BATON_WORKFLOW_RECOVERY_H_
#define BATON_WORKFLOW_RECOVERY_H_

#include <functional>
#include <optional>
#include <stop_token>

#include "absl/status/statusor.h"
#include "baton/contract/runner.h"
#include "baton/journal/journal.h"

namespace baton {

// Returns the state of a launch that ended with `outcome`. Null is a cancellation or a lost result.
// This is the at-most-once rule: only a pass, or a failure whose effect is known, closes the launch
// of such a call.
LaunchState GetStateAfter(const Intent& intent, const Outcome* outcome);

// Returns the usage to record for a launch that ends without an outcome, given what it `reported`.
std::optional<Attempt> GetLostUsage(const Intent& intent, std::optional<Attempt> reported = {});

struct RecoveredLaunch {
  // std::nullopt if it is lost.
  std::optional<Outcome> outcome;
  // Stored with the end of the launch.
  JsonText annotation;
};

// Calls `recover` for each started launch that no workflow of this process is running, and records
// the result, so that a finished launch replays. Returns the history afterwards.
absl::StatusOr<History> Recover(
    Journal& journal, const std::function<absl::StatusOr<RecoveredLaunch>(const Intent&)>& recover);
// The same, with Runner::Recover.
absl::StatusOr<History> Recover(Journal& journal, Runner& runner, const std::stop_token& stop = {});

// Both record a decision about a launch that is in doubt or suspended: that it had its effect, and
// replays with `report`; or that it did not, and runs again.
absl::Status ResolveAsPassed(Journal& journal, const Intent& intent, JsonText report = {},
                             JsonText annotation = {});
absl::Status ResolveAsRerun(Journal& journal, const Intent& intent);

}  // namespace baton

#endif  // BATON_WORKFLOW_RECOVERY_H_

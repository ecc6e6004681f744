// The errors that belong to a workflow. Any other status is a cancellation or a fault, such as a
// full disk; no combinator swallows those.

#ifndef BATON_WORKFLOW_ERRORS_H_
#define BATON_WORKFLOW_ERRORS_H_

#include <cstddef>
#include <optional>
#include <string_view>

#include "absl/status/status.h"
#include "baton/contract/call.h"

namespace baton {

enum class WorkflowError {
  kAgentFailed,
  // A budget of calls, tokens or cost is used up.
  kAllowanceExhausted,
  kQuorumNotReached,
  // An at-most-once call may have had its effect. Nothing more starts until a person decides.
  kInDoubt,
};

std::optional<WorkflowError> ErrorKind(const absl::Status& status);

// How the agent failed, for a kAgentFailed error.
std::optional<Outcome::Kind> AgentFailure(const absl::Status& status);

absl::Status AgentFailedError(std::string_view label, const Outcome& outcome);
absl::Status AllowanceExhaustedError(std::string_view why);
absl::Status QuorumNotReachedError(size_t need, size_t ok, size_t of);
absl::Status InDoubtError(std::string_view label, std::string_view why);

}  // namespace baton

#endif  // BATON_WORKFLOW_ERRORS_H_

#include "baton/workflow/errors.h"

#include <string>

#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"

namespace baton {
namespace {

constexpr std::string_view kErrorUrl = "baton/WorkflowError";
constexpr std::string_view kFailureUrl = "baton/AgentFailure";

template <typename Enum>
absl::Status With(absl::Status status, std::string_view url, Enum value) {
  status.SetPayload(url, absl::Cord(std::string(1, static_cast<char>(value))));
  return status;
}

template <typename Enum>
std::optional<Enum> Find(const absl::Status& status, std::string_view url) {
  const std::optional<absl::Cord> payload = status.GetPayload(url);
  return payload ? std::optional(static_cast<Enum>((*payload)[0])) : std::nullopt;
}

}  // namespace

std::optional<WorkflowError> ErrorKind(const absl::Status& status) {
  return Find<WorkflowError>(status, kErrorUrl);
}

std::optional<Outcome::Kind> AgentFailure(const absl::Status& status) {
  return Find<Outcome::Kind>(status, kFailureUrl);
}

absl::Status AgentFailedError(std::string_view label, const Outcome& outcome) {
  const absl::Status status =
      absl::AbortedError(absl::StrCat("agent '", label, "' failed: ", outcome.Describe()));
  return With(With(status, kErrorUrl, WorkflowError::kAgentFailed), kFailureUrl, outcome.kind);
}

absl::Status AllowanceExhaustedError(std::string_view why) {
  return With(absl::ResourceExhaustedError(why), kErrorUrl, WorkflowError::kAllowanceExhausted);
}

absl::Status QuorumNotReachedError(size_t need, size_t ok, size_t of) {
  return With(absl::AbortedError(
                  absl::StrCat("quorum not reached: need ", need, ", have ", ok, " of ", of)),
              kErrorUrl, WorkflowError::kQuorumNotReached);
}

absl::Status InDoubtError(std::string_view label, std::string_view why) {
  return With(absl::FailedPreconditionError(absl::StrCat("'", label, "' is in doubt: ", why)),
              kErrorUrl, WorkflowError::kInDoubt);
}

}  // namespace baton

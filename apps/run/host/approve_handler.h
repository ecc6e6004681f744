#ifndef BATON_APPS_RUN_HOST_APPROVE_HANDLER_H_
#define BATON_APPS_RUN_HOST_APPROVE_HANDLER_H_

#include "absl/status/statusor.h"
#include "baton/apps/run/host/attempt_context.h"

namespace baton::run {

// Carries out `baton approve`, and returns its exit code: 0 if it is approved, 1 if the user
// declines, and kExitWaiting if there is no terminal to ask on, which suspends the run.
absl::StatusOr<int> HandleApprove(const ClientRequest& request, const ApproveOptions& options);

}  // namespace baton::run

#endif  // BATON_APPS_RUN_HOST_APPROVE_HANDLER_H_

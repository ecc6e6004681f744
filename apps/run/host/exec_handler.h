#ifndef BATON_APPS_RUN_HOST_EXEC_HANDLER_H_
#define BATON_APPS_RUN_HOST_EXEC_HANDLER_H_

#include "absl/status/statusor.h"
#include "baton/apps/run/host/attempt_context.h"
#include "baton/apps/run/host/client_stub.h"

namespace baton::run {

// Carries out `baton exec`, and returns its exit code. An error is for HandleStepError.
absl::StatusOr<int> HandleExec(const ClientRequest& request, ClientStub& client,
                               const ExecOptions& options);

}  // namespace baton::run

#endif  // BATON_APPS_RUN_HOST_EXEC_HANDLER_H_

#ifndef BATON_APPS_RUN_HOST_AGENT_HANDLER_H_
#define BATON_APPS_RUN_HOST_AGENT_HANDLER_H_

#include "absl/status/statusor.h"
#include "baton/apps/run/host/attempt_context.h"
#include "baton/apps/run/host/client_stub.h"

namespace baton::run {

// Carries out `baton agent`, and returns its exit code. An error is for HandleStepError.
absl::StatusOr<int> HandleAgent(const ClientRequest& request, ClientStub& client,
                                const AgentOptions& options);

}  // namespace baton::run

#endif  // BATON_APPS_RUN_HOST_AGENT_HANDLER_H_

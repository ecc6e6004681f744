#include "baton/apps/run/host/client_session.h"

#include <unistd.h>

#include <utility>

#include "absl/functional/overload.h"
#include "baton/apps/run/host/agent_handler.h"
#include "baton/apps/run/host/approve_handler.h"
#include "baton/apps/run/host/client_stub.h"
#include "baton/apps/run/host/exec_handler.h"
#include "baton/apps/run/host/run_maintenance.h"
#include "baton/base/diagnostics.h"
#include "baton/base/status.h"

namespace baton::run {
namespace {

absl::StatusOr<int> HandlePhase(const ClientRequest& request, const PhaseOptions& options) {
  ABSL_ASSIGN_OR_RETURN(const Workflow workflow, request.attempt.executor.GetWorkflow());
  workflow.Phase(ToUtf8(options.title));
  return 0;
}

// It is no step, so a trap can use it after the run has halted, and its errors halt nothing.
absl::StatusOr<int> HandleInvalidate(const ClientRequest& request, ClientStub& client,
                                     const InvalidateOptions& options) {
  AttemptContext& attempt = request.attempt;
  absl::StatusOr<std::string> message =
      InvalidError("inside a run, `baton invalidate` takes no RUN");
  if (options.run.empty()) {
    ABSL_RETURN_IF_ERROR(attempt.executor.GetWorkflow().status());
    message = InvalidateStepsOfLiveRun(attempt.run, options.step, attempt.attempt);
    if (message.ok()) attempt.has_invalidated_step = true;
  }
  ABSL_RETURN_IF_ERROR(client.Write(
      STDERR_FILENO, FormatDiagnostic(message.ok() ? *message : message.status().message()), {}));
  return message.ok() ? 0 : absl::IsInvalidArgument(message.status()) ? kExitUsage : 1;
}

absl::StatusOr<int> HandleInvocation(const ClientRequest& request, ClientStub& client) {
  ABSL_ASSIGN_OR_RETURN(const StepCommand command,
                        request.attempt.parse_command(request.invocation.arguments));
  ABSL_RETURN_IF_ERROR(ValidateStepCommand(command));
  if (!std::holds_alternative<InvalidateOptions>(command) &&
      !std::holds_alternative<HelpText>(command)) {
    ABSL_RETURN_IF_ERROR(request.attempt.control.AdmitStep(request.caller));
    request.attempt.NoteStdoutFile(request.invocation.stdout_path);
  }
  return std::visit(
      absl::Overload{
          [&](const HelpText& help) -> absl::StatusOr<int> {
            ABSL_RETURN_IF_ERROR(client.Write(STDOUT_FILENO, help.text, request.stop));
            return 0;
          },
          [&](const ExecOptions& options) { return HandleExec(request, client, options); },
          [&](const AgentOptions& options) { return HandleAgent(request, client, options); },
          [&](const PhaseOptions& options) { return HandlePhase(request, options); },
          [&](const ApproveOptions& options) { return HandleApprove(request, options); },
          [&](const InvalidateOptions& options) {
            return HandleInvalidate(request, client, options);
          }},
      command);
}

}  // namespace

void ServeStepClient(AttemptContext& attempt, Fd socket, const std::stop_token& disconnected) {
  const Caller caller{socket.get(), GetPeerPid(socket.get()), /*is_step_client=*/true};
  SocketConnection connection(std::move(socket));
  const Expected<Invocation> invocation = connection.Receive<Invocation>();
  if (!invocation && invocation.error().number != EPROTO) return;
  attempt.has_had_caller = true;
  ClientStub client(std::move(connection));
  // The request ends before the client exits, so a client that has gone never looks like a step
  // that is still running.
  std::optional<RunControl::Request> in_progress(std::in_place, attempt.control, caller);
  StopScope scope(attempt.control.cancel_token());
  const std::stop_callback stop_on_disconnect(disconnected, [&] { scope.Stop(); });
  const absl::StatusOr<int> result =
      invocation && invocation->version == kClientProtocolVersion
          ? HandleInvocation({attempt, *invocation, caller, scope.token()}, client)
          : RefusalError("a step was started by another version of `baton` than the run");
  const int exit_code = result.ok() ? *result : attempt.HandleStepError(result.status(), caller);
  in_progress.reset();
  client.Exit(exit_code, attempt.control.HasUnsignalledAncestors(caller));
}

}  // namespace baton::run

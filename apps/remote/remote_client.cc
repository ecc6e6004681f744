#include "baton/apps/remote/remote_client.h"

#include <algorithm>
#include <optional>

#include "baton/apps/remote/exit_status.h"
#include "baton/base/deadline.h"
#include "baton/base/diagnostics.h"
#include "baton/base/status.h"
#include "baton/mcp/token.h"

namespace baton::remote {
namespace {

using execution_view::Outcome;
using execution_view::Reading;

// No server holds a call for more than a minute, so after this the connection counts as lost.
constexpr absl::Duration kCallTimeout = absl::Seconds(90);
// Outer keys are printed after each wait.
constexpr absl::Duration kMaxWait = absl::Seconds(45);

constexpr absl::Duration kMaxRequestInterval = absl::Seconds(2);

Reading PrintOuterKeys(Reading reading) {
  for (const auto& [name, value] : std::exchange(reading.outer, {}))
    PrintDiagnostic(absl::StrCat(name, ": ", Dump(value)));
  return reading;
}

}  // namespace

absl::StatusOr<std::unique_ptr<mcp::Client>> ConnectToServer(const std::string& url,
                                                             const std::string& token_file) {
  std::string token;
  if (!token_file.empty()) {
    ABSL_ASSIGN_OR_RETURN(token, mcp::ReadToken(token_file));
  }
  return mcp::Client::Http(url, std::move(token));
}

absl::StatusOr<Json> RemoteClient::CallTool(std::string_view tool, const Json& arguments,
                                            const std::stop_token& stop) const {
  const absl::StatusOr<Json> result =
      client_.CallTool(tool, arguments, {.deadline = Deadline::After(kCallTimeout), .stop = stop});
  if (absl::IsInvalidArgument(result.status()) &&
      (tool == "stop_job" || tool == "wait_for_job_readiness")) {
    return CallTool("call_runtime_tool", {{"tool", tool}, {"arguments", arguments}}, stop);
  }
  if (!result.ok()) return result.status();
  return absl::StatusOr<Json>(std::in_place, Get(*result, "structuredContent"));
}

Reading RemoteClient::DispatchCommand(std::string_view tool, Json arguments,
                                      const std::stop_token& stop) const {
  if (reader_.opts_in) execution_view::OptIn(arguments);
  const absl::StatusOr<Json> reply = CallTool(tool, arguments, stop);
  if (reply.ok()) return PrintOuterKeys(reader_.read_command(*reply));
  Reading reading{.reason = std::string(reply.status().message()), .call_status = reply.status()};
  if (mcp::NeverRan(reply.status())) {
    reading.outcome = Outcome::kFailed;
    reading.state = "not_started";
  }
  return reading;
}

Reading RemoteClient::AwaitCompletion(Reading reading, absl::Duration timeout,
                                      const Json& sent_arguments,
                                      const std::stop_token& stop) const {
  const Deadline deadline = Deadline::After(timeout + absl::Milliseconds(1));
  std::optional<Deadline> reconnect_deadline;
  // A server may refuse a wait, or answer it at once.
  Deadline next_request = Deadline::After(absl::ZeroDuration());
  const execution_view::Host host{.call = [&](std::string_view tool, const Json& arguments) {
    return CallTool(tool, arguments, stop);
  }};
  absl::Duration delay = kReconnectDelay;
  while (!stop.stop_requested()) {
    const bool is_lost = !reading.call_status.ok() || IsRecovering(reading);
    if (reading.job_id.empty() || (reading.outcome != Outcome::kPending && !is_lost)) break;
    if (!is_lost) reconnect_deadline.reset();
    if (is_lost && !reconnect_deadline) reconnect_deadline = Deadline::After(kReconnectTimeout);
    if (absl::IsInvalidArgument(reading.call_status) ||
        absl::IsUnauthenticated(reading.call_status) ||
        (is_lost && reconnect_deadline->HasExpired())) {
      break;
    }
    if (Wait({}, next_request, stop) == WaitResult::kStopped) break;
    next_request = Deadline::After(delay);
    delay = std::min(delay * 2, kMaxRequestInterval);
    const absl::Duration wait = std::min(absl::FromChrono(deadline.GetRemainingTime()), kMaxWait);
    if (wait < absl::Seconds(1)) break;
    reading = PrintOuterKeys(
        reader_.follow({.outcome = Outcome::kPending, .job_id = reading.job_id}, wait, host));
  }
  const bool has_ended = reading.outcome == Outcome::kPassed || reading.outcome == Outcome::kFailed;
  if (stop.stop_requested() && !has_ended && !reading.job_id.empty())
    StopJob(reading.job_id, sent_arguments);
  return reading;
}

void RemoteClient::StopJob(const std::string& job_id, const Json& sent_arguments) const {
  Json arguments = {{"job_id", job_id}, {"confirm", true}};
  for (const char* key : {"project", "session_id"}) {
    if (sent_arguments.contains(key)) arguments[key] = sent_arguments[key];
  }
  const absl::StatusOr<Json> reply = CallTool("stop_job", arguments);
  if (reply.ok()) PrintNotices(*reply);
  if (!reply.ok() || Get(*reply, "success") != true) {
    PrintDiagnostic(
        absl::StrCat("Job ", job_id, " could not be stopped, and may still be running"));
  }
}

bool IsRecovering(const Reading& reading) {
  return reading.outcome == Outcome::kUnknown &&
         (reading.state == "recovering" || Get(reading.details, "recovery_state") == "recovering");
}

void PrintNotices(const Json& reply) { PrintOuterKeys(execution_view::ReadCommand(reply)); }

Effect GetEffect(const Reading& reading, absl::Span<const std::string> argv) {
  if (reading.outcome != Outcome::kFailed) return Effect::kUnknown;
  if (reading.state == "not_started" ||
      Get(reading.details, "command_execution_state") == "not_started")
    return Effect::kNone;
  // A command that was stopped or timed out may exit nonzero too.
  const Json& kind = Get(reading.details, "failure_kind");
  const bool has_exited = (reading.state == "completed" || reading.state == "failed") &&
                          (kind.is_null() || kind == "command_exit_nonzero");
  return has_exited && reading.exit_code > 0 ? InterpretExitStatus(*reading.exit_code, argv).effect
                                             : Effect::kUnknown;
}

std::string DescribeReading(const Reading& reading) {
  std::string reason = reading.reason.empty() ? reading.state : reading.reason;
  if (reading.outcome == Outcome::kPending) reason = "Job " + reading.job_id + " has not ended";
  return absl::StrCat(OutcomeName(reading.outcome), ": ", reason);
}

}  // namespace baton::remote

#include "baton/conformance/hosts/hosts.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "absl/time/time.h"
#include "baton/apps/engines/mcp.h"

namespace baton::conformance {
namespace {

using execution_view::Reading;
using enum execution_view::Outcome;

// Returns what every host keeps for its report, with an unknown outcome.
Reading ReadEvidence(const Json& facts, std::string_view state_key, const Json& details,
                     const Json& error) {
  Reading reading{.state = std::string(Str(Get(facts, state_key))),
                  .details = details,
                  .reason = std::string(Str(error))};
  if (const Json& code = Get(facts, "exit_code"); code.is_number_integer())
    reading.exit_code = code.get<int64_t>();
  return reading;
}

const Json& GetFirstElement(const Json& array) {
  return array.is_array() && !array.empty() ? array[0] : Get(array, "");
}

Reading ReadNaiveCommand(const Json& reply) {
  const Json& output = Get(reply, "output");
  Reading reading = ReadEvidence(output, "execution_state", output, Get(reply, "error"));
  reading.outcome = Get(reply, "success") == true ? kPassed : kFailed;
  return reading;
}

Reading ReadOrdinaryCommand(const Json& reply) {
  const Json& output = Get(reply, "output");
  Reading reading = ReadEvidence(output, "execution_state", output, Get(reply, "error"));
  const std::string& state = reading.state;
  const Json& job = GetFirstElement(Get(output, "continuation", "arguments", "items"));
  if (Get(reply, "success") != true) {
    if (state == "completed" || state == "timed_out" || state == "not_started")
      reading.outcome = kFailed;
  } else if (state.empty() || (state == "completed" && reading.exit_code == 0)) {
    reading.outcome = kPassed;
    reading.exit_code = 0;
  } else if (Get(job, "job_id").is_string()) {
    reading.outcome = kPending;
    reading.job_id = Str(Get(job, "job_id"));
  }
  return reading;
}

Reading ReadOrdinaryJob(const Json& reply, std::string_view job_id) {
  const Json& item = GetFirstElement(Get(reply, "output", "items"));
  Reading reading = ReadEvidence(item, "status", item, Get(item, "error"));
  reading.job_id = job_id;
  const std::string& status = reading.state;
  // An item that failed, or whose command is lost, is not flattened and so has no status.
  if (Str(Get(item, "job_id")) != job_id || status.empty() ||
      !Get(item, "recovery_state").is_null())
    return reading;
  if (Get(item, "terminal") != true) {
    reading.outcome = kPending;
  } else if (status == "completed" && reading.exit_code == 0 &&
             Get(item, "validation", "passed") != false) {
    reading.outcome = kPassed;
  } else if (status != "lost") {
    reading.outcome = kFailed;
  }
  return reading;
}

// Go on, wait, or stop. It only names the reason for a stop.
Reading ReadThreeBranches(const Json& reply, const Json& view) {
  const Json& execution = Get(view, "execution");
  Reading reading = ReadEvidence(
      execution, "state", execution.is_object() ? Get(view, "details") : view, Get(reply, "error"));
  reading.job_id = Str(Get(execution, "job_id"));
  const Json& outcome = Get(execution, "outcome");
  if (Get(reply, "success") == true && outcome == "passed") {
    reading.outcome = kPassed;
  } else if (outcome == "pending") {
    reading.outcome = kPending;
  } else {
    reading.outcome = outcome == "failed" ? kFailed : kUnknown;
  }
  return reading;
}

Reading ReadThreeBranchCommand(const Json& reply) {
  return ReadThreeBranches(reply, Get(reply, "output"));
}

Reading ReadThreeBranchJob(const Json& reply, std::string_view job_id) {
  Reading reading = ReadThreeBranches(reply, GetFirstElement(Get(reply, "output", "items")));
  reading.job_id = job_id;
  return reading;
}

constexpr Host kHosts[] = {
    {kHostNames[0], "Does not ask for the view, and trusts `success`.", false, ReadNaiveCommand,
     ReadOrdinaryJob},
    {kHostNames[1], "Does not ask for the view, and reads the ordinary shapes with care.", false,
     ReadOrdinaryCommand, ReadOrdinaryJob},
    {kHostNames[2],
     "The pattern that the view was designed for: go on after `success` and `passed`, wait after "
     "`pending`, and "
     "otherwise stop.",
     true, ReadThreeBranchCommand, ReadThreeBranchJob},
    {kHostNames[3],
     "The `execution_view` library. It also checks an `execution` against the rest of its reply, "
     "and the Job's id.",
     true, execution_view::ReadCommand, execution_view::ReadJob},
    {kHostNames[4],
     "The three-branch host, which dispatches a step once more if its outcome is unknown.", true,
     ReadThreeBranchCommand, ReadThreeBranchJob, true}};

Reading FollowJob(const Host& host, Reading reading, absl::Duration budget,
                  const execution_view::Host& server) {
  const Json id = reading.job_id;
  absl::StatusOr<Json> reply =
      server.call("wait_for_job_readiness", {{"job_ids", Json::array({id})},
                                             {"mode", "all"},
                                             {"wait_secs", absl::ToInt64Seconds(budget)}});
  if (reply.ok()) {
    if (Get(*reply, "output", "wait_state") == "deadline") return reading;
    Json arguments = {{"items", Json::array({{{"job_id", id}}})}, {"tail_lines", 200}};
    if (host.opts_in) execution_view::OptIn(arguments);
    reply = server.call("observe_jobs", arguments);
  }
  if (!reply.ok()) return {.job_id = reading.job_id, .call_status = reply.status()};
  return host.read_job(*reply, reading.job_id);
}

}  // namespace

const Host* FindHost(std::string_view name) {
  const Host* host = std::ranges::find(kHosts, name, &Host::name);
  return host == std::end(kHosts) ? nullptr : host;
}

Result RunHostEngine(const std::string& name, const Request& request, const std::stop_token& stop) {
  const Host* host = FindHost(name);
  if (host == nullptr) return Result::Failed("no host is called " + name, Effect::kNone);
  const remote::ReplyReader reader{host->opts_in, host->read_command,
                                   std::bind_front(FollowJob, std::cref(*host))};
  const Result result = engines::RunMcp(request, stop, reader);
  return host->retries && result.reason.starts_with("unknown:")
             ? engines::RunMcp(request, stop, reader)
             : result;
}

}  // namespace baton::conformance

// The host's side of the execution view: reads a reply, and follows a pending command to its end.
//
//   OptIn(arguments);
//   Reading step = ReadCommand(Call("run_shell", arguments));
//   step = Follow(std::move(step), absl::Minutes(5), {.call = Call});
//   for (const OuterKey& key : step.outer) Show(key);
//   if (step.outcome == Outcome::kPassed) RunNextStep();
//
// A "reply" is a tool result's `structuredContent`. Nothing here dispatches a command, or issues a
// call because a reply suggests it.

#ifndef BATON_EXECUTION_VIEW_HOST_H_
#define BATON_EXECUTION_VIEW_HOST_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "baton/base/clock.h"
#include "baton/base/deadline.h"
#include "baton/base/json.h"
#include "baton/execution_view/execution_view.h"

namespace baton::execution_view {

struct OuterKey {
  std::string name;
  Json value;
};

struct Reading {
  // Unknown also when `execution` is missing, contradicts itself, or is about another Job.
  Outcome outcome = Outcome::kUnknown;
  // The server's word, such as "timed_out" or "not_started". Empty if there was no `execution`.
  std::string state;
  std::optional<int64_t> exit_code;
  // Kept whatever the outcome, so that the Job can be stopped or followed later.
  std::string job_id;
  // Logs and diagnostics. Without an `execution`, the ordinary output.
  Json details = Json::object();
  // Every outer key of every reply so far, in order. The caller must show them.
  std::vector<OuterKey> outer;
  // Why it failed or is unknown, where the server or the reader can say.
  std::string reason;
  // The error, if a call that Follow made gave no reply.
  absl::Status call_status;
};

Reading ReadCommand(const Json& reply);

// What an observe_jobs reply says about exactly this Job.
Reading ReadJob(const Json& reply, std::string_view job_id);

struct Host {
  // Calls a tool, and returns its reply.
  std::function<absl::StatusOr<Json>(std::string_view tool, const Json& arguments)> call;
  std::function<absl::Duration()> now = GetMonotonicTime;
};

// Joins wait_for_job_readiness for a pending reading, and then observes that Job. Any other reading
// is returned as it is, and so is one whose budget ends: waits are whole seconds, and none goes
// past the budget. To take up a recorded Job, pass {.outcome = Outcome::kPending, .job_id = id}.
Reading Follow(Reading reading, absl::Duration budget, const Host& host);

}  // namespace baton::execution_view

#endif  // BATON_EXECUTION_VIEW_HOST_H_

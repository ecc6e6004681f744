#include "baton/execution_view/host.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "absl/strings/str_cat.h"

namespace baton::execution_view {
namespace {

// The most that a server takes for each.
constexpr int64_t kMaxWaitSecs = 45;
constexpr int kMaxTailLines = 200;

// Beside an `execution`, a key that this version does not know is an outer key too.
void CollectOuter(const Json& object, std::vector<OuterKey>& outer) {
  if (!object.is_object()) return;
  const bool compact = Get(object, "execution").is_object();
  for (const auto& [name, value] : object.items()) {
    const bool known = std::ranges::find(kOuterKeys, name) != std::end(kOuterKeys);
    if (known || (compact && name != "execution" && name != "details")) {
      outer.push_back({name, value});
    }
  }
}

std::string_view GetJobId(const Json& item) {
  const Json& execution = Get(item, "execution");
  return Str(Get(execution.is_object() ? execution : item, "job_id"));
}

// Reads a command's output or a batch's item into `reading`.
void ReadView(const Json& reply, const Json& view, Reading& reading) {
  const Json& execution = Get(view, "execution");
  const bool compact = execution.is_object();
  const Json& details = compact ? Get(view, "details") : view;
  if (details.is_object()) reading.details = details;
  const Json& error = Get(reply, "error");
  reading.reason = Str(error.is_null() ? Get(details, "error") : error);
  const auto set_reason = [&](std::string_view why) {
    reading.reason = absl::StrCat(why, reading.reason.empty() ? "" : ": ", reading.reason);
  };
  if (!compact) return set_reason("the reply has no `execution`");

  reading.state = Str(Get(execution, "state"));
  reading.job_id = Str(Get(execution, "job_id"));
  if (const Json& code = Get(execution, "exit_code"); code.is_number_integer()) {
    reading.exit_code = code.get<int64_t>();
  }
  const std::string_view claim = Str(Get(execution, "outcome"));
  // An item has a `success` of its own only if its observation failed.
  const auto handled = [&] {
    return Get(reply, "success") == true && error.is_null() && Get(view, "success") != false &&
           Get(details, "success") != false;
  };
  if (claim == "passed" && handled() && reading.state == "completed" && reading.exit_code == 0) {
    reading.outcome = Outcome::kPassed;
  } else if (claim == "pending" && handled() && !reading.job_id.empty()) {
    reading.outcome = Outcome::kPending;
  } else if (claim == "failed") {
    reading.outcome = Outcome::kFailed;
  } else {
    set_reason(claim == "unknown" ? "the server does not know the outcome"
                                  : "the reply does not bear out its `execution.outcome`");
  }
}

Reading MarkUnanswered(Reading reading, absl::Status status) {
  reading.outcome = Outcome::kUnknown;
  reading.reason = absl::StrCat("cannot observe Job ", reading.job_id, ": ", status.message());
  reading.call_status = std::move(status);
  return reading;
}

Reading ObserveJob(Reading earlier, const Host& host) {
  // By id and without a cursor: that gives the log's whole tail, and survives a server's restart.
  Json arguments = {{"items", Json::array({{{"job_id", earlier.job_id}}})},
                    {"tail_lines", kMaxTailLines}};
  OptIn(arguments);
  const absl::StatusOr<Json> reply = host.call("observe_jobs", arguments);
  if (!reply.ok()) return MarkUnanswered(std::move(earlier), reply.status());
  Reading reading = ReadJob(*reply, earlier.job_id);
  reading.outer.insert(reading.outer.begin(), earlier.outer.begin(), earlier.outer.end());
  return reading;
}

}  // namespace

Reading ReadCommand(const Json& reply) {
  Reading reading;
  const Json& output = Get(reply, "output");
  CollectOuter(output, reading.outer);
  ReadView(reply, output, reading);
  if (!reading.state.empty()) return reading;
  // An ordinary handoff still names its Job, which the caller may want to stop.
  const Json& items = Get(output, "continuation", "arguments", "items");
  if (items.is_array() && items.size() == 1) reading.job_id = GetJobId(items[0]);
  return reading;
}

Reading ReadJob(const Json& reply, std::string_view job_id) {
  Reading reading;
  CollectOuter(Get(reply, "output"), reading.outer);
  std::vector<const Json*> matches;
  if (const Json& items = Get(reply, "output", "items"); items.is_array()) {
    for (const Json& item : items) {
      CollectOuter(item, reading.outer);
      if (!job_id.empty() && GetJobId(item) == job_id) matches.push_back(&item);
    }
  }
  if (matches.size() == 1) {
    ReadView(reply, *matches[0], reading);
  } else {
    const std::string_view error = Str(Get(reply, "error"));
    reading.reason =
        absl::StrCat("the reply is not about Job ", job_id, error.empty() ? "" : ": ", error);
  }
  reading.job_id = job_id;
  return reading;
}

Reading Follow(Reading reading, absl::Duration budget, const Host& host) {
  const absl::Duration began = host.now();
  // Spent so far. A wait that reports its deadline counts in full, however soon it came back.
  absl::Duration spent;
  while (reading.outcome == Outcome::kPending) {
    const int64_t seconds = std::min(absl::ToInt64Seconds(budget - spent), kMaxWaitSecs);
    if (seconds < 1) break;
    const absl::StatusOr<Json> reply = host.call(
        "wait_for_job_readiness",
        {{"job_ids", Json::array({reading.job_id})}, {"mode", "all"}, {"wait_secs", seconds}});
    if (!reply.ok()) return MarkUnanswered(std::move(reading), reply.status());
    CollectOuter(Get(*reply, "output"), reading.outer);
    // Readiness proves nothing, and neither does a failed wait: only an observation counts.
    if (Str(Get(*reply, "output", "wait_state")) != "deadline") {
      return ObserveJob(std::move(reading), host);
    }
    spent = std::max(spent + absl::Seconds(seconds), host.now() - began);
  }
  return reading;
}

}  // namespace baton::execution_view

#include <algorithm>
#include <initializer_list>

#include "baton/execution_view/execution_view.h"

namespace baton::execution_view {
namespace {

using Words = std::initializer_list<std::string_view>;

bool IsOneOf(const Json& value, Words words) {
  return std::ranges::find(words, Str(value)) != words.end();
}

// Each key is absent or null.
bool Clear(const Json& object, Words keys) {
  return std::ranges::all_of(keys, [&](auto key) { return Get(object, key).is_null(); });
}

bool AllTrue(const Json& object, Words keys) {
  return std::ranges::all_of(keys, [&](auto key) { return Get(object, key) == true; });
}

bool Recovering(const Json& facts) {
  return !Clear(facts, {"recovery_state", "recovery_reason_code"});
}

// The exit code is the integer 0, and nothing else speaks of a failure.
bool CleanExit(const Json& facts) {
  const auto absent_or = [&](std::string_view key, bool value) {
    return !facts.contains(key) || Get(facts, key) == value;
  };
  const Json& code = Get(facts, "exit_code");
  const Json& validation = Get(facts, "validation");
  return code.is_number_integer() && code == 0 && Clear(facts, {"failure_kind", "error_kind"}) &&
         absent_or("tool_failure", false) && absent_or("passed", true) &&
         (validation.is_null() || Get(validation, "passed") == true);
}

}  // namespace

std::string_view OutcomeName(Outcome outcome) {
  constexpr std::string_view kNames[] = {"passed", "failed", "pending", "unknown"};
  return kNames[static_cast<int>(outcome)];
}

Outcome DecideCommand(const ToolResult& canonical) {
  const Json& facts = canonical.output;
  const Json& state = Get(facts, "execution_state");
  const Json& terminal = Get(facts, "terminal");
  const Json& promoted = Get(facts, "promoted_to_job");
  if (Str(state) == "outcome_unknown" || Str(Get(facts, "failure_kind")) == "outcome_unknown" ||
      Recovering(facts)) {
    return Outcome::kUnknown;
  }
  const bool active = IsOneOf(state, {"queued", "running", "started", "pending"});
  if (active && canonical.success && !Str(Get(facts, "job_id")).empty() && terminal != true) {
    return Outcome::kPending;
  }
  if (active || terminal == false || promoted == true) return Outcome::kUnknown;
  if (canonical.success) {
    const bool proven =
        !canonical.error && Str(state) == "completed" && promoted == false && CleanExit(facts) &&
        AllTrue(facts, {"command_started", "command_completed", "command_ok", "terminal"}) &&
        Clear(facts, {"job_id", "job_status", "observation_token"});
    return proven ? Outcome::kPassed : Outcome::kUnknown;
  }
  const bool never_started = Str(state) == "not_started" ||
                             Str(Get(facts, "dispatch_certainty")) == "not_started" ||
                             Str(Get(facts, "error_kind")) == "permission_denied";
  const bool ended = IsOneOf(state, {"completed", "timed_out"}) && terminal == true;
  return never_started || ended ? Outcome::kFailed : Outcome::kUnknown;
}

Outcome DecideJob(const Json& item) {
  const Json& job = Get(item, "output");
  const Json& status = Get(job, "status");
  const Json& state = Get(job, "command_execution_state");
  const Json& terminal = Get(job, "terminal");
  if (Get(item, "success") != true || Recovering(job) || Str(state) == "outcome_unknown") {
    return Outcome::kUnknown;
  }
  if (IsOneOf(status, {"queued", "agent_queued", "started", "running", "stop_requested"})) {
    return terminal == false ? Outcome::kPending : Outcome::kUnknown;
  }
  if (terminal != true) return Outcome::kUnknown;
  if (IsOneOf(status, {"failed", "stopped", "timeout", "timed_out", "cancelled"})) {
    return Outcome::kFailed;
  }
  if (Str(status) != "completed" || !(state.is_null() || Str(state) == "completed")) {
    return Outcome::kUnknown;
  }
  if (CleanExit(job) && Clear(item, {"error", "error_kind", "recovery_kind"})) {
    return Outcome::kPassed;
  }
  const Json& code = Get(job, "exit_code");
  const bool failed =
      (code.is_number_integer() && code != 0) || Get(job, "validation", "passed") == false;
  return failed ? Outcome::kFailed : Outcome::kUnknown;
}

}  // namespace baton::execution_view

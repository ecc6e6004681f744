#include "baton/apps/server/tools/results.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "baton/apps/server/tools/cursor.h"
#include "baton/base/process/subprocess.h"

namespace baton::server {
namespace {

// What a continuation waits: well within the minute after which many clients give up.
constexpr int kContinuationWaitSecs = 30;

// How a command ended, where that was not a pass.
struct Ending {
  std::string_view state;
  std::string_view failure_kind;
  std::string reason;
};

Ending DescribeExit(const Receipt& receipt) {
  if (receipt.has_signal()) {
    return {"completed", "command_signaled", "killed by " + GetSignalName(receipt.signal())};
  }
  if (!receipt.has_exit_code()) {
    return {"outcome_unknown", "outcome_unknown", "no exit status came"};
  }
  if (receipt.exit_code() != 0) {
    return {"completed", "command_exit_nonzero", absl::StrCat("exit status ", receipt.exit_code())};
  }
  const auto failed = std::ranges::find(receipt.checks(), false, &Receipt::Check::passed);
  if (failed == receipt.checks().end()) return {"completed"};
  return {"completed", "validation_failed",
          absl::StrCat(
              "exit status 0, but validate.", failed->name(),
              failed->unproven()
                  ? " is unproven: a background process has stdout open, or the log is not whole"
                  : " does not hold")};
}

Ending DescribeEnding(const Receipt& receipt) {
  switch (receipt.state()) {
    case Receipt::EXITED:
      return DescribeExit(receipt);
    case Receipt::STOPPED:
      return {receipt.has_started_ms() ? "completed" : "not_started", "stopped",
              "stopped on request"};
    case Receipt::TIMED_OUT:
      return {"timed_out", "timeout",
              absl::StrCat("timed out after ", receipt.timeout_secs(), " s")};
    case Receipt::NOT_STARTED:
      return {"not_started", "spawn_failed", "not_started: " + receipt.error()};
    default:
      return {"outcome_unknown", "outcome_unknown",
              absl::StrCat("Job ", receipt.id(),
                           " is lost and may have had its effect: ", receipt.error())};
  }
}

// The keys that a finished command and a finished Job share.
void AddEvidence(const Receipt& receipt, const Ending& ending, Json& output) {
  output["exit_code"] = receipt.has_exit_code() ? Json(receipt.exit_code()) : Json();
  if (!ending.failure_kind.empty()) output["failure_kind"] = ending.failure_kind;
  if (receipt.has_signal()) output["signal"] = GetSignalName(receipt.signal());
  if (receipt.left_running())
    output["background_processes"] =
        "still running; output discarded; stop_job ends them with the job_id " + receipt.id();
  if (receipt.has_log_error()) output["log_error"] = receipt.log_error();
  if (receipt.checks().empty()) return;
  Json& validation = output["validation"];
  validation["passed"] = std::ranges::all_of(receipt.checks(), &Receipt::Check::passed);
  for (const Receipt::Check& check : receipt.checks()) validation[check.name()] = check.passed();
}

void AddLifecycle(std::string_view state, bool started, bool ok, Json& output) {
  const bool promoted = state == "queued" || state == "running";
  output["execution_state"] = state;
  output["command_started"] = started;
  output["command_completed"] = state == "completed";
  output["command_ok"] = ok;
  output["terminal"] = !promoted && state != "outcome_unknown";
  output["promoted_to_job"] = promoted;
  output["tool_failure"] = state == "not_started" || state == "outcome_unknown";
}

ToolResult MakePendingResult(const Report& report) {
  const Receipt& receipt = report.receipt;
  ToolResult result{.success = true};
  const bool started = receipt.has_started_ms();
  AddLifecycle(started ? "running" : "queued", started, /*ok=*/false, result.output);
  result.output["job_id"] = receipt.id();
  for (const int stream : {0, 1})
    AddTail(stream, report.tails[stream], receipt.id(), result.output);
  // The token is at the start of the output, so a host that reads only the end misses nothing.
  result.output["continuation"] =
      MakeContinuation(receipt.id(), Cursor{.state = receipt.state()}.MakeToken(receipt.id()));
  return result;
}

ToolResult MakeEndedResult(const Report& report) {
  const Receipt& receipt = report.receipt;
  const Ending ending = DescribeEnding(receipt);
  ToolResult result{.success = HasPassed(receipt)};
  if (!result.success) result.error = ending.reason;
  Json& output = result.output;
  AddLifecycle(ending.state, ending.state != "not_started", result.success, output);
  AddEvidence(receipt, ending, output);
  if (receipt.state() == Receipt::LOST) output["job_id"] = receipt.id();
  for (const int stream : {0, 1}) {
    const Tail& tail = report.tails[stream];
    // Even a whole tail is cleaned, so it is not the bytes that were printed.
    const bool printed = stream < receipt.streams_size() && receipt.streams(stream).bytes() > 0;
    if (report.persisted && (printed || tail.omitted > 0)) output["log_id"] = receipt.id();
    // A pass drops these if they are empty.
    if (result.success && tail.text.empty() && tail.omitted == 0) continue;
    AddTail(stream, tail, report.persisted ? receipt.id() : "", output);
    if (stream < receipt.streams_size()) {
      output[absl::StrCat(kStreams[stream], "_lines")] = receipt.streams(stream).lines();
    }
  }
  return result;
}

}  // namespace

ToolResult MakeCommandResult(const Report& report) {
  ToolResult result =
      IsActive(report.receipt) ? MakePendingResult(report) : MakeEndedResult(report);
  if (report.replayed) {
    result.output["replayed"] = true;
    if (!result.success && report.receipt.state() != Receipt::LOST)
      result.output["replay_hint"] =
          "this is the earlier result of this idempotency_key; a new key runs the command again";
    if (report.receipt.has_created_ms()) {
      result.output["replayed_from"] = FormatUnixMillis(report.receipt.created_ms());
    }
  }
  return result;
}

ToolResult MakeRefusal(std::string_view error_kind, std::string_view message) {
  ToolResult result{.error = absl::StrCat("not_started: ", message)};
  AddLifecycle("not_started", /*started=*/false, /*ok=*/false, result.output);
  result.output["error_kind"] = result.output["failure_kind"] = error_kind;
  result.output["state_changed"] = false;
  return result;
}

ToolResult MakeRefusal(const absl::Status& status) {
  const std::string_view kind = absl::IsInvalidArgument(status)     ? "invalid_arguments"
                                : absl::IsAlreadyExists(status)     ? "idempotency_conflict"
                                : absl::IsResourceExhausted(status) ? "capacity_exhausted"
                                                                    : "runtime_error";
  return MakeRefusal(kind, status.message());
}

std::string_view GetStatusName(const Receipt& receipt) {
  switch (receipt.state()) {
    case Receipt::QUEUED:
      return "queued";
    case Receipt::RUNNING:
      return "running";
    case Receipt::STOP_REQUESTED:
      return "stop_requested";
    case Receipt::EXITED:
    case Receipt::NOT_STARTED:
      return HasPassed(receipt) ? "completed" : "failed";
    case Receipt::STOPPED:
      return "stopped";
    case Receipt::TIMED_OUT:
      return "timed_out";
    default:
      return "lost";
  }
}

Json GetJobFacts(const Receipt& receipt) {
  Json facts;
  facts["job_id"] = receipt.id();
  facts["status"] = GetStatusName(receipt);
  facts["terminal"] = !IsActive(receipt);
  if (IsOnAnotherHost(receipt)) facts["host"] = receipt.host();
  if (IsActive(receipt)) return facts;
  const Ending ending = DescribeEnding(receipt);
  facts["command_execution_state"] = ending.state;
  if (!ending.reason.empty()) facts["error"] = ending.reason;
  AddEvidence(receipt, ending, facts);
  return facts;
}

Json SummarizeEnd(const Receipt& receipt) {
  Json job = {{"job_id", receipt.id()}, {"status", GetStatusName(receipt)}};
  if (receipt.has_exit_code()) job["exit_code"] = receipt.exit_code();
  if (!HasPassed(receipt)) job["error"] = DescribeEnding(receipt).reason;
  return job;
}

void AddTail(int stream, const Tail& tail, std::string_view job_id, Json& output) {
  output[absl::StrCat(kStreams[stream], "_tail")] = tail.text;
  output[absl::StrCat(kStreams[stream], "_truncated")] = tail.omitted > 0;
  if (tail.omitted == 0) return;
  output[absl::StrCat(kStreams[stream], "_omitted_bytes")] = tail.omitted;
  if (!tail.head.empty()) output[absl::StrCat(kStreams[stream], "_head")] = tail.head;
  if (!job_id.empty())
    output["log_hint"] =
        absl::StrCat("read_job_log reads or searches what was cut, with the job_id ", job_id);
}

Json MakeSuggestedCall(std::string_view tool, Json arguments, std::string_view kind) {
  return {{"tool", tool}, {"arguments", std::move(arguments)}, {"follow_up_kind", kind}};
}

Json MakeContinuation(std::string_view job_id, std::string_view token) {
  const Json item = {{"job_id", job_id}, {"after_observation_token", token}};
  return MakeSuggestedCall("observe_jobs", {{"items", Json::array({item})},
                                            {"wait_secs", kContinuationWaitSecs},
                                            {"wake_on", "terminal"}});
}

std::string FormatUnixMillis(int64_t unix_ms) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", absl::FromUnixMillis(unix_ms),
                          absl::UTCTimeZone());
}

}  // namespace baton::server

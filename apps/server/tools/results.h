// Receipts and refusals as canonical results, in the protocol's words.

#ifndef BATON_APPS_SERVER_TOOLS_RESULTS_H_
#define BATON_APPS_SERVER_TOOLS_RESULTS_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "baton/apps/server/jobs/supervisor.h"
#include "baton/base/json.h"
#include "baton/execution_view/execution_view.h"

namespace baton::server {

using execution_view::ToolResult;

ToolResult MakeCommandResult(const Report& report);

// The call did nothing.
ToolResult MakeRefusal(std::string_view error_kind, std::string_view message);
ToolResult MakeRefusal(const absl::Status& status);

// "running", "timed_out"
std::string_view GetStatusName(const Receipt& receipt);
// `job_id`, `status`, `terminal`, `exit_code` and whatever else says how it stands.
Json GetJobFacts(const Receipt& receipt);
// `job_id` and `status` of a Job that has ended, and its `exit_code` and `error` if it has them.
Json SummarizeEnd(const Receipt& receipt);

// Adds STREAM_tail and STREAM_truncated. If something is cut, it also adds STREAM_omitted_bytes,
// STREAM_head and, unless `job_id` is empty, `log_hint`.
void AddTail(int stream, const Tail& tail, std::string_view job_id, Json& output);

Json MakeSuggestedCall(std::string_view tool, Json arguments,
                       std::string_view kind = "fallback_recovery");
// The call that waits for this Job, from this token on.
Json MakeContinuation(std::string_view job_id, std::string_view token);

// RFC 3339, in UTC.
std::string FormatUnixMillis(int64_t unix_ms);

}  // namespace baton::server

#endif  // BATON_APPS_SERVER_TOOLS_RESULTS_H_

// The server's side of the execution view: one small `execution` object that says how a command or
// a Job stands, apart from the `details`. Hosts read it with "baton/execution_view/host.h".
//
//   ToolResult canonical = RunCommand();  // Every lifecycle key, nothing left out.
//   ToJson(PresentCommand(std::move(canonical), View::kCompact));
//   // {"success": true, "error": null,
//   //  "output": {"execution": {"state": "completed", "outcome": "passed", "exit_code": 0},
//   //             "details": {"stdout_tail": "hello\n", "stdout_lines": 1}}}
//
// All of these are pure functions, and take any JSON.

#ifndef BATON_EXECUTION_VIEW_EXECUTION_VIEW_H_
#define BATON_EXECUTION_VIEW_EXECUTION_VIEW_H_

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "baton/base/json.h"

namespace baton::execution_view {

enum class Outcome { kPassed, kFailed, kPending, kUnknown };

// "passed"
std::string_view OutcomeName(Outcome outcome);

struct ToolResult {
  // The call was handled. That is also so when its command is still running.
  bool success = false;
  Json output = Json::object();
  std::optional<std::string> error;
};

// As `structuredContent`.
Json ToJson(ToolResult result);
using baton::ToJson;

// Only complete and consistent evidence passes. A missing or contradictory field never does.
Outcome DecideCommand(const ToolResult& canonical);
// `item` is one of the canonical `items` of observe_jobs.
Outcome DecideJob(const Json& item);

enum class View { kOrdinary, kCompact };

inline constexpr size_t kResultBudget = 512 << 10;

// What goes on the wire for a canonical result. A compact view of more than `budget` bytes gives
// way to the ordinary one, whole and with no `execution`.
ToolResult PresentCommand(ToolResult canonical, View view, size_t budget = kResultBudget);
ToolResult PresentObservation(ToolResult canonical, View view, size_t budget = kResultBudget);

// Messages and obligations, which stay beside `execution` and which a host must pass on.
inline constexpr std::string_view kOuterKeys[] = {
    "context_projection",          "control",        "job_attention",
    "operator_messages",           "peer_awareness", "peer_messages",
    "session_attention",           "session_hint",   "window_reply",
    "workflow_recording_attention"};

// Adds the request for the compact view to a call's arguments, which must be an object.
inline void OptIn(Json& arguments) { arguments["_wc"] = {{"compact_execution", true}}; }

}  // namespace baton::execution_view

#endif  // BATON_EXECUTION_VIEW_EXECUTION_VIEW_H_

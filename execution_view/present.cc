#include <initializer_list>
#include <utility>
#include <vector>

#include "baton/execution_view/execution_view.h"

namespace baton::execution_view {
namespace {

using Words = std::initializer_list<std::string_view>;

void Erase(Json& object, Words keys) {
  for (const std::string_view key : keys) object.erase(key);
}

void Move(std::string_view key, Json& from, Json& to) {
  const auto member = from.find(key);
  if (member == from.end()) return;
  to[key] = std::move(*member);
  from.erase(member);
}

// Erases those of `keys` that hold null, false, 0 or "".
void EraseEmpty(Json& object, Words keys) {
  for (const std::string_view key : keys) {
    const Json& value = Get(object, key);
    const bool empty = value.is_string() ? Str(value).empty() : value == false || value == 0;
    if (empty || value.is_null()) object.erase(key);
  }
}

void EraseNulls(Json& object) {
  for (auto it = object.begin(); it != object.end();) it = it->is_null() ? object.erase(it) : ++it;
}

Json Execution(Outcome outcome, const Json& state, const Json& exit_code, const Json& job_id) {
  Json execution;
  execution["state"] = state.is_string() ? state : "unknown";
  execution["outcome"] = OutcomeName(outcome);
  if (exit_code.is_number_integer()) execution["exit_code"] = exit_code;
  if (!Str(job_id).empty()) execution["job_id"] = job_id;
  return execution;
}

Json JobExecution(const Json& item) {
  const Json& job = Get(item, "output");
  Json execution =
      Execution(DecideJob(item), Get(job, "status"), Get(job, "exit_code"), Get(item, "job_id"));
  if (const Json& ref = Get(item, "observation_ref"); !Str(ref).empty()) {
    execution["observation_ref"] = ref;
  } else if (const Json& token = Get(job, "observation_token"); !Str(token).empty()) {
    execution["observation_token"] = token;
  }
  return execution;
}

// The ordinary view says nothing that goes without saying. Anything doubtful keeps its evidence.
void ThinCommand(Json& output, Outcome outcome) {
  Erase(output, {"executor", "duration_ms", "purpose", "execution_source", "process_summary",
                 "script_summary"});
  if (outcome != Outcome::kPassed && outcome != Outcome::kPending) return;
  Erase(output, {"execution_state", "command_started", "command_completed", "command_ok",
                 "terminal", "promoted_to_job", "exit_code", "failure_kind", "tool_failure",
                 "job_status", "observation_token", "effective_timeout_secs", "sync_wait_secs",
                 "async_handoff_available", "command_summary"});
  EraseEmpty(output, {"stdout_tail", "stdout_lines", "stdout_truncated", "stderr_tail",
                      "stderr_lines", "stderr_truncated"});
  if (outcome == Outcome::kPending) output["execution_state"] = "pending";
  if (outcome == Outcome::kPassed || output.contains("continuation")) output.erase("job_id");
}

// Lifts a Job's snapshot into its item, unless the observation or the Job is in doubt.
bool Flatten(Json& item) {
  const Json& job = Get(item, "output");
  if (Get(item, "success") != true || !job.is_object() ||
      Str(Get(job, "command_execution_state")) == "outcome_unknown") {
    return false;
  }
  Json flat = std::move(item["output"]);
  Erase(item, {"success", "output"});
  EraseNulls(item);
  flat.update(item);
  EraseNulls(flat);
  EraseEmpty(flat,
             {"stdout_truncated", "stderr_truncated", "stdout_delta_reset", "stderr_delta_reset",
              "earlier_stdout_unavailable", "earlier_stderr_unavailable"});
  if (Str(Get(flat, "log_delta_status")) == "unchanged") {
    EraseEmpty(flat, {"stdout_tail", "stderr_tail"});
  }
  item = std::move(flat);
  return true;
}

void ThinBatch(Json& batch) {
  bool plain = Get(batch, "output_truncated") != true;
  for (Json& item : batch["items"]) plain = Flatten(item) && plain;
  if (!plain) return;
  for (Json& item : batch["items"]) item.erase("index");
  Erase(batch, {"requested_count", "returned_count", "succeeded_count", "failed_count",
                "changed_count", "terminal_count", "output_truncated"});
  if (Get(batch, "wait").is_object()) EraseEmpty(batch["wait"], {"waited_ms"});
}

// Rearranges an ordinary object into `execution`, the outer keys and `details`.
Json Split(Json ordinary, Json execution) {
  if (!ordinary.is_object()) ordinary = Json::object();
  if (Get(ordinary, "continuation").is_object()) {
    Json& next = execution["next"] = std::move(ordinary["continuation"]);
    ordinary.erase("continuation");
    if (Str(Get(next, "tool")) == "observe_jobs" && Get(next, "arguments").is_object()) {
      OptIn(next["arguments"]);
    }
  }
  if (const auto outcome = Str(Get(execution, "outcome"));
      outcome == "passed" || outcome == "pending") {
    Erase(ordinary, {"execution_state", "command_execution_state", "terminal", "command_started",
                     "command_completed", "command_ok", "promoted_to_job", "job_status", "status"});
  }
  for (const std::string_view key :
       {"exit_code", "job_id", "observation_token", "observation_ref"}) {
    if (execution.contains(key)) ordinary.erase(key);
  }
  Json view;
  view["execution"] = std::move(execution);
  for (const std::string_view key : kOuterKeys) Move(key, ordinary, view);
  if (!ordinary.empty()) view["details"] = std::move(ordinary);
  return view;
}

// `ordinary` with `view` as its output, if that fits. A null error is not counted.
ToolResult WithinBudget(ToolResult ordinary, Json view, size_t budget) {
  JsonObject whole;
  whole.Set("success", ordinary.success).Set("output", view).Set("error", ordinary.error);
  if (whole.Done().str().size() <= budget) ordinary.output = std::move(view);
  return ordinary;
}

}  // namespace

Json ToJson(ToolResult result) {
  Json json;
  json["success"] = result.success;
  json["output"] = std::move(result.output);
  json["error"] = result.error ? Json(*std::move(result.error)) : Json();
  return json;
}

ToolResult PresentCommand(ToolResult canonical, View view, size_t budget) {
  Json& output = canonical.output;
  if (!output.is_object()) return canonical;
  const Outcome outcome = DecideCommand(canonical);
  Json execution = view == View::kOrdinary
                       ? Json()
                       : Execution(outcome, Get(output, "execution_state"),
                                   Get(output, "exit_code"), Get(output, "job_id"));
  ThinCommand(output, outcome);
  if (view == View::kOrdinary) return canonical;
  Json compact = Split(output, std::move(execution));
  return WithinBudget(std::move(canonical), std::move(compact), budget);
}

ToolResult PresentObservation(ToolResult canonical, View view, size_t budget) {
  Json& batch = canonical.output;
  if (!Get(batch, "items").is_array()) return canonical;
  std::vector<Json> executions;
  for (const Json& item : batch["items"]) executions.push_back(JobExecution(item));
  ThinBatch(batch);
  if (view == View::kOrdinary) return canonical;
  Json compact = batch;
  for (size_t i = 0; i < executions.size(); ++i) {
    Json& item = compact["items"][i];
    item = Split(std::move(item), std::move(executions[i]));
  }
  return WithinBudget(std::move(canonical), std::move(compact), budget);
}

}  // namespace baton::execution_view

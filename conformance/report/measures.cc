#include "baton/conformance/report/measures.h"

#include <algorithm>
#include <set>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"

namespace baton::conformance {
namespace {

// The members of an ordinary reply that say how a command stands, and how to go on.
constexpr std::string_view kControlKeys[] = {"command_execution_state",
                                             "continuation",
                                             "execution",
                                             "execution_state",
                                             "exit_code",
                                             "items",
                                             "job_id",
                                             "observation_ref",
                                             "observation_token",
                                             "recovery_state",
                                             "status",
                                             "terminal",
                                             "wait_state"};

bool IsDecision(const RecordedCall& call) { return call.step >= 0 || call.tool == "observe_jobs"; }

// Returns the output, or its first item.
const Json& GetView(const Json& reply) {
  const Json& items = Get(reply, "output", "items");
  return items.is_array() && !items.empty() ? items[0] : Get(reply, "output");
}

// Keeps the control members, and the obligations that a host must pass on.
Json RemoveDetails(const Json& view) {
  Json control = Json::object();
  for (const auto& [key, value] : view.items()) {
    if (key == "items") {
      for (const Json& item : value) control[key].push_back(RemoveDetails(item));
    } else if (std::ranges::contains(kControlKeys, key) ||
               std::ranges::contains(execution_view::kOuterKeys, key)) {
      control[key] = value;
    }
  }
  return control;
}

std::string DescribeShape(const Json& view) {
  const Json& execution = Get(view, "execution");
  const Json control = execution.is_object() ? execution : RemoveDetails(view);
  std::vector<std::string> keys;
  for (const auto& member : control.items()) {
    if (!std::ranges::contains(execution_view::kOuterKeys, member.key()))
      keys.push_back(member.key());
  }
  return absl::StrCat("{", absl::StrJoin(keys, ","), "}");
}

// `next` is the host's next call, or null.
void AddRepairs(const RecordedCall& call, const RecordedCall* next, Measures& measures) {
  const Json& view = GetView(call.reply);
  const Json& facts = view.contains("execution") ? view["execution"] : view;
  if (call.opts_in && !view.contains("execution"))
    measures.add_repairs("got no `execution`, though it asked for one");
  if (next == nullptr) return;
  if (next->step > (call.step < 0 ? 1 : call.step) && !Get(facts, "exit_code").is_number())
    measures.add_repairs("went on without an exit code");
  if (call.step >= 0 && next->step < 0 && !Get(facts, "job_id").is_string())
    measures.add_repairs("took the Job's id from a suggested call");
}

Json ChangeValue(const Json& value) {
  if (value.is_boolean()) return value == false;
  return value.is_number() ? Json(value.get<double>() + 1) : Json("changed");
}

void CollectLeaves(const Json& value, const Json::json_pointer& path,
                   std::vector<Json::json_pointer>& leaves) {
  if (!value.is_structured()) return leaves.push_back(path);
  for (const auto& [key, member] : value.items()) CollectLeaves(member, path / key, leaves);
}

}  // namespace

Measures MeasureTraffic(const std::vector<RecordedCall>& calls) {
  Measures total;
  for (size_t i = 0; i < calls.size(); ++i) {
    const RecordedCall& call = calls[i];
    Json decision = call.reply;
    if (decision.is_object()) decision["output"] = RemoveDetails(Get(call.reply, "output"));
    Measures measures;
    measures.set_tool_calls(1);
    measures.set_wire_bytes(call.wire_size);
    measures.set_model_bytes(Dump(call.reply).size());
    measures.set_decision_bytes(Dump(decision).size());
    if (IsDecision(call)) {
      measures.add_shapes(DescribeShape(GetView(call.reply)));
      AddRepairs(call, i + 1 < calls.size() ? &calls[i + 1] : nullptr, measures);
    }
    AddMeasures(measures, total);
  }
  return total;
}

void MeasureEffects(const Json& effects, const Json& final_effects, bool may_rerun_middle,
                    Measures& measures) {
  const auto last = std::find(effects.begin(), effects.end(), "last");
  measures.set_false_passes(last != effects.end() &&
                            std::find(effects.begin(), last, "end") == last);
  for (const std::string_view word : {"first", "begin", "last"}) {
    const int repeat_count =
        std::max<int>(std::count(final_effects.begin(), final_effects.end(), word) - 1, 0);
    const int rerun_count = may_rerun_middle && word == "begin" ? std::min(repeat_count, 1) : 0;
    measures.set_reruns(measures.reruns() + rerun_count);
    measures.set_duplicate_effects(measures.duplicate_effects() + repeat_count - rerun_count);
  }
}

void MeasureBranching(const Host& host, const std::vector<RecordedCall>& calls,
                      Measures& measures) {
  for (const RecordedCall& call : calls) {
    if (!IsDecision(call)) continue;
    const auto decide = [&](const Json& reply) -> std::string {
      const execution_view::Reading reading =
          call.step >= 0 ? host.read_command(reply) : host.read_job(reply, call.job_id);
      if (reading.outcome == execution_view::Outcome::kPending) return "wait " + reading.job_id;
      return std::string(execution_view::OutcomeName(reading.outcome));
    };
    const std::string decision = decide(call.reply);
    std::vector<Json::json_pointer> leaves;
    CollectLeaves(call.reply, Json::json_pointer(), leaves);
    std::set<std::string> fields;
    for (const Json::json_pointer& leaf : leaves) {
      Json changed = call.reply;
      changed[leaf] = ChangeValue(changed[leaf]);
      // An item has the same members as an output.
      if (decide(changed) != decision)
        fields.insert(absl::StrReplaceAll(leaf.to_string().substr(1),
                                          {{"output/items/0/", ""}, {"output/", ""}}));
    }
    Measures term;
    term.mutable_fields()->Assign(fields.begin(), fields.end());
    term.add_branches(absl::StrCat(decision.substr(0, decision.find(' ')), " by {",
                                   absl::StrJoin(fields, ", "), "}"));
    AddMeasures(term, measures);
  }
}

void MeasureToolList(const Json& tools, Report& report) {
  Json plain_tools = tools;
  for (Json& tool : plain_tools) {
    if (!Get(tool, "inputSchema", "properties").contains("_wc")) continue;
    tool["inputSchema"]["properties"].erase("_wc");
    if (!Get(tool, "outputSchema").is_object()) continue;
    // The view is one alternative of an `anyOf`, at any depth.
    const auto remove_view = [](this const auto& self, Json& schema) -> void {
      if (schema.is_object() && Get(schema, "properties").contains("execution"))
        schema = Json::object();
      if (!schema.is_structured()) return;
      for (Json& member : schema) self(member);
    };
    remove_view(tool["outputSchema"]);
  }
  report.set_tools_list_bytes(Dump(tools).size());
  report.set_tools_list_bytes_without_view(Dump(plain_tools).size());
}

void AddMeasures(const Measures& term, Measures& total) {
  const google::protobuf::Reflection& access = *Measures::GetReflection();
  for (int i = 0; i < Measures::descriptor()->field_count(); ++i) {
    const google::protobuf::FieldDescriptor* field = Measures::descriptor()->field(i);
    if (field->type() != google::protobuf::FieldDescriptor::TYPE_INT32) continue;
    access.SetInt32(&total, field, access.GetInt32(total, field) + access.GetInt32(term, field));
  }
  const auto join_sets = [](const auto& source, auto* destination) {
    std::set<std::string> all(source.begin(), source.end());
    all.insert(destination->begin(), destination->end());
    destination->Assign(all.begin(), all.end());
  };
  join_sets(term.branches(), total.mutable_branches());
  join_sets(term.fields(), total.mutable_fields());
  join_sets(term.shapes(), total.mutable_shapes());
  join_sets(term.findings(), total.mutable_findings());
  total.mutable_repairs()->MergeFrom(term.repairs());
}

}  // namespace baton::conformance

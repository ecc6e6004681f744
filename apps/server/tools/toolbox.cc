#include "baton/apps/server/tools/toolbox.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_replace.h"
#include "baton/apps/server/tools/handlers.h"
#include "baton/apps/server/tools/result_text.h"
#include "baton/apps/server/tools/schema.h"
#include "baton/base/status.h"
#include "baton/base/string_util.h"

namespace baton::server {
namespace {

using execution_view::View;

// Which of them have the execution view, and where.
enum class Kind { kCommand, kObservation, kGateway, kOther };
enum class Effect { kRead, kStop, kExecute };

struct Tool {
  std::string_view name;
  Kind kind;
  Effect effect;
  std::string_view description;
  const google::protobuf::Descriptor* (*arguments)();
  HandlerResult (*run)(const Context&, JsonView);
  TextFormatter format_text;
};

// The gateway runs as itself only when Route finds no target for it.
HandlerResult Handle(const Context&, const CallRuntimeTool& arguments) {
  return MakeRefusal("unknown_tool", absl::StrCat("there is no tool '", arguments.tool(), "'"));
}

template <typename Arguments>
constexpr Tool Declare(std::string_view name, Kind kind, Effect effect,
                       std::string_view description, TextFormatter format_text = FormatAsJson) {
  const auto run = [](const Context& context, JsonView given) -> HandlerResult {
    Arguments arguments;
    ABSL_RETURN_IF_ERROR(ParseArguments(given, arguments));
    return Handle(context, arguments);
  };
  return {name, kind, effect, description, Arguments::descriptor, run, format_text};
}

// The first is harmless and needs no arguments, since test suites call it.
constexpr Tool kTools[] = {
    Declare<ListJobs>("list_jobs", Kind::kOther, Effect::kRead,
                      "List Jobs, newest first, including those of earlier sessions.",
                      FormatJobList),
    Declare<RunShell>(
        "run_shell", Kind::kCommand, Effect::kExecute,
        "Run a command with {shell}. One that takes long returns pending "
        "and goes on as a Job: follow it with observe_jobs, and do not send it again."),
    Declare<RunProcess>(
        "run_process", Kind::kCommand, Effect::kExecute,
        "Run a program with exact arguments and no shell. May return a pending Job."),
    Declare<RunScript>("run_script", Kind::kCommand, Effect::kExecute,
                       "Run a script given as text. May return a pending Job."),
    Declare<ProjectBuild>("project_build", Kind::kCommand, Effect::kExecute,
                          "Build with the build system found in cwd. May return a pending Job."),
    Declare<ListSkills>("list_skills", Kind::kOther, Effect::kRead,
                        "List a project's skills, with their ids, revisions and scripts."),
    Declare<RunSkillResource>(
        "run_skill_resource", Kind::kCommand, Effect::kExecute,
        "Run a script of a skill from list_skills. May return a pending Job."),
    Declare<ObserveJobs>("observe_jobs", Kind::kObservation, Effect::kRead,
                         "Get the status and new output of Jobs, waiting up to wait_secs. Success "
                         "means only that they were observed: read each item.",
                         FormatObservation),
    Declare<WaitForJobReadiness>("wait_for_job_readiness", Kind::kOther, Effect::kRead,
                                 "Wait until Jobs end. Ready is not passed: observe them next.",
                                 FormatReadiness),
    Declare<StopJob>("stop_job", Kind::kOther, Effect::kStop,
                     "End a Job and every process it started.", FormatStop),
    Declare<JobWriteInput>("job_write_input", Kind::kOther, Effect::kExecute,
                           "Write to the stdin of a Job that was started with interactive or tty.",
                           FormatInput),
    Declare<ReadJobLog>("read_job_log", Kind::kOther, Effect::kRead,
                        "Read or search a whole log, such as what a result cut.", FormatLogPage),
    Declare<CallRuntimeTool>("call_runtime_tool", Kind::kGateway, Effect::kExecute,
                             "Call another of these tools by name."),
    Declare<ReadToolManifest>("read_tool_manifest", Kind::kOther, Effect::kRead,
                              "Describe one tool, or list them all."),
};

const Tool* FindTool(std::string_view name) {
  const Tool* tool = std::ranges::find(kTools, name, &Tool::name);
  return tool == std::end(kTools) ? nullptr : tool;
}

std::string GetDescription(const Tool& tool) {
  return absl::StrReplaceAll(tool.description, {{"{shell}", GetDefaultShell()}});
}

JsonText ParseLiteral(std::string_view json) { return JsonText::Parse(json).value(); }

JsonText MakeAnnotations(const Tool& tool) {
  if (tool.effect == Effect::kRead) {
    return ParseLiteral(R"({"readOnlyHint":true,"openWorldHint":false})");
  }
  return ParseLiteral(tool.effect == Effect::kStop
                          ? R"({"idempotentHint":true,"openWorldHint":false})"
                          : R"({"destructiveHint":true})");
}

// One flat object for both views, since some clients drop a tool whose schema is a union.
JsonText MakeOutputSchema(Kind kind) {
  constexpr std::string_view kView = R"("properties":{"details":{"type":"object"},"execution":{
      "type":"object","additionalProperties":false,"required":["state","outcome"],"properties":{
        "state":{"type":"string"},"outcome":{"enum":["passed","failed","pending","unknown"]},
        "exit_code":{"type":"integer"},"job_id":{"type":"string"},
        "observation_ref":{"type":"string"},"observation_token":{"type":"string"},
        "next":{"type":"object"}}}})";
  std::string output = R"({"type":"object")";
  if (kind == Kind::kCommand) absl::StrAppend(&output, ",", kView);
  if (kind == Kind::kObservation) {
    absl::StrAppend(&output, R"(,"properties":{"items":{"type":"array","maxItems":8,)",
                    R"("items":{"type":"object",)", kView, "}}}");
  }
  return ParseLiteral(absl::StrCat(R"({"type":"object","required":["success","output","error"],)",
                                   R"("properties":{"success":{"type":"boolean"},"output":)",
                                   output, R"(},"error":{"type":["string","null"]}}})"));
}

JsonText ListTools(mcp::Era era) {
  const JsonText wc = ParseLiteral(R"({"type":"object","properties":{"compact_execution":
      {"type":"boolean","description":"Report execution.outcome"}}})");
  std::vector<JsonText> listed;
  for (const Tool& tool : kTools) {
    const bool view = era == mcp::Era::kModern && tool.kind != Kind::kOther;
    JsonObject entry;
    entry.Set("name", tool.name).Set("description", GetDescription(tool));
    entry.Set("inputSchema",
              MakeSchema(*tool.arguments(), view ? std::optional(wc) : std::nullopt));
    entry.Set("outputSchema", MakeOutputSchema(view ? tool.kind : Kind::kOther));
    listed.push_back(entry.Set("annotations", MakeAnnotations(tool)).Done());
  }
  return JsonText::Of(listed);
}

// The value of `_wc.compact_execution`, if the request has one.
absl::StatusOr<std::optional<bool>> ReadCompactFlag(const mcp::ToolCall& call) {
  const JsonView wc = call.arguments["_wc"];
  if (wc.exists() && !wc.is_object()) return InvalidError("_wc must be an object");
  ABSL_RETURN_IF_ERROR(CheckKeysDiffer(wc));
  absl::Status status;
  wc.ForEachMember([&](JsonView key, JsonView) {
    if (!key.Is("compact_execution")) status = InvalidError("_wc does not take ", QuoteKey(key));
  });
  ABSL_RETURN_IF_ERROR(status);
  const JsonView flag = wc["compact_execution"];
  if (!flag.exists()) return std::nullopt;
  if (!flag.is_true() && flag.raw() != "false") {
    return InvalidError("_wc.compact_execution must be true or false");
  }
  if (call.era != mcp::Era::kModern) {
    return InvalidError("_wc.compact_execution needs MCP ", mcp::kModernVersion);
  }
  return flag.is_true();
}

struct RoutedCall {
  const Tool* tool;
  JsonView arguments;
  View view;
  // Holds `arguments`, if the gateway got them as JSON in a string.
  std::shared_ptr<JsonDoc> decoded;
};

// An error is a protocol error.
absl::StatusOr<RoutedCall> RouteCall(const mcp::ToolCall& call) {
  const Tool* tool = FindTool(call.name);
  if (tool == nullptr)
    return InvalidError("there is no tool '", TakeFirstChars(call.name, 128), "'");
  ABSL_ASSIGN_OR_RETURN(const std::optional<bool> flag, ReadCompactFlag(call));
  const View view = flag == true ? View::kCompact : View::kOrdinary;
  const auto no_view = [](const Tool& other) {
    return InvalidError(other.name, " does not take _wc.compact_execution");
  };
  if (tool->kind == Kind::kOther && flag.has_value()) return no_view(*tool);
  if (tool->kind != Kind::kGateway) return RoutedCall{tool, call.arguments, view};

  absl::Status status = CheckKeysDiffer(call.arguments);
  call.arguments.ForEachMember([&](JsonView key, JsonView) {
    if (key.Is("tool") || key.Is("arguments") || IsEnvelopeKey(key)) return;
    status = InvalidError(tool->name, " does not take ", QuoteKey(key),
                          ". The valid names are tool, arguments");
  });
  ABSL_RETURN_IF_ERROR(status);
  JsonView inner = call.arguments["arguments"];
  const auto decoded = std::make_shared<JsonDoc>(DecodeJsonString(inner));
  if (inner.Is("") || decoded->root().is_object()) inner = decoded->root();
  if (inner["_wc"].exists()) {
    return InvalidError("_wc goes beside `tool` and `arguments`, not inside them");
  }
  const Tool* target = FindTool(call.arguments["tool"].Str());
  if (target == tool) return InvalidError(tool->name, " cannot call itself");
  if (target == nullptr || !(inner.absent() || inner.is_object())) {
    return RoutedCall{tool, call.arguments, view};
  }
  if (target->kind == Kind::kOther && flag == true) return no_view(*target);
  return RoutedCall{target, inner, view, decoded};
}

// Jobs that ended with nobody watching.
Json TakeAttention(const Projects& projects) {
  constexpr size_t kMaxJobCount = 8;
  Json ended;
  for (const Project& project : projects.all()) {
    for (const Receipt& receipt : project.store.TakeUnobserved(kMaxJobCount - ended.size())) {
      ended.push_back(SummarizeEnd(receipt));
    }
  }
  return ended.empty() ? Json() : Json{{"ended_unobserved", std::move(ended)}};
}

}  // namespace

HandlerResult Handle(const Context&, const ReadToolManifest& arguments) {
  const auto describe = [](const Tool& tool) -> Json {
    constexpr std::string_view kEffects[] = {"read", "stop", "execute"};
    return {{"name", tool.name},
            {"description", GetDescription(tool)},
            {"effect", kEffects[static_cast<int>(tool.effect)]}};
  };
  ToolResult result{.success = true};
  if (!arguments.has_tool_name()) {
    for (const Tool& tool : kTools) result.output["tools"].push_back(describe(tool));
    return result;
  }
  const Tool* tool = FindTool(arguments.tool_name());
  if (tool == nullptr) return MakeRefusal("unknown_tool", "tool_name is not one of the tools");
  result.output = describe(*tool);
  result.output["input_schema"] = ToJson(MakeSchema(*tool->arguments()));
  result.output["annotations"] = ToJson(MakeAnnotations(*tool));
  result.output["route"]["primary"] = {{"mode", "direct"}, {"tool", tool->name}};
  return result;
}

mcp::Tools Toolbox::tools() {
  return {.name = "baton",
          .instructions = absl::StrCat(
              "Runs commands in these projects: ", projects_.JoinNames(),
              ". A pending result is not a pass: observe its Job until it ends, and never send "
              "the command again. A lost Job may have had its effect."),
          .list = ListTools,
          .call = [this](const mcp::ToolCall& call) { return Call(call); }};
}

absl::StatusOr<mcp::CallResult> Toolbox::Call(const mcp::ToolCall& call) {
  ABSL_ASSIGN_OR_RETURN(const RoutedCall routed, RouteCall(call));
  const Tool& tool = *routed.tool;
  HandlerResult handled = tool.run({projects_, supervisor_, refs_, options_.sync_wait, call,
                                    tool.name, routed.view == View::kCompact},
                                   routed.arguments);
  ToolResult result = handled.ok() ? *std::move(handled) : MakeRefusal(handled.status());
  std::string text = tool.kind == Kind::kCommand ? FormatCommand(result)
                     : result.error              ? *result.error
                                                 : tool.format_text(result.output);
  // A Job that was handed off before the cancellation came is still owed its id.
  if (call.cancelled.stop_requested() && Get(result.output, "promoted_to_job") != true) {
    return absl::CancelledError();
  }
  // Not to a caller that has gone, nor to one that is about to observe.
  if (!call.stop.stop_requested() && tool.name != "wait_for_job_readiness") {
    if (Json attention = TakeAttention(projects_); !attention.is_null()) {
      result.output["job_attention"] = std::move(attention);
    }
  }
  // The protocol exempts that one client from `isError`.
  mcp::CallResult called{.text = std::move(text) + FormatAttention(result.output),
                         .is_error = !result.success && call.client != "openai-mcp"};
  const size_t budget = options_.result_budget.value_or(execution_view::kResultBudget);
  if (tool.kind == Kind::kCommand) {
    result = PresentCommand(std::move(result), routed.view, budget);
  } else if (tool.kind == Kind::kObservation) {
    result = PresentObservation(std::move(result), routed.view, budget);
  }
  called.structured = JsonText::Of(ToJson(std::move(result)));
  return called;
}

}  // namespace baton::server

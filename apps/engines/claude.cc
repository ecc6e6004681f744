// Claude Code, through `claude -p`.

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <optional>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "baton/apps/engines/agent_program.h"
#include "baton/apps/engines/engines.h"
#include "baton/apps/engines/schema_converter.h"
#include "baton/base/file_util.h"
#include "baton/base/status.h"
#include "baton/base/string_util.h"

namespace baton::engines {
namespace {

// Linux's limit for one argument, less its NUL.
constexpr size_t kMaxArgumentSize = (128 << 10) - 1;

std::string GetClaudeDirectory() { return GetConfigDirectory("CLAUDE_CONFIG_DIR", ".claude"); }

std::string GetSessionPath(const std::string& directory) { return directory + "/session.jsonl"; }

// --restricted ignores every settings file. The user's is given back, for its login, provider and
// deny rules, and --safe-mode keeps its hooks and plugins off. A project's files could name
// commands to run, so only their deny rules are taken.
absl::StatusOr<std::vector<std::string>> ListReadOnlyArguments() {
  std::vector<std::string> arguments = {"--tools",    "Read,Grep,Glob",      "--permission-mode",
                                        "dontAsk",    "--strict-mcp-config", "--restricted",
                                        "--safe-mode"};
  if (const std::string path = GetClaudeDirectory() + "/settings.json"; PathExists(path))
    arguments.insert(arguments.end(), {"--settings", path});
  for (const std::string path : {".claude/settings.json", ".claude/settings.local.json"}) {
    const std::string text = ReadFile(path).value_or("");
    if (IsBlank(StripBom(text))) continue;
    const absl::StatusOr<JsonDoc> settings = JsonDoc::Parse(StripBom(text));
    ABSL_RETURN_IF_ERROR(
        AnnotateStatus("cannot read the deny rules in " + path, settings.status()));
    for (const JsonView rule : settings->root()["permissions"]["deny"].Elements())
      arguments.push_back("--disallowedTools=" + rule.Str());
  }
  return arguments;
}

absl::StatusOr<std::vector<std::string>> BuildCommand(const AgentOptions& options,
                                                      const Request& request,
                                                      const AgentState& state) {
  std::vector<std::string> argv = {options.command.empty() ? "claude" : options.command, "-p",
                                   "--output-format", "stream-json", "--verbose"};
  const auto add = [&](std::initializer_list<std::string> words) { argv.append_range(words); };
  if (state.directory().empty()) add({"--no-session-persistence"});
  // A fork leaves the earlier call's session as it is, for a retry or another continuation.
  if (state.continued())
    add({"--resume", GetSessionPath(state.continued()->directory), "--fork-session"});
  if (options.writable) {
    add({"--permission-mode", "acceptEdits"});
  } else {
    ABSL_ASSIGN_OR_RETURN(const std::vector<std::string> arguments, ListReadOnlyArguments());
    argv.append_range(arguments);
  }
  if (!options.model.empty()) add({"--model", options.model});
  if (request.max_steps) add({"--max-turns", absl::StrCat(*request.max_steps)});
  if (!request.schema.is_null()) {
    add({"--json-schema", ConvertToDraft7(request.schema.Doc().root()).str()});
    if (argv.back().size() > kMaxArgumentSize) {
      return InvalidError("the schema has ", argv.back().size(),
                          " bytes, but claude takes it as an argument, whose limit is ",
                          kMaxArgumentSize, " bytes");
    }
  }
  argv.append_range(options.arguments);
  return argv;
}

// Moves a session from Claude Code's own directory to `directory`. Returns whether it exists.
bool MoveSession(const std::string& session_id, const std::string& directory) {
  if (session_id.empty() || session_id.contains('/') || directory.empty()) return false;
  const std::string projects = GetClaudeDirectory() + "/projects/";
  for (const std::string& project : ListDir(projects)) {
    const std::string path = absl::StrCat(projects, project, "/", session_id, ".jsonl");
    std::error_code error;
    if (!std::filesystem::copy_file(path, GetSessionPath(directory), error)) continue;
    unlink(path.c_str());
    rmdir((projects + project).c_str());
    return true;
  }
  return false;
}

// From `modelUsage`, since `usage` misses the last request after an interruption.
std::optional<Usage> ReadUsage(JsonView event) {
  if (!event["modelUsage"].is_object()) return std::nullopt;
  Usage usage{.cost_usd = event["total_cost_usd"].Double()};
  event["modelUsage"].ForEachMember([&](JsonView, JsonView model) {
    const auto count = [&](std::string_view name) { return model[name].Int().value_or(0); };
    usage.prompt_cache_hit_tokens += count("cacheReadInputTokens");
    usage.prompt_cache_miss_tokens += count("inputTokens") + count("cacheCreationInputTokens");
    usage.completion_tokens += count("outputTokens");
  });
  usage.prompt_tokens = usage.prompt_cache_hit_tokens + usage.prompt_cache_miss_tokens;
  usage.total_tokens = usage.prompt_tokens + usage.completion_tokens;
  return usage;
}

class ClaudeCall {
 public:
  ClaudeCall(const AgentOptions& options, const Request& request, const AgentState& state)
      : options_(options), request_(request), state_(state) {}

  absl::StatusOr<Result> Run(const std::stop_token& stop) {
    ABSL_ASSIGN_OR_RETURN(const std::vector<std::string> argv,
                          BuildCommand(options_, request_, state_));
    ABSL_ASSIGN_OR_RETURN(
        Result exit_result,
        RunAgentProgram(argv, request_, std::bind_front(&ClaudeCall::HandleEvent, this), stop));
    // Claude Code checks its arguments before it prints anything.
    if (!has_printed_event_ && exit_result.reason.contains("--json-schema is not a valid"))
      exit_result.effect = Effect::kNone;
    Result result = result_.value_or(exit_result);
    if (stop.stop_requested() && result.status == Result::Status::kFailed)
      result = Result::Interrupted();
    if (result_) {
      result.usage = usage_;
      result.steps = step_count_;
    }
    const bool has_session = MoveSession(session_id_, state_.directory());
    return state_.Finish(std::move(result), has_session ? session_id_ : "");
  }

 private:
  void HandleEvent(JsonView event) {
    has_printed_event_ = true;
    const JsonView type = event["type"];
    if (event["session_id"].is_string()) session_id_ = event["session_id"].Str();
    if (const JsonView limit = event["rate_limit_info"]; limit.is_object()) {
      limit_resets_at_ = limit["status"].Is("rejected")
                             ? std::optional(limit["resetsAt"].Int().value_or(0))
                             : std::nullopt;
    }
    // A message after a result starts another turn, so that result was not the last.
    if (type.Is("assistant")) result_.reset();
    for (const JsonView block : event["message"]["content"].Elements())
      HandleContentBlock(type.Str(), block);
    if (!type.Is("result")) return;
    for (const JsonView denial : event["permission_denials"].Elements()) {
      const std::string tool = denial["tool_name"].Str();
      if (!std::ranges::contains(denied_tools_, tool)) denied_tools_.push_back(tool);
    }
    // An API error has the subtype "success", and an interruption exits 0.
    result_ = event["is_error"].raw() == "false" ? InterpretSuccess(event) : InterpretError(event);
    usage_ = ReadUsage(event);
    // It counts the turn that the limit kept from starting.
    if (const std::optional<int64_t> turns = event["num_turns"].Int())
      step_count_ = std::min(*turns, request_.max_steps.value_or(*turns));
  }

  void HandleContentBlock(const std::string& role, JsonView block) {
    if (block["type"].Is("text")) state_.AppendTranscript(role, block["text"].Str());
    if (block["type"].Is("tool_use")) {
      has_called_tool_ = true;
      state_.AppendTranscript("tool", absl::StrCat(block["name"].Str(), " ", block["input"].raw()));
    }
    if (block["is_error"].is_true()) state_.AppendTranscript("tool error", block["content"].Str());
  }

  // Claude Code reports several incomplete calls without `is_error`.
  Result InterpretSuccess(JsonView event) const {
    if (event["num_turns"].Int() == 0) {
      return Result::Failed("claude did not send the prompt to the model: " + event["result"].Str(),
                            has_called_tool_ ? Effect::kUnknown : Effect::kNone);
    }
    if (event["stop_reason"].Is("max_tokens") || event["stop_reason"].Is("refusal"))
      return Result::Failed("claude's answer was cut off by " + event["stop_reason"].Str());
    if (request_.schema.is_null())
      return MakeTextResult(event["result"].Str(), denied_tools_,
                            IsExpectedToWrite(options_.writable));
    if (event["structured_output"].absent())
      return Result::Failed("claude gave no structured answer");
    return MakeAnswerResult(JsonText(event["structured_output"]), denied_tools_,
                            IsExpectedToWrite(options_.writable));
  }

  Result InterpretError(JsonView event) const {
    if (event["subtype"].Is("error_max_turns"))
      return {.status = Result::Status::kMaxStepsExhausted};
    const std::string cause = event["result"].String().value_or(absl::StrJoin(
        event["errors"].Strings().value_or(std::vector{event["subtype"].Str()}), "; "));
    const std::optional<int64_t> http_status = event["api_error_status"].Int();
    // More than one turn means that a tool was called.
    const bool has_worked = has_called_tool_ || event["num_turns"].Int() > 1;
    if (http_status == 429 || (limit_resets_at_ && !http_status))
      return MakeUsageLimitResult("claude: " + cause, limit_resets_at_.value_or(0), has_worked);
    if (http_status == 401 || absl::StrContains(cause, "/login")) {
      return Result::Failed("claude is not logged in, or its key was refused: " + cause,
                            has_worked ? Effect::kUnknown : Effect::kNone);
    }
    return Result::Failed("claude: " + cause);
  }

  const AgentOptions& options_;
  const Request& request_;
  const AgentState& state_;
  std::string session_id_;
  bool has_printed_event_ = false;
  bool has_called_tool_ = false;
  std::optional<int64_t> limit_resets_at_;
  std::vector<std::string> denied_tools_;
  // From the latest result event.
  std::optional<Result> result_;
  std::optional<Usage> usage_;
  std::optional<int64_t> step_count_;
};

}  // namespace

Result RunClaude(const AgentOptions& options, const Request& request, const std::stop_token& stop) {
  if (request.max_steps == 0)
    return {.status = Result::Status::kMaxStepsExhausted, .usage = Usage{.cost_usd = 0}};
  return RunAgentCall("claude", options.writable, stop, [&](const AgentState& state) {
    return ClaudeCall(options, request, state).Run(stop);
  });
}

}  // namespace baton::engines

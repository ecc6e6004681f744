// Codex, through `codex exec`.

#include <algorithm>
#include <filesystem>
#include <optional>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "baton/apps/engines/agent_program.h"
#include "baton/apps/engines/engines.h"
#include "baton/base/deadline.h"
#include "baton/base/file_util.h"
#include "baton/base/status.h"
#include "re2/re2.h"

namespace baton::engines {
namespace {

std::string GetCodexDirectory() { return GetConfigDirectory("CODEX_HOME", ".codex"); }

// Listing the servers takes a start of the program, so it is skipped if no file could define one.
bool MayHaveMcpServers() {
  std::vector<std::string> paths = {GetCodexDirectory() + "/config.toml", "/etc/codex/config.toml",
                                    "/etc/codex/managed_config.toml"};
  for (std::string directory = GetAbsolutePath("."); directory != GetDirName(directory);
       directory = GetDirName(directory)) {
    paths.push_back(directory + "/.codex/config.toml");
  }
  return std::ranges::any_of(paths, [](const std::string& path) {
    return ReadFile(path).value_or("").contains("mcp_servers");
  });
}

// Returns the setting that disables every MCP server. Codex has no option for that.
absl::StatusOr<std::string> DisableMcpServers(const std::string& program,
                                              const std::stop_token& stop) {
  std::string output;
  const ProcessResult exit =
      RunProcess({.spawn = {.argv = {program, "--disable", "plugins", "mcp", "list", "--json"},
                            .err = kDevNull},
                  .on_stdout = [&](std::string_view bytes) { output += bytes; }},
                 stop);
  const absl::StatusOr<JsonDoc> servers = JsonDoc::Parse(output);
  if (!exit.ok() || !servers.ok() || !servers->root().is_array()) {
    return RefusalError("cannot disable codex's MCP servers: `", program,
                        " mcp list --json` gave no list: ", exit.ToString());
  }
  // A JSON string is also a TOML key.
  const auto format_server = [](std::string* text, JsonView server) {
    absl::StrAppend(text, server["name"].raw(), "={enabled=false}");
  };
  return absl::StrCat("mcp_servers={",
                      absl::StrJoin(servers->root().Elements(), ",", format_server), "}");
}

// Codex gives no cost, and zeros if the provider gave no usage.
std::optional<Usage> ReadUsage(JsonView usage) {
  const int64_t input = usage["input_tokens"].Int().value_or(0);
  const int64_t output = usage["output_tokens"].Int().value_or(0);
  if (input == 0 && output == 0) return std::nullopt;
  const int64_t cached = usage["cached_input_tokens"].Int().value_or(0);
  return Usage{input, output, input + output, cached, input - cached};
}

// Reads "try again at Jan 9th, 2027 1:06 PM" or "at 1:06 PM", in local time. Returns the end of
// that minute, or 0.
int64_t ParseResetTime(const std::string& message) {
  std::string month, day, year, time;
  if (!RE2::PartialMatch(message, R"(again at (?:(\w+) (\d+)\w\w, (\d+) )?(\d+:\d+ [AP]M))", &month,
                         &day, &year, &time)) {
    return 0;
  }
  const absl::TimeZone zone = absl::LocalTimeZone();
  const std::string date = month.empty() ? absl::FormatTime("%b %d %Y", absl::Now(), zone)
                                         : absl::StrJoin({month, day, year}, " ");
  absl::Time reset;
  if (!absl::ParseTime("%b %d %Y %I:%M %p", absl::StrCat(date, " ", time), zone, &reset, nullptr))
    return 0;
  return absl::ToUnixSeconds(reset + absl::Minutes(1));
}

// A command that the sandbox stops has no event, though it may have had a part of its effect. The
// thread's file records it.
bool HasRecordedToolCall(const std::string& thread_id) {
  std::error_code error;
  for (std::filesystem::recursive_directory_iterator file(GetCodexDirectory() + "/sessions", error),
       end;
       file != end; file.increment(error)) {
    if (file->path().string().ends_with(thread_id + ".jsonl"))
      return RE2::PartialMatch(ReadFile(file->path()).value_or(""), R"("type":"\w+_call")");
  }
  return false;
}

class CodexCall {
 public:
  CodexCall(const AgentOptions& options, const Request& request, const AgentState& state,
            const std::stop_token& stop)
      : options_(options), request_(request), state_(state), scope_(stop) {}

  absl::StatusOr<Result> Run() {
    ABSL_ASSIGN_OR_RETURN(const TempDir directory, TempDir::Make());
    ABSL_ASSIGN_OR_RETURN(const std::vector<std::string> argv,
                          BuildCommand(directory.path() + "/schema.json"));
    ABSL_ASSIGN_OR_RETURN(
        const Result exit_result,
        RunAgentProgram(argv, request_, std::bind_front(&CodexCall::HandleEvent, this),
                        scope_.token()));
    Result result = failure_ ? InterpretFailure(*failure_) : result_.value_or(exit_result);
    result.steps = step_count_;
    return state_.Finish(std::move(result), thread_id_);
  }

 private:
  absl::StatusOr<std::vector<std::string>> BuildCommand(const std::string& schema_path) const {
    std::vector<std::string> argv = {options_.command.empty() ? "codex" : options_.command};
    const auto add = [&](std::initializer_list<std::string> words) { argv.append_range(words); };
    add({"exec", "--json", "--skip-git-repo-check", "-c", "approval_policy=\"never\"", "-s",
         options_.writable ? "workspace-write" : "read-only"});
    if (!options_.writable) {
      if (state_.directory().empty()) add({"--ephemeral"});
      // Each of these runs commands outside the sandbox.
      add({"--ignore-rules", "-c", "notify=[]", "--disable", "hooks", "--disable", "plugins",
           "--disable", "apps", "--disable", "skill_mcp_dependency_install"});
      if (MayHaveMcpServers()) {
        ABSL_ASSIGN_OR_RETURN(const std::string setting,
                              DisableMcpServers(argv[0], scope_.token()));
        add({"-c", setting});
      }
    }
    if (!options_.model.empty()) add({"-m", options_.model});
    if (!request_.schema.is_null()) {
      ABSL_RETURN_IF_ERROR(WriteFile(schema_path, request_.schema.str()));
      add({"--output-schema", schema_path});
    }
    argv.append_range(options_.arguments);
    // A fork leaves the earlier call's thread as it is, for a retry or another continuation.
    if (state_.continued()) add({"fork", state_.continued()->id});
    add({"-"});
    return argv;
  }

  // An event of type "error" is a notice, such as of a retry. Only the end of the turn decides.
  void HandleEvent(JsonView event) {
    if (result_ || failure_) return;
    const JsonView type = event["type"];
    if (type.Is("thread.started")) thread_id_ = event["thread_id"].Str();
    if (type.Is("error")) state_.AppendTranscript("notice", event["message"].Str());
    if (event["item"].exists()) HandleItem(event["item"], type.Is("item.completed"));
    if (type.Is("turn.failed")) failure_ = event["error"]["message"].Str();
    if (!type.Is("turn.completed")) return;
    result_ = InterpretAnswer();
    result_->usage = ReadUsage(event["usage"]);
  }

  // A step is a tool call or the answer. Codex has no limit of its own, so it is stopped when a
  // step past the limit shows.
  void HandleItem(JsonView item, bool is_completed) {
    const JsonView type = item["type"];
    if (type.Is("error") || type.Is("reasoning") || type.Is("todo_list")) return;
    const bool is_message = type.Is("agent_message");
    const bool is_new = is_message ? is_completed : tool_call_ids_.insert(item["id"].Str()).second;
    if (item["status"].Is("declined")) denied_tools_.push_back(type.Str());
    if (!is_new) return;
    // A message that another item follows was commentary, and not the answer.
    const int64_t step_count = std::ssize(tool_call_ids_) + (is_message ? 1 : 0);
    if (step_count > request_.max_steps.value_or(step_count)) {
      result_ = Result{.status = Result::Status::kMaxStepsExhausted};
      scope_.Stop();
      return;
    }
    step_count_ = step_count;
    answer_ = item["text"].Str();
    if (is_message) return state_.AppendTranscript("assistant", answer_);
    state_.AppendTranscript("tool", item["command"].String().value_or(std::string(item.raw())));
  }

  Result InterpretAnswer() const {
    if (request_.schema.is_null())
      return MakeTextResult(answer_, denied_tools_, IsExpectedToWrite(options_.writable));
    const absl::StatusOr<JsonText> answer = JsonText::Parse(answer_);
    return answer.ok()
               ? MakeAnswerResult(*answer, denied_tools_, IsExpectedToWrite(options_.writable))
               : Result::Failed("codex gave no structured answer");
  }

  Result InterpretFailure(const std::string& message) const {
    const bool has_called_tool =
        !tool_call_ids_.empty() ||
        (options_.writable && !thread_id_.empty() && HasRecordedToolCall(thread_id_));
    if (RE2::PartialMatch(message,
                          "(?i)usage limit|quota exceeded|out of credits|429 Too Many|rate limit"))
      return MakeUsageLimitResult("codex: " + message, ParseResetTime(message), has_called_tool);
    if (!message.contains("401 Unauthorized")) return Result::Failed("codex: " + message);
    return Result::Failed("codex is not logged in, or its key was refused: " + message,
                          has_called_tool ? Effect::kUnknown : Effect::kNone);
  }

  const AgentOptions& options_;
  const Request& request_;
  const AgentState& state_;
  StopScope scope_;
  std::string thread_id_;
  std::set<std::string> tool_call_ids_;
  int64_t step_count_ = 0;
  std::vector<std::string> denied_tools_;
  // The last message, unless a tool call has followed it.
  std::string answer_;
  std::optional<Result> result_;
  std::optional<std::string> failure_;
};

}  // namespace

Result RunCodex(const AgentOptions& options, const Request& request, const std::stop_token& stop) {
  return RunAgentCall("codex", options.writable, stop, [&](const AgentState& state) {
    return CodexCall(options, request, state, stop).Run();
  });
}

}  // namespace baton::engines

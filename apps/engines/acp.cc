// Any agent that speaks version 1 of the Agent Client Protocol on its stdin and stdout.

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "baton/apps/engines/agent_program.h"
#include "baton/apps/engines/engines.h"
#include "baton/base/file_util.h"
#include "baton/base/status.h"
#include "baton/base/string_util.h"
#include "baton/base/version.h"

namespace baton::engines {
namespace {

constexpr int kProtocolVersion = 1;
constexpr int kMethodNotFound = -32601;
constexpr int kAuthenticationRequired = -32000;
// How long the agent has to answer `session/cancel`.
constexpr std::chrono::seconds kCancelReplyTimeout(2);
constexpr std::string_view kReadOnlyToolKinds[] = {"read", "search", "think"};

// Also the id of the request that is being waited for.
enum class Phase { kInitializing, kOpeningSession, kPrompting };

class AcpCall {
 public:
  AcpCall(const AgentOptions& options, const Request& request, const AgentState& state,
          const std::stop_token& stop)
      : options_(options), request_(request), state_(state), interruption_(stop) {}

  absl::StatusOr<Result> Run() {
    std::vector<std::string> argv =
        ShellSplit(options_.command).value_or(std::vector<std::string>());
    if (argv.empty()) return InvalidError("the acp engine needs --command");
    argv.append_range(options_.arguments);
    if (!request_.schema.is_null()) return InvalidError("the acp engine cannot honour a `schema`");
    ABSL_RETURN_IF_ERROR(program_.Start(argv, "", /*keep_stdin_open=*/true,
                                        std::bind_front(&AcpCall::HandleMessage, this)));
    SendRequest(
        Phase::kInitializing, "initialize",
        JsonObject()
            .Set("protocolVersion", kProtocolVersion)
            .Set("clientCapabilities", JsonObject().Done())
            .Set("clientInfo", JsonObject().Set("name", "baton").Set("version", kVersion).Done())
            .Done());
    Result result = WaitForResult();
    program_.process().Terminate({.stdin_close_grace_period = std::chrono::milliseconds(500),
                                  .signal_grace_period = std::chrono::seconds(1)});
    // No prompt was sent.
    if (phase_ != Phase::kPrompting) result.effect = Effect::kNone;
    result.usage = usage_;
    result.steps = std::min<int64_t>(CountSteps(), request_.max_steps.value_or(INT64_MAX));
    return state_.Finish(std::move(result), can_continue_ ? session_id_ : "");
  }

 private:
  Result WaitForResult() {
    SupervisedProcess& process = program_.process();
    std::optional<ProcessResult> exit = process.RunUntil(Deadline::Never(), interruption_.token());
    if (result_) return *result_;
    if (exit) return program_.DescribeEarlyExit(*exit);
    if (phase_ == Phase::kPrompting) {
      is_cancelled_ = true;
      Send(JsonObject()
               .Set("method", "session/cancel")
               .Set("params", JsonObject().Set("sessionId", session_id_).Done()));
      process.RunUntil(Deadline::After(kCancelReplyTimeout), finished_.get_token());
    }
    return HasExceededSteps() ? Result{.status = Result::Status::kMaxStepsExhausted}
                              : Result::Interrupted();
  }

  void Send(JsonObject& message) {
    program_.process().pipes().AppendInput(message.Set("jsonrpc", "2.0").Line());
  }

  void SendRequest(Phase phase, std::string_view method, const JsonText& params) {
    phase_ = phase;
    Send(JsonObject()
             .Set("id", std::to_underlying(phase))
             .Set("method", method)
             .Set("params", params));
  }

  void SetResult(Result result) {
    if (!result_) result_ = std::move(result);
    interruption_.Stop();
    finished_.request_stop();
  }

  void HandleMessage(JsonView message) {
    const JsonView method = message["method"];
    if (!method.exists()) {
      if (message["id"].Int() == std::to_underlying(phase_)) HandleResponse(message);
    } else if (message["id"].exists()) {
      HandleRequest(message);
    } else if (method.Is("session/update") && phase_ == Phase::kPrompting && !result_) {
      // Earlier updates replay a loaded conversation.
      HandleUpdate(message["params"]["update"]);
    }
  }

  void HandleResponse(JsonView response) {
    if (const JsonView error = response["error"]; !error.absent())
      return SetResult(InterpretError(error));
    const JsonView result = response["result"];
    switch (phase_) {
      case Phase::kInitializing:
        return OpenSession(result);
      case Phase::kOpeningSession:
        return SendPrompt(result);
      case Phase::kPrompting:
        ReadUsage(result["usage"]);
        return SetResult(InterpretStopReason(result["stopReason"]));
    }
  }

  // An optional extension of the protocol.
  void ReadUsage(JsonView usage) {
    const int64_t input = usage["inputTokens"].Int().value_or(-1);
    const int64_t output = usage["outputTokens"].Int().value_or(-1);
    if (input >= 0 && output >= 0)
      usage_ = Usage{input, output, input + output, 0, input, cost_usd_};
  }

  void OpenSession(JsonView initialization) {
    if (initialization["protocolVersion"].Int() != kProtocolVersion) {
      return SetResult(Result::Failed(absl::StrCat("the agent speaks ACP version ",
                                                   initialization["protocolVersion"].raw(),
                                                   ", expected ", kProtocolVersion)));
    }
    const JsonView capabilities = initialization["agentCapabilities"];
    const bool can_resume = capabilities["sessionCapabilities"]["resume"].is_object();
    can_continue_ = can_resume || capabilities["loadSession"].is_true();
    JsonObject params;
    params.Set("cwd", GetAbsolutePath(".")).Set("mcpServers", std::vector<std::string>());
    if (!state_.continued())
      return SendRequest(Phase::kOpeningSession, "session/new", params.Done());
    session_id_ = state_.continued()->id;
    SendRequest(Phase::kOpeningSession, can_resume ? "session/resume" : "session/load",
                params.Set("sessionId", session_id_).Done());
  }

  void SendPrompt(JsonView session) {
    session_id_ = session["sessionId"].String().value_or(session_id_);
    const std::vector<JsonText> prompt = {
        JsonObject().Set("type", "text").Set("text", GetPrompt(request_)).Done()};
    SendRequest(Phase::kPrompting, "session/prompt",
                JsonObject().Set("sessionId", session_id_).Set("prompt", prompt).Done());
  }

  void HandleUpdate(JsonView update) {
    const JsonView type = update["sessionUpdate"];
    if (type.Is("agent_message_chunk")) answer_ += update["content"]["text"].Str();
    if (type.Is("tool_call") || type.Is("tool_call_update")) NoteToolCall(update);
    if (type.Is("usage_update") && update["cost"]["currency"].Is("USD"))
      cost_usd_ = update["cost"]["amount"].Double();
  }

  // Returns the kind of the tool, which only its first update need give.
  const std::string& NoteToolCall(JsonView call) {
    const auto [entry, is_new] = tool_kinds_.try_emplace(call["toolCallId"].Str(), "other");
    if (call["kind"].is_string()) entry->second = call["kind"].Str();
    if (is_new) {
      // Text before a tool call is commentary, and not the answer.
      state_.AppendTranscript("assistant", std::exchange(answer_, ""));
      state_.AppendTranscript("tool", call["title"].String().value_or(entry->second));
      if (HasExceededSteps()) interruption_.Stop();
    }
    return entry->second;
  }

  // Baton offers no file system or terminal, so the only request that it serves is for permission.
  void HandleRequest(JsonView request) {
    JsonObject response;
    response.Set("id", JsonText(request["id"]));
    if (request["method"].Is("session/request_permission")) {
      return Send(response.Set(
          "result", JsonObject().Set("outcome", DecidePermission(request["params"])).Done()));
    }
    Send(response.Set(
        "error",
        JsonObject().Set("code", kMethodNotFound).Set("message", "Method not found").Done()));
  }

  // It never selects an "always" option, which the agent could save in the user's configuration.
  JsonText DecidePermission(JsonView params) {
    const JsonView call = params["toolCall"];
    const std::string kind = NoteToolCall(call);
    const bool is_allowed = !is_cancelled_ && !HasExceededSteps() &&
                            (options_.writable || std::ranges::contains(kReadOnlyToolKinds, kind));
    const std::vector<JsonView> options = params["options"].Elements();
    const auto option = std::ranges::find_if(options, [&](JsonView candidate) {
      return candidate["kind"].Is(is_allowed ? "allow_once" : "reject_once");
    });
    if (!is_allowed || option == options.end()) {
      denied_tools_.push_back(call["title"].String().value_or(kind));
      state_.AppendTranscript("denied", denied_tools_.back());
    }
    if (option == options.end() || is_cancelled_)
      return JsonObject().Set("outcome", "cancelled").Done();
    return JsonObject()
        .Set("outcome", "selected")
        .Set("optionId", (*option)["optionId"].Str())
        .Done();
  }

  // A step is a tool call or the answer.
  int64_t CountSteps() const { return std::ssize(tool_kinds_) + (answer_.empty() ? 0 : 1); }
  bool HasExceededSteps() const { return request_.max_steps && CountSteps() > *request_.max_steps; }

  Result InterpretStopReason(JsonView reason) const {
    state_.AppendTranscript("assistant", answer_);
    if (reason.Is("max_turn_requests") || HasExceededSteps())
      return {.status = Result::Status::kMaxStepsExhausted};
    if (reason.Is("end_turn"))
      return MakeTextResult(answer_, denied_tools_, IsExpectedToWrite(options_.writable));
    return Result::Failed("the agent stopped early: " +
                          reason.String().value_or("no `stopReason`"));
  }

  Result InterpretError(JsonView error) const {
    const std::string message =
        absl::StrCat(error["message"].Str(), error["data"].absent() ? "" : " ",
                     error["data"].absent() ? "" : error["data"].raw());
    // The protocol has no code for a usage limit, but some agents pass on the HTTP status.
    if (error["code"].Int() == 429)
      return MakeUsageLimitResult("the agent: " + message, 0, !tool_kinds_.empty());
    return Result::Failed(absl::StrCat(error["code"].Int() == kAuthenticationRequired
                                           ? "the agent is not logged in: "
                                           : "the agent: ",
                                       message));
  }

  const AgentOptions& options_;
  const Request& request_;
  const AgentState& state_;
  // Stopped by a stop request, the step limit or a result; `finished_` only by a result.
  StopScope interruption_;
  std::stop_source finished_;
  Phase phase_ = Phase::kInitializing;
  bool can_continue_ = false;
  bool is_cancelled_ = false;
  std::string session_id_;
  // By the id of each tool call.
  std::map<std::string, std::string> tool_kinds_;
  std::vector<std::string> denied_tools_;
  std::string answer_;
  std::optional<double> cost_usd_;
  std::optional<Usage> usage_;
  std::optional<Result> result_;
  AgentProgram program_;
};

}  // namespace

Result RunAcp(const AgentOptions& options, const Request& request, const std::stop_token& stop) {
  return RunAgentCall("acp", options.writable, stop, [&](const AgentState& state) {
    return AcpCall(options, request, state, stop).Run();
  });
}

}  // namespace baton::engines

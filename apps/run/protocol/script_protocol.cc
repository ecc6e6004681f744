#include "baton/apps/run/protocol/script_protocol.h"

#include <algorithm>
#include <initializer_list>

#include "absl/functional/overload.h"
#include "baton/base/status.h"
#include "baton/workflow/workflow.h"

namespace baton::run {
namespace {

enum class Type { kAny, kString, kCount, kBoolean, kStrings };
using enum Type;

struct Member {
  std::string_view name;
  Type type;
};

bool HasType(JsonView value, Type type) {
  switch (type) {
    case kString:
      return value.is_string();
    case kCount:
      return value.Int() >= 0;
    case kBoolean:
      return value.is_true() || value.raw() == "false";
    case kStrings:
      return value.Strings().has_value();
    case kAny:
      break;
  }
  return true;
}

absl::Status CheckMembers(JsonView request, std::initializer_list<Member> members) {
  absl::Status status;
  request.ForEachMember([&](JsonView key, JsonView value) {
    if (key.Is("op")) return;
    const auto* member =
        std::ranges::find_if(members, [&](const Member& known) { return key.Is(known.name); });
    if (member == members.end()) {
      status.Update(InvalidError("`", key.Str(), "` is not a member of this request"));
    } else if (!value.absent() && !HasType(value, member->type)) {
      status.Update(InvalidError("`", key.Str(), "` has the wrong type"));
    }
  });
  return status;
}

FileDeclarations DecodeFiles(JsonView request) {
  return {request["deps"].Strings(),
          request["outs"].Strings().value_or(std::vector<std::string>())};
}

absl::StatusOr<ScriptRequest> DecodeAgent(JsonView json) {
  ABSL_RETURN_IF_ERROR(CheckMembers(json, {{"prompt", kString},
                                           {"hints", kString},
                                           {"input", kAny},
                                           {"kind", kString},
                                           {"label", kString},
                                           {"schema", kAny},
                                           {"max_steps", kCount},
                                           {"retries", kCount},
                                           {"once", kBoolean},
                                           {"worktree", kBoolean},
                                           {"continue", kString},
                                           {"deps", kStrings},
                                           {"outs", kStrings}}));
  const std::optional<std::string> prompt = json["prompt"].String();
  if (prompt.has_value() == json["input"].exists()) return InvalidError("give `prompt` or `input`");
  AgentRequest request{
      .input = prompt ? PromptInput(*prompt, json["hints"].Str()) : JsonText(json["input"]),
      .label = json["label"].Str(),
      .schema = JsonText(json["schema"]),
      .max_steps = json["max_steps"].Int(),
      .once = json["once"].is_true(),
      .worktree = json["worktree"].is_true(),
      .continued_step = json["continue"].Str(),
      .retry = {.retries = json["retries"].Int().value_or(0)},
      .files = DecodeFiles(json)};
  request.kind = json["kind"].String().value_or(request.kind);
  request.has_explicit_label = !request.label.empty();
  if (request.label.empty() && prompt) request.label = GetDefaultLabel(*prompt);
  return request;
}

absl::StatusOr<ScriptRequest> DecodeStep(JsonView json) {
  ABSL_RETURN_IF_ERROR(CheckMembers(json, {{"input", kAny},
                                           {"label", kString},
                                           {"repeatable", kBoolean},
                                           {"deps", kStrings},
                                           {"outs", kStrings}}));
  if (!json["input"].exists())
    return InvalidError("a step needs an `input`, which is its identity");
  return SocketStepRequest{JsonText(json["input"]), json["label"].Str(),
                           json["repeatable"].is_true(), DecodeFiles(json)};
}

DoneRequest DecodeDone(JsonView json) {
  const JsonView status = json["status"];
  if (status.Is("passed")) return {Outcome::Finished(JsonText(json["output"]))};
  const Effect effect = status.Is("failed")        ? Effect::kEnded
                        : status.Is("not_started") ? Effect::kNone
                                                   : Effect::kUnknown;
  return {Outcome::Failed(json["reason"].String().value_or("the step gave no reason"), effect)};
}

}  // namespace

absl::StatusOr<ScriptRequest> DecodeScriptRequest(std::string_view line) {
  ABSL_ASSIGN_OR_RETURN(const JsonDoc doc, JsonDoc::Parse(line, kMaxJsonDepth + 1));
  const JsonView json = doc.root();
  const JsonView op = json["op"];
  if (op.Is("agent")) return DecodeAgent(json);
  if (op.Is("step")) return DecodeStep(json);
  if (op.Is("done")) return DecodeDone(json);
  if (op.Is("log")) return LogRequest{json["message"].Str()};
  if (op.Is("progress"))
    return ProgressRequest{json["done"].Int().value_or(0), json["total"].Int().value_or(0)};
  if (!op.Is("phase")) return InvalidError("`op` must be agent, step, phase, log or progress");
  ABSL_RETURN_IF_ERROR(CheckMembers(json, {{"title", kString}}));
  return PhaseRequest{json["title"].Str()};
}

std::string EncodeScriptReply(const ScriptReply& reply) {
  JsonObject json;
  std::visit(
      absl::Overload{
          [&](const OkReply&) { json.Set("ok", true); },
          [&](const PassedReply& passed) {
            json.Set("ok", true).Set("output", passed.output).Set("replayed", passed.replayed);
          },
          [&](const RunReply& run) {
            json.Set(
                "run",
                JsonObject().Set("id", run.launch.id).Set("ticket", run.launch.launch_id).Done());
          },
          [&](const ErrorReply& failure) {
            json.Set("ok", false).Set("error", failure.error);
            if (failure.fatal) json.Set("fatal", true);
          }},
      reply);
  return json.Line();
}

}  // namespace baton::run

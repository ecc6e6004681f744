#include "baton/mcp/server.h"

#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "baton/base/digest.h"
#include "baton/base/string_util.h"
#include "baton/base/version.h"

namespace baton::mcp {
namespace {

JsonText Empty() { return JsonObject().Done(); }

JsonText Versions() {
  std::vector versions = {kModernVersion};
  versions.append_range(kLegacyVersions);
  return JsonText::Of(versions);
}

std::string Notification(std::string_view method, JsonObject& params) {
  JsonObject message;
  message.Set("jsonrpc", "2.0").Set("method", method).Set("params", params.Done());
  return message.Done().str();
}

bool IsId(JsonView id) { return id.is_string() || id.Int().has_value(); }

std::string RunningKey(std::string_view session, JsonView id) {
  std::string key = absl::StrCat(session, "\n");
  id.AppendCanonical(key);
  return key;
}

Era EraOf(JsonView message, const Headers* http) {
  const JsonView meta = message["params"]["_meta"];
  if (http != nullptr && http->version && !IsLegacy(*http->version)) return Era::kModern;
  if (meta[kVersionKey].exists()) {
    return IsLegacy(meta[kVersionKey].Str()) ? Era::kLegacy : Era::kModern;
  }
  const bool modern = meta[kCapabilitiesKey].exists() || message["method"].Is("server/discover");
  return modern ? Era::kModern : Era::kLegacy;
}

std::optional<std::string> DecodeName(const std::optional<std::string>& header) {
  if (!header) return header;
  std::string_view encoded = *header;
  if (!absl::ConsumePrefix(&encoded, "=?base64?") || !absl::ConsumeSuffix(&encoded, "?=")) {
    return header;
  }
  std::string name;
  return absl::Base64Unescape(encoded, &name) ? std::optional(name) : std::nullopt;
}

// The first rule of the modern revision that a request breaks, in the order that clients expect.
std::optional<Reply> CheckModern(const JsonText& id, JsonView message, const Headers* http) {
  const JsonView meta = message["params"]["_meta"];
  const auto lacks = [&](std::string_view key) {
    return ErrorReply(id, kInvalidParams, absl::StrCat("params._meta lacks ", key));
  };
  const auto differs = [&](std::string_view header) {
    return ErrorReply(id, kHeaderMismatch,
                      absl::StrCat("the ", header, " header is missing or differs from the body"));
  };
  const std::optional<std::string> version = meta[kVersionKey].String();
  const auto refuse_version = [&](const std::string& requested) {
    return ErrorReply(id, kUnsupportedVersion, "unsupported protocol version",
                      JsonObject().Set("supported", Versions()).Set("requested", requested).Done());
  };
  if (!version && http != nullptr && http->version && http->version != kModernVersion &&
      !IsLegacy(*http->version))
    return refuse_version(*http->version);
  if (!version) return lacks(kVersionKey);
  if (http != nullptr && http->version != version) return differs(kVersionHeader);
  if (version != kModernVersion) return refuse_version(*version);
  if (!meta[kCapabilitiesKey].is_object()) return lacks(kCapabilitiesKey);
  if (http == nullptr) return std::nullopt;
  if (http->method != message["method"].Str()) return differs(kMethodHeader);
  if (message["method"].Is("tools/call") &&
      DecodeName(http->name) != message["params"]["name"].String()) {
    return differs(kNameHeader);
  }
  return std::nullopt;
}

}  // namespace

Reply ErrorReply(const JsonText& id, int code, std::string_view message,
                 const std::optional<JsonText>& data) {
  const JsonText error =
      JsonObject().Set("code", code).Set("message", message).Set("data", data).Done();
  return {JsonObject().Set("jsonrpc", "2.0").Set("id", id).Set("error", error).Done().str(),
          code == kInternalError ? 500 : 400};
}

Server::Server(Tools tools)
    : tools_(std::move(tools)),
      info_(JsonObject().Set("name", tools_.name).Set("version", kVersion).Done()) {}

Server::Accepted Server::Accept(std::string_view text, const Headers* http,
                                const std::stop_token& closing) {
  absl::StatusOr<JsonDoc> doc = JsonDoc::Parse(text);
  if (!doc.ok()) return {ErrorReply({}, kParseError, doc.status().message())};
  const JsonView message = doc->root();
  const JsonView params = message["params"];
  const JsonText id = IsId(message["id"]) ? JsonText(message["id"]) : JsonText();
  const std::optional<std::string> method = message["method"].String();
  // This server sends no requests, so a response answers nothing; an error to it could loop.
  if (!method && (message["result"].exists() || message["error"].exists())) return {{"", 202}};
  if (!message["jsonrpc"].Is("2.0") || !method || (message["id"].exists() && id.is_null())) {
    return {
        ErrorReply(id, kInvalidRequest,
                   "expected one JSON-RPC 2.0 message, with a method and a string or integer id")};
  }
  const Era era = EraOf(message, http);
  const std::string_view session =
      http != nullptr && era == Era::kLegacy ? std::string_view(http->session) : "";
  if (id.is_null()) {
    if (method == "notifications/cancelled") Cancel(session, params["requestId"]);
    return {{"", 202}};
  }
  if (era == Era::kModern) {
    if (std::optional<Reply> refusal = CheckModern(id, message, http)) return {*std::move(refusal)};
  }
  if (method == "tools/call" || (method == "subscriptions/listen" && era == Era::kModern)) {
    return {.request = std::make_unique<Request>(*this, *std::move(doc), era, session, closing)};
  }
  return {Answer(id, *method, params, era)};
}

Reply Server::Answer(const JsonText& id, std::string_view method, JsonView params, Era era) const {
  const bool modern = era == Era::kModern;
  JsonObject result;
  if (method == (modern ? "server/discover" : "initialize")) {
    result.Set("capabilities", JsonObject().Set("tools", Empty()).Done());
    result.SetUnlessEmpty("instructions", tools_.instructions);
    if (!modern) {
      const std::string asked = params["protocolVersion"].Str();
      result.Set("protocolVersion", IsLegacy(asked) ? std::string_view(asked) : kLegacyVersions[0]);
      Reply reply = Result(id, result.Set("serverInfo", info_), era);
      reply.session = GenerateRandomHex(16);
      return reply;
    }
    result.Set("supportedVersions", Versions());
  } else if (method == "tools/list") {
    if (!params["cursor"].absent()) return ErrorReply(id, kInvalidParams, "unknown cursor");
    result.Set("tools", tools_.list(era));
  } else if (modern || method != "ping") {
    Reply reply =
        ErrorReply(id, kMethodNotFound, absl::StrCat("no method ", TakeFirstChars(method, 64)));
    // To a legacy client, 404 says that its session has ended.
    reply.http_status = modern ? 404 : 200;
    return reply;
  }
  if (modern) result.Set("ttlMs", 0).Set("cacheScope", "private");
  return Result(id, std::move(result), era);
}

Reply Server::Result(const JsonText& id, JsonObject result, Era era, JsonObject meta) const {
  if (era == Era::kModern) {
    result.Set("resultType", "complete").Set("_meta", meta.Set(kServerKey, info_).Done());
  }
  return {
      JsonObject().Set("jsonrpc", "2.0").Set("id", id).Set("result", result.Done()).Done().str()};
}

void Server::Cancel(std::string_view session, JsonView id) {
  const std::string key = RunningKey(session, id);
  const MutexLock lock(mutex_);
  // Clients without a session may use the same id, and then nothing says whose is meant.
  if (running_.count(key) != 1) return;
  Request& request = *running_.find(key)->second;
  request.cancelled_.request_stop();
  request.Abandon();
}

Server::Request::Request(Server& server, JsonDoc message, Era era, std::string_view session,
                         const std::stop_token& closing)
    : server_(server),
      message_(std::move(message)),
      id_(message_.root()["id"]),
      era_(era),
      stop_(closing) {
  const MutexLock lock(server_.mutex_);
  entry_ = server_.running_.emplace(RunningKey(session, message_.root()["id"]), this);
}

Server::Request::~Request() {
  const MutexLock lock(server_.mutex_);
  server_.running_.erase(entry_);
}

Reply Server::Request::Run(const std::function<void(std::string)>& notify) {
  const JsonView message = message_.root();
  if (message["method"].Is("tools/call")) return CallTool(message["params"], notify);
  // A subscription. The tools never change, so it is granted nothing, and only stays open.
  JsonObject meta;
  meta.Set(kSubscriptionKey, id_);
  notify(Notification(
      "notifications/subscriptions/acknowledged",
      JsonObject().Set("notifications", Empty()).Set("_meta", JsonObject(meta).Done())));
  Wait({}, Deadline::Never(), stop_.token());
  return cancelled_.stop_requested() ? Reply() : server_.Result(id_, {}, era_, meta);
}

Reply Server::Request::CallTool(JsonView params, const std::function<void(std::string)>& notify) {
  ToolCall call{.name = params["name"].Str(),
                .arguments = params["arguments"],
                .era = era_,
                .client = params["_meta"][kClientKey]["name"].Str(),
                .stop = stop_.token(),
                .cancelled = cancelled_.get_token()};
  if (call.name.empty() || !(call.arguments.absent() || call.arguments.is_object())) {
    return ErrorReply(id_, kInvalidParams, "tools/call takes a name, and an object as arguments");
  }
  if (const JsonView token = params["_meta"]["progressToken"]; IsId(token)) {
    call.progress = [&, token, count = 0](std::string_view text) mutable {
      if (call.stop.stop_requested()) return;
      JsonObject progress;
      progress.Set("progressToken", JsonText(token)).Set("progress", ++count).Set("message", text);
      notify(Notification("notifications/progress", progress));
    };
  }
  const absl::StatusOr<CallResult> called = server_.tools_.call(call);
  if (absl::IsCancelled(called.status())) return {};
  if (!called.ok()) {
    const bool invalid = absl::IsInvalidArgument(called.status());
    return ErrorReply(id_, invalid ? kInvalidParams : kInternalError, called.status().message());
  }
  JsonObject result;
  result.Set("content",
             std::vector{JsonObject().Set("type", "text").Set("text", called->text).Done()});
  if (!called->structured.is_null()) result.Set("structuredContent", called->structured);
  result.Set("isError", called->is_error);
  return server_.Result(id_, std::move(result), era_);
}

}  // namespace baton::mcp

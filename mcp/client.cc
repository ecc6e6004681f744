#include "baton/mcp/client.h"

#include <utility>

#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"
#include "baton/base/digest.h"
#include "baton/base/json.h"
#include "baton/base/status.h"
#include "baton/base/string_util.h"
#include "baton/base/version.h"

namespace baton::mcp {

constexpr std::string_view kInvalidParamsPayload = "baton/mcp/invalid_params";

absl::StatusOr<Json> Exchange::Result() const {
  const JsonDoc sent = JsonDoc::Parse(request).value_or(JsonDoc());
  const JsonDoc received = JsonDoc::Parse(response).value_or(JsonDoc());
  const JsonView reply = received.root();
  const JsonView error = reply["error"];
  if (http_status == 401 || http_status == 403) {
    return absl::UnauthenticatedError(absl::StrCat("the server refused access (HTTP ", http_status,
                                                   "): check the token and the URL"));
  }
  if (const std::optional<int64_t> code = error["code"].Int()) {
    const bool refused = code == kParseError || code == kInvalidRequest ||
                         code == kMethodNotFound || code == kInvalidParams ||
                         code == kHeaderMismatch || code == kUnsupportedVersion;
    absl::Status status(refused ? absl::StatusCode::kInvalidArgument : absl::StatusCode::kInternal,
                        absl::StrCat("the server answered with error ", *code, ": ",
                                     TakeFirstChars(error["message"].Str(), 1000)));
    if (code == kInvalidParams) status.SetPayload(kInvalidParamsPayload, absl::Cord());
    return status;
  }
  if (!reply["result"].exists() || !error.absent() || http_status >= 300 ||
      ToJson(reply["id"]) != ToJson(sent.root()["id"])) {
    return absl::UnknownError(
        absl::StrCat("the server sent no result for the request",
                     http_status == 0 ? "" : absl::StrCat(" (HTTP ", http_status, ")")));
  }
  return absl::StatusOr<Json>(std::in_place, ToJson(reply["result"]));
}

bool NeverRan(const absl::Status& status) {
  return absl::IsUnavailable(status) || absl::IsUnauthenticated(status) ||
         (absl::IsInvalidArgument(status) && !status.GetPayload(kInvalidParamsPayload));
}

absl::StatusOr<Exchange> Client::Request(std::string_view method, const Json& params,
                                         const SendOptions& options) {
  Json all = params.is_null() ? Json::object() : params;
  if (!all.is_object()) return InvalidError("the params of a request must be an object");
  if (!IsLegacy(options.version) && (all["_meta"].is_null() || all["_meta"].is_object())) {
    all["_meta"].emplace(kVersionKey, options.version);
    all["_meta"].emplace(kCapabilitiesKey, Json::object());
    all["_meta"].emplace(kClientKey, Json{{"name", "baton"}, {"version", kVersion}});
  }
  JsonObject message;
  // Random, since over HTTP the id alone says which of all clients' requests to cancel.
  message.Set("jsonrpc", "2.0")
      .Set("id", GenerateRandomHex(8))
      .Set("method", method)
      .Set("params", all);
  std::string text = message.Done().str();
  // A server could not say which request it refused.
  if (text.size() > kMaxMessageBytes) return InvalidError(kTooLarge);
  return Send(std::move(text), options);
}

absl::StatusOr<Json> Client::CallTool(std::string_view name, const Json& arguments,
                                      const SendOptions& options) {
  ABSL_ASSIGN_OR_RETURN(const Exchange exchange,
                        Request("tools/call", {{"name", name}, {"arguments", arguments}}, options));
  return exchange.Result();
}

std::string Client::Cancellation(JsonView request) {
  JsonObject message;
  message.Set("jsonrpc", "2.0").Set("method", "notifications/cancelled");
  message.Set("params", JsonObject().Set("requestId", JsonText(request["id"])).Done());
  return message.Done().str();
}

bool Client::IsResponse(JsonView message) {
  return !message["method"].exists() && (message["result"].exists() || message["error"].exists());
}

absl::Status Client::GaveUp(WaitResult wait_result) {
  return wait_result == WaitResult::kStopped
             ? absl::CancelledError("cancelled")
             : absl::DeadlineExceededError("the server did not answer in time");
}

}  // namespace baton::mcp

#include "baton/contract/wire.h"

#include <fcntl.h>

#include <algorithm>
#include <array>

#include "absl/strings/str_join.h"
#include "baton/base/file_descriptor.h"
#include "baton/base/file_util.h"
#include "baton/base/status.h"
#include "baton/base/string_util.h"

namespace baton {
namespace {

using enum Result::Status;

// In the order of each enum.
constexpr std::array<std::string_view, 7> kStatusNames = {
    "completed",   "no_report", "max_steps_exhausted", "context_yield", "aborted",
    "interrupted", "failed"};
constexpr std::array<std::string_view, 3> kEffectNames = {"unknown", "none", "ended"};

struct Counter {
  std::string_view name;
  int64_t Usage::* field;
  int64_t least;
};
constexpr Counter kCounters[] = {
    {"prompt_tokens", &Usage::prompt_tokens, 0},
    {"completion_tokens", &Usage::completion_tokens, 0},
    {"total_tokens", &Usage::total_tokens, INT64_MIN},
    {"prompt_cache_hit_tokens", &Usage::prompt_cache_hit_tokens, INT64_MIN},
    {"prompt_cache_miss_tokens", &Usage::prompt_cache_miss_tokens, INT64_MIN}};

bool NeedsReason(Result::Status status) { return status >= kContextYield; }

template <typename Enum, size_t kSize>
std::optional<Enum> FromName(const std::array<std::string_view, kSize>& names, JsonView name) {
  const auto found = std::ranges::find_if(names, [&](std::string_view n) { return name.Is(n); });
  if (found == names.end()) return std::nullopt;
  return static_cast<Enum>(found - names.begin());
}

absl::StatusOr<std::optional<int64_t>> OptionalCount(JsonView object, std::string_view name) {
  const JsonView field = object[name];
  if (field.absent()) return std::nullopt;
  if (field.Int().value_or(-1) < 0)
    return InvalidError("`", name, "` is not a whole number, 0 or more");
  return field.Int();
}

absl::StatusOr<Usage> DecodeUsage(JsonView json) {
  Usage usage;
  for (const Counter& counter : kCounters) {
    const std::optional<int64_t> count = json[counter.name].Int();
    if (!count) return InvalidError("`usage.", counter.name, "` is not a whole number");
    if (*count < counter.least) return InvalidError("`usage.", counter.name, "` is negative");
    usage.*counter.field = *count;
  }
  usage.cost_usd = json["cost_usd"].Double();
  if (!json["cost_usd"].absent() && usage.cost_usd.value_or(-1) < 0) {
    return InvalidError("`usage.cost_usd` is not a finite number, 0 or more");
  }
  return usage;
}

}  // namespace

std::string EncodeRequest(const Request& request) {
  JsonObject json;
  json.Set("version", 1).Set("request_id", request.id).Set("kind", request.kind);
  json.Set("input", request.input);
  if (request.max_steps)
    json.Set("limits", JsonObject().Set("max_steps", request.max_steps).Done());
  if (!request.schema.is_null()) json.Set("schema", request.schema);
  return json.Line();
}

absl::StatusOr<Request> DecodeRequest(JsonView document) {
  if (document["version"].Int() != 1) return InvalidError("the request's `version` is not 1");
  if (!document["kind"].is_string()) return InvalidError("the request has no `kind`");
  if (!document["input"].exists()) return InvalidError("the request has no `input`");
  Request request{.id = document["request_id"].Str(),
                  .kind = document["kind"].Str(),
                  .input = JsonText(document["input"]),
                  .schema = JsonText(document["schema"])};
  ABSL_ASSIGN_OR_RETURN(request.max_steps, OptionalCount(document["limits"], "max_steps"));
  return request;
}

std::string_view Name(Result::Status status) { return kStatusNames[static_cast<size_t>(status)]; }

std::string EncodeResult(std::string_view request_id, const Result& result) {
  JsonObject json;
  json.Set("version", 1).Set("request_id", request_id).Set("status", Name(result.status));
  if (result.status == kCompleted) json.Set("output", result.output);
  if (NeedsReason(result.status)) json.Set("reason", result.reason);
  json.Set("steps", result.steps);
  if (result.usage) {
    JsonObject usage;
    for (const Counter& counter : kCounters) usage.Set(counter.name, *result.usage.*counter.field);
    json.Set("usage", usage.Set("cost_usd", result.usage->cost_usd).Done());
  }
  if (result.status == kFailed) {
    JsonObject extension;
    extension.Set("effect", kEffectNames[static_cast<size_t>(result.effect)]);
    if (result.usage_limit) {
      extension.Set("usage_limit",
                    JsonObject().Set("resets_at", result.usage_limit->resets_at).Done());
    }
    json.Set("baton", extension.Done());
  }
  return json.Line();
}

absl::StatusOr<Result> DecodeResult(std::string_view request_id, std::string_view text) {
  // The limit is on the output, which lies one level down.
  ABSL_ASSIGN_OR_RETURN(const JsonDoc doc, JsonDoc::Parse(StripBom(text), kMaxJsonDepth + 1));
  const JsonView json = doc.root();
  if (json["version"].Int() != 1) return InvalidError("`version` is not 1");
  if (json["request_id"].String() != request_id)
    return InvalidError("`request_id` is not ", request_id);
  const auto status = FromName<Result::Status>(kStatusNames, json["status"]);
  if (!status) {
    return InvalidError("invalid `status` ", TakeFirstChars(json["status"].raw(), 40),
                        ": expected one of ", absl::StrJoin(kStatusNames, ", "));
  }

  Result result{.status = *status};
  if (*status == kCompleted) {
    if (!json["output"].exists()) return InvalidError("`completed` has no `output`");
    result.output = JsonText(json["output"]);
  } else if (NeedsReason(*status)) {
    if (!json["reason"].is_string()) return InvalidError("`", Name(*status), "` has no `reason`");
    result.reason = json["reason"].Str();
  }
  if (*status == kFailed) {
    result.effect = FromName<Effect>(kEffectNames, json["baton"]["effect"]).value_or(result.effect);
    if (const JsonView limit = json["baton"]["usage_limit"]; limit.is_object())
      result.usage_limit = UsageLimit{limit["resets_at"].Int().value_or(0)};
  }
  ABSL_ASSIGN_OR_RETURN(result.steps, OptionalCount(json, "steps"));
  if (!json["usage"].absent()) {
    ABSL_ASSIGN_OR_RETURN(result.usage, DecodeUsage(json["usage"]));
  }
  return result;
}

absl::StatusOr<Result> ReadResult(std::string_view request_id, const std::string& path) {
  // Non-blocking, or an engine that left a named pipe there would hang us.
  ABSL_ASSIGN_OR_RETURN(const Fd file, Open(path, O_RDONLY | O_NONBLOCK));
  ABSL_ASSIGN_OR_RETURN(const std::string text, ReadAll(file.get(), kMaxResultBytes));
  return DecodeResult(request_id, text);
}

Outcome ToOutcome(std::string_view request_id, Result result) {
  Attempt attempt{.id = std::string(request_id), .steps = result.steps.value_or(0)};
  if (result.usage) {
    attempt.prompt_tokens = result.usage->prompt_tokens;
    attempt.completion_tokens = result.usage->completion_tokens;
    attempt.cost_usd = result.usage->cost_usd;
  } else {
    attempt.unaccounted = "the result gave no usage";
  }
  Outcome outcome{.attempt = std::move(attempt), .effect = result.effect};
  switch (result.status) {
    case kCompleted:
      outcome.kind = Outcome::Kind::kFinished;
      outcome.report = std::move(result.output);
      break;
    case kNoReport:
      outcome.kind = Outcome::Kind::kNoReport;
      break;
    case kMaxStepsExhausted:
      outcome.kind = Outcome::Kind::kMaxSteps;
      break;
    case kContextYield:
      outcome.kind = Outcome::Kind::kContextYield;
      break;
    case kAborted:
    case kInterrupted:
      outcome.reason = absl::StrCat(Name(result.status), ": ", result.reason);
      break;
    case kFailed:
      outcome.reason = std::move(result.reason);
      outcome.usage_limit = result.usage_limit;
      break;
  }
  return outcome;
}

}  // namespace baton

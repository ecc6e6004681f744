#include "baton/journal/record_codec.h"

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "baton/base/json_text.h"
#include "baton/base/status.h"
#include "baton/journal/record.h"

namespace baton {
namespace {

using enum Outcome::Kind;

// In the order of Outcome::Kind.
constexpr std::array<std::string_view, 7> kKindNames = {
    "Finished", "NoReport", "MaxSteps", "ContextYield", "TimedOut", "Skipped", "Failed"};

JsonText EncodeTagged(std::string_view tag, JsonText payload) {
  std::vector<JsonText> pair = {JsonText::Of(tag)};
  pair.push_back(std::move(payload));
  return JsonText::Of(pair);
}

JsonText Encode(const Call& call) {
  JsonObject json;
  json.Set("kind", call.kind).Set("input", call.input).Set("label", call.label);
  json.Set("scope", call.scope).Set("max_steps", call.max_steps);
  if (!call.schema.is_null()) json.Set("schema", call.schema);
  return json.Done();
}

JsonText Encode(const Attempt& attempt) {
  return JsonObject()
      .Set("attempt_id", attempt.id)
      .Set("steps_used", attempt.steps)
      .Set("prompt_tokens", attempt.prompt_tokens)
      .Set("completion_tokens", attempt.completion_tokens)
      .Set("cost_usd", attempt.cost_usd)
      .SetUnlessEmpty("unaccounted", attempt.unaccounted)
      .Done();
}

JsonText Encode(const Outcome& outcome) {
  JsonObject json;
  if (outcome.finished()) {
    // Other readers require an attempt here.
    json.Set("value", outcome.report).Set("attempt", Encode(outcome.attempt.value_or(Attempt())));
    return EncodeTagged("Finished", json.Done());
  }
  const std::string_view name = kKindNames[static_cast<size_t>(outcome.kind)];
  json.Set("failure", outcome.kind == kFailed ? EncodeTagged(name, JsonText::Of(outcome.reason))
                                              : JsonText::Of(name));
  if (outcome.attempt) json.Set("attempt", Encode(*outcome.attempt));
  return EncodeTagged("DidNotFinish", json.Done());
}

std::string FinishLine(JsonObject& line, const JsonText& annotation) {
  if (!annotation.is_null()) line.Set("baton_note", annotation);
  return line.Line();
}

std::string FinishLine(JsonObject& line, const LaunchEndRecord& end) {
  line.SetUnlessEmpty(end.in_doubt ? "baton_doubt" : "baton_end", end.launch_id);
  if (end.usage) line.Set("baton_usage", Encode(*end.usage));
  return FinishLine(line, end.annotation);
}

// Finds several members in one pass. `fields` alternates names and where to put their values.
template <typename... Fields>
void FindMembers(JsonView object, Fields&&... fields) {
  const auto assign = [](auto& self, JsonView key, JsonView value, std::string_view name,
                         JsonView& field, auto&&... more) -> void {
    if (key.Is(name)) {
      field = value;
    } else if constexpr (sizeof...(more) > 0) {
      self(self, key, value, more...);
    }
  };
  object.ForEachMember(
      [&](JsonView key, JsonView value) { assign(assign, key, value, fields...); });
}

bool IsStringOrAbsent(JsonView value) { return value.absent() || value.is_string(); }
bool IsWholeOrAbsent(JsonView value) { return value.absent() || value.Int(); }

// A launch id is a directory name, so it may not contain a path.
bool IsLaunchId(JsonView value) {
  const std::string launch_id = value.Str();
  return !launch_id.empty() && std::ranges::all_of(launch_id, absl::ascii_isalnum);
}

bool ReadCall(JsonView json, CallView& call) {
  FindMembers(json, "kind", call.kind, "input", call.input, "label", call.label, "scope",
              call.scope, "max_steps", call.max_steps, "schema", call.schema);
  return call.kind.is_string() && call.input.exists() && IsStringOrAbsent(call.label) &&
         IsStringOrAbsent(call.scope) && IsWholeOrAbsent(call.max_steps);
}

bool ReadFailure(JsonView failure, Record& record) {
  const JsonView name = failure.is_array() ? failure.at(0) : failure;
  for (size_t i = 1; i < kKindNames.size(); ++i) {
    if (!name.Is(kKindNames[i])) continue;
    record.kind = static_cast<Outcome::Kind>(i);
    record.payload = failure.at(1);
    return record.kind != kFailed || record.payload.is_string();
  }
  return false;
}

bool ReadAttempt(JsonView attempt, Record& record) {
  if (attempt.absent()) return true;
  FindMembers(attempt, "attempt_id", record.attempt_id, "steps_used", record.steps, "prompt_tokens",
              record.prompt_tokens, "completion_tokens", record.completion_tokens, "cost_usd",
              record.cost_usd, "unaccounted", record.unaccounted);
  return record.attempt_id.is_string() && record.steps.Int() && record.prompt_tokens.Int() &&
         record.completion_tokens.Int() && IsStringOrAbsent(record.unaccounted) &&
         (record.cost_usd.absent() || record.cost_usd.is_number());
}

bool ReadOutcome(JsonView json, Record& record) {
  JsonView failure;
  JsonView attempt;
  FindMembers(json.at(1), "value", record.payload, "attempt", attempt, "failure", failure);
  if (json.at(0).Is("Finished") && record.payload.exists()) {
    record.kind = kFinished;
  } else if (!json.at(0).Is("DidNotFinish") || !ReadFailure(failure, record)) {
    return false;
  }
  return ReadAttempt(attempt, record);
}

Call ToCall(const CallView& call) {
  return {call.kind.Str(),      JsonText(call.input),  call.label.Str(),
          call.max_steps.Int(), JsonText(call.schema), call.scope.Str()};
}

}  // namespace

namespace journal_internal {

std::string EncodeEntry(const Entry& entry, const LaunchEndRecord& end) {
  const JsonText body = JsonObject()
                            .Set("call", Encode(entry.call))
                            .Set("outcome", Encode(entry.outcome))
                            .SetUnlessEmpty("phase", entry.phase)
                            .Set("started_at", entry.started_at)
                            .Set("finished_at", entry.finished_at)
                            .Done();
  return FinishLine(JsonObject().Set("v", 1).Set("e", body), end);
}

std::string EncodeIntent(const Intent& intent) {
  JsonObject json;
  json.Set("v", 1).Set("baton_begin", intent.launch.launch_id).Set("child", intent.launch.id);
  if (intent.once) json.Set("once", true);
  if (intent.is_metered) json.Set("metered", true);
  json.Set("call", Encode(intent.call)).SetUnlessEmpty("phase", intent.phase);
  return FinishLine(json.Set("started_at", intent.launch.started_at), intent.annotation);
}

std::string EncodeLaunchEnd(const LaunchEndRecord& end) {
  return FinishLine(JsonObject().Set("v", 1), end);
}

std::string EncodeSuspension(std::string_view launch_id, const JsonText& resume_token) {
  return JsonObject()
      .Set("v", 1)
      .Set("baton_suspend", launch_id)
      .Set("resume_token", resume_token)
      .Line();
}

std::string EncodeAnnotation(const JsonText& annotation) {
  return FinishLine(JsonObject().Set("v", 1), annotation);
}

}  // namespace journal_internal

void CallView::AppendIdentity(std::string& output) const {
  for (const JsonView part : {kind, input, max_steps, schema}) part.AppendCanonical(output);
  if (!scope.absent() && !scope.Is("")) scope.AppendCanonical(output);
}

std::string GetCallIdentity(const Call& call) {
  // Through its text, so that the result equals that of the recorded call.
  const JsonDoc doc = Encode(call).Doc();
  CallView view;
  ReadCall(doc.root(), view);
  std::string identity;
  view.AppendIdentity(identity);
  return identity;
}

absl::StatusOr<Record> Record::Parse(JsonView line) {
  Record record{.line = line};
  JsonView version;
  JsonView usage;
  FindMembers(line, "v", version, "e", record.entry, "baton_begin", record.begun_launch,
              "baton_end", record.closed_launch, "baton_note", record.annotation, "baton_doubt",
              record.in_doubt_launch, "baton_suspend", record.suspended_launch, "resume_token",
              record.resume_token, "baton_usage", usage);
  if (!version.exists()) return InvalidError("not a journal line");
  if (version.Int() != 1) return InvalidError("a line of version ", version.raw(), ", and not 1");
  if (!record.is_entry() && !ReadAttempt(usage, record))
    return InvalidError("a malformed `baton_usage`");
  if (!record.is_entry() && !record.is_intent()) return record;

  JsonView call;
  JsonView outcome;
  FindMembers(record.is_entry() ? record.entry : line, "call", call, "outcome", outcome, "phase",
              record.phase, "started_at", record.started_at, "finished_at", record.finished_at);
  if (!ReadCall(call, record.call)) return InvalidError("a malformed `call`");
  if (record.is_entry() && !ReadOutcome(outcome, record))
    return InvalidError("a malformed `outcome`");
  if (record.is_intent() && !IsLaunchId(record.begun_launch))
    return InvalidError("a malformed `baton_begin`");
  if (!IsStringOrAbsent(record.phase)) return InvalidError("a malformed `phase`");
  if (!IsWholeOrAbsent(record.started_at) || !IsWholeOrAbsent(record.finished_at)) {
    return InvalidError("a malformed time");
  }
  return record;
}

std::optional<Attempt> Record::GetUsage() const {
  if (!attempt_id.exists()) return std::nullopt;
  return Attempt{.steps = steps.Int().value_or(0),
                 .prompt_tokens = prompt_tokens.Int().value_or(0),
                 .completion_tokens = completion_tokens.Int().value_or(0),
                 .cost_usd = cost_usd.Double(),
                 .unaccounted = unaccounted.absent() ? "" : "yes"};
}

Entry Record::ToEntry() const {
  Outcome outcome{.kind = kind, .attempt = GetUsage()};
  if (kind == kFinished) outcome.report = JsonText(payload);
  if (kind == kFailed) outcome.reason = payload.Str();
  if (outcome.attempt) {
    outcome.attempt->id = attempt_id.Str();
    outcome.attempt->unaccounted = unaccounted.Str();
  }
  return {ToCall(call), std::move(outcome), phase.Str(), started_at.Int(), finished_at.Int()};
}

Intent Record::ToIntent() const {
  return {.call = ToCall(call),
          .launch = {.id = line["child"].Str(),
                     .launch_id = begun_launch.Str(),
                     .started_at = started_at.Int().value_or(0)},
          .phase = phase.Str(),
          .once = line["once"].is_true(),
          .annotation = JsonText(annotation),
          .is_metered = line["metered"].is_true()};
}

}  // namespace baton

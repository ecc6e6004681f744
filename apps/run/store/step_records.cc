#include "baton/apps/run/store/step_records.h"

#include <algorithm>
#include <array>

#include "absl/functional/overload.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "baton/base/digest.h"

namespace baton::run {
namespace {

struct DefinitionField {
  std::string_view json_name;
  std::string StepDefinition::* member;
  // Empty if it is not part of the lookup key.
  std::string_view description;
};
constexpr DefinitionField kDefinitionFields[] = {
    {"key", &StepDefinition::key, "--key"},
    {"argv", &StepDefinition::arguments, "arguments"},
    {"cwd", &StepDefinition::directory, "working directory"},
    {"stdin", &StepDefinition::stdin_content, "stdin"},
    {"target", &StepDefinition::target, "target"},
    {"env", &StepDefinition::environment, ""},
    {"item", &StepDefinition::item, ""},
    {"pattern", &StepDefinition::batch_pattern, ""}};

// In the order of the enums.
constexpr std::array<std::string_view, 3> kRoleNames = {"dep", "out", "item"};
constexpr std::array<std::string_view, 5> kDecisionNames = {"none", "keep_unchanged", "keep",
                                                            "redo", "approve"};

// Returns the first value for an unknown name.
template <typename Enum, size_t kCount>
Enum DecodeEnum(JsonView json, const std::array<std::string_view, kCount>& names) {
  const auto found =
      std::ranges::find_if(names, [&](std::string_view name) { return json.Is(name); });
  return static_cast<Enum>(found == names.end() ? 0 : found - names.begin());
}

template <typename Range, typename Encode>
std::vector<JsonText> EncodeEach(const Range& range, Encode encode) {
  std::vector<JsonText> elements;
  elements.reserve(range.size());
  for (const auto& element : range) elements.push_back(JsonText::Of(encode(element)));
  return elements;
}

JsonText EncodePosition(const Position& position) {
  return JsonText::Of(EncodeEach(position, std::identity()));
}

Position DecodePosition(JsonView json) {
  Position position;
  for (const JsonView element : json.Elements()) position.push_back(element.Int().value_or(0));
  return position;
}

// A path is any bytes, so those that are not UTF-8 are written as C escapes.
std::string EncodePath(const std::string& path) {
  return ToUtf8(path) == path ? absl::Utf8SafeCEscape(path) : absl::CEscape(path);
}

std::string DecodePath(JsonView json) {
  std::string path;
  absl::CUnescape(json.Str(), &path);
  return path;
}

std::vector<std::string> DecodeStrings(JsonView json) {
  return json.Strings().value_or(std::vector<std::string>());
}

int DecodeAttempt(JsonView json) { return static_cast<int>(json["attempt"].Int().value_or(0)); }

JsonObject& SetFields(JsonObject& json, const StepDefinition& definition) {
  for (const DefinitionField& field : kDefinitionFields)
    json.SetUnlessEmpty(field.json_name, definition.*field.member);
  return json;
}

}  // namespace

StepDefinition StepDefinition::FromCall(const CallView& call) {
  StepDefinition definition;
  if (call.kind.Is(kCommandKind)) {
    definition = FromJson(call.input);
  } else {
    std::string identity;
    CallView{
        .kind = call.kind, .input = call.input, .max_steps = call.max_steps, .schema = call.schema}
        .AppendIdentity(identity);
    definition.arguments = ComputeFingerprint(identity);
  }
  definition.kind = call.kind.Str();
  definition.scope = call.scope.Str();
  return definition;
}

StepDefinition StepDefinition::FromJson(JsonView json) {
  StepDefinition definition{.kind = json["kind"].Str(), .scope = json["scope"].Str()};
  for (const DefinitionField& field : kDefinitionFields)
    definition.*field.member = json[field.json_name].Str();
  return definition;
}

JsonText StepDefinition::ToCommandInput() const {
  JsonObject json;
  return SetFields(json, *this).Done();
}

JsonText StepDefinition::ToJson() const {
  return SetFields(JsonObject().Set("kind", kind).Set("scope", scope), *this).Done();
}

std::string StepDefinition::GetLookupKey() const {
  return absl::StrCat(key, "-", arguments, "-", directory, "-", stdin_content, "-", target);
}

std::vector<std::string> StepDefinition::ListDifferences(const StepDefinition& other) const {
  // The other fields are empty under a key, so they cannot be compared.
  if (key != other.key) return {"--key"};
  std::vector<std::string> differences;
  for (const DefinitionField& field : kDefinitionFields) {
    if (field.description.empty() || this->*field.member == other.*field.member) continue;
    differences.emplace_back(kind == kCommandKind ? field.description : "prompt or input");
  }
  return differences;
}

StepStartNote StepStartNote::FromJson(JsonView json) {
  StepStartNote note{.step_id = json["step"].Str(),
                     .attempt = DecodeAttempt(json),
                     .position = DecodePosition(json["position"]),
                     .program = json["program"].Str(),
                     .batch_id = json["batch"].Str(),
                     .item = json["item"].Str(),
                     .replaced_step_id = json["replaces"].Str(),
                     .reason = json["reason"].Str(),
                     .has_declared_dependencies = json["declared"].is_true(),
                     .has_check = json["check"].is_true()};
  for (const JsonView path : json["paths"].Elements()) {
    note.paths.push_back({DecodeEnum<TrackedPath::Role>(path.at(0), kRoleNames),
                          DecodePath(path.at(1)), path.at(2).Str()});
  }
  if (json["repository"].exists()) note.repository_directory = DecodePath(json["repository"]);
  return note;
}

JsonText StepStartNote::ToJson() const {
  JsonObject json;
  json.SetUnlessEmpty("step", step_id)
      .Set("attempt", attempt)
      .Set("position", EncodePosition(position));
  json.SetUnlessEmpty("program", program)
      .SetUnlessEmpty("batch", batch_id)
      .SetUnlessEmpty("item", item);
  json.SetUnlessEmpty("replaces", replaced_step_id).SetUnlessEmpty("reason", reason);
  if (has_declared_dependencies) json.Set("declared", true);
  if (has_check) json.Set("check", true);
  if (repository_directory) json.Set("repository", EncodePath(*repository_directory));
  if (paths.empty()) return json.Done();
  return json
      .Set("paths", EncodeEach(paths,
                               [](const TrackedPath& path) {
                                 return std::vector<std::string>{
                                     std::string(kRoleNames[static_cast<size_t>(path.role)]),
                                     EncodePath(path.path), path.start_digest};
                               }))
      .Done();
}

StepEndNote StepEndNote::FromJson(JsonView json) {
  StepEndNote note{.position = DecodePosition(json["position"]),
                   .ended_at_us = json["ended_at_us"].Int().value_or(0),
                   .exit_code = json["exit_code"].Int(),
                   .is_waiting = json["waiting"].is_true(),
                   .final_digests = DecodeStrings(json["digests"]),
                   .boot_id = json["boot_id"].Str()};
  for (const JsonView process : json["processes"].Elements()) {
    note.background_processes.push_back({static_cast<pid_t>(process.at(0).Int().value_or(0)),
                                         static_cast<uint64_t>(process.at(1).Int().value_or(0))});
  }
  return note;
}

JsonText StepEndNote::ToJson() const {
  JsonObject json;
  if (!position.empty()) json.Set("position", EncodePosition(position));
  json.Set("ended_at_us", ended_at_us).Set("exit_code", exit_code);
  if (is_waiting) json.Set("waiting", true);
  if (!final_digests.empty()) json.Set("digests", final_digests);
  if (background_processes.empty()) return json.Done();
  return json.Set("boot_id", boot_id)
      .Set("processes", EncodeEach(background_processes,
                                   [](ProcessId id) {
                                     return std::vector<uint64_t>{static_cast<uint64_t>(id.pid),
                                                                  id.start_time};
                                   }))
      .Done();
}

JsonText EncodeRunNote(const RunNote& note) {
  JsonObject json;
  std::visit(
      absl::Overload{
          [&](const BatchNote& batch) {
            json.Set("type", "batch")
                .Set("id", batch.id)
                .Set("pattern", batch.pattern)
                .Set("label", batch.label);
            json.Set("program", batch.program).Set("position", EncodePosition(batch.position));
            json.SetUnlessEmpty("replaces", batch.replaced_batch_id)
                .SetUnlessEmpty("input", batch.input_path);
          },
          [&](const WorkspaceChangeNote& change) {
            json.Set("type", "workspace_change")
                .Set("attempt", change.attempt)
                .Set("summary", change.summary);
            json.Set("fingerprint", change.fingerprint)
                .Set("paths", EncodeEach(change.paths, EncodePath));
          },
          [&](const DecisionNote& decision) {
            json.Set("type", "decision")
                .Set("decision", kDecisionNames[static_cast<size_t>(decision.decision)]);
            json.Set("attempt", decision.attempt)
                .Set("steps", decision.step_ids)
                .SetUnlessEmpty("user", decision.user);
          },
          [&](const BaselineNote& baseline) {
            JsonObject steps;
            for (const BaselineNote::Step& step : baseline.steps) steps.Set(step.id, step.digests);
            json.Set("type", "baseline").Set("steps", steps.Done());
          },
          [&](const KeptDefinitionNote& kept) {
            json.Set("type", "kept_definition")
                .Set("step", kept.step_id)
                .Set("attempt", kept.attempt);
            json.Set("definition", kept.definition.ToJson());
          },
          [&](const EditNote& edit) {
            json.Set("type", "edit").Set("step", edit.step_id).Set("attempt", edit.attempt);
            json.Set("differences", edit.differences).Set("variables", edit.variables);
          },
          [&](const LabelNote& renamed) {
            json.Set("type", "label").Set("step", renamed.step_id).Set("label", renamed.label);
          },
          [&](const UneditedNote& unedited) {
            json.Set("type", "unedited").Set("step", unedited.step_id);
          }},
      note);
  return json.Done();
}

std::optional<RunNote> DecodeRunNote(JsonView json) {
  const JsonView type = json["type"];
  const std::string step_id = json["step"].Str();
  const int attempt = DecodeAttempt(json);
  if (type.Is("batch")) {
    return BatchNote{json["id"].Str(),
                     json["pattern"].Str(),
                     json["label"].Str(),
                     json["program"].Str(),
                     DecodePosition(json["position"]),
                     json["replaces"].Str(),
                     json["input"].Str()};
  }
  if (type.Is("workspace_change")) {
    WorkspaceChangeNote change{attempt, json["summary"].Str(), json["fingerprint"].Str()};
    for (const JsonView path : json["paths"].Elements()) change.paths.push_back(DecodePath(path));
    return change;
  }
  if (type.Is("decision")) {
    return DecisionNote{DecodeEnum<Decision>(json["decision"], kDecisionNames), attempt,
                        DecodeStrings(json["steps"]), json["user"].Str()};
  }
  if (type.Is("baseline")) {
    BaselineNote baseline;
    json["steps"].ForEachMember([&](JsonView id, JsonView digests) {
      baseline.steps.push_back({id.Str(), DecodeStrings(digests)});
    });
    return baseline;
  }
  if (type.Is("kept_definition"))
    return KeptDefinitionNote{step_id, attempt, StepDefinition::FromJson(json["definition"])};
  if (type.Is("edit"))
    return EditNote{step_id, attempt, DecodeStrings(json["differences"]),
                    DecodeStrings(json["variables"])};
  if (type.Is("label")) return LabelNote{step_id, json["label"].Str()};
  if (type.Is("unedited")) return UneditedNote{step_id};
  return std::nullopt;
}

}  // namespace baton::run

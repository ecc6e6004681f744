#include "baton/handoff/document.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/time/time.h"
#include "baton/base/json_doc.h"
#include "baton/base/status.h"
#include "baton/base/string_util.h"

namespace baton::handoff_internal {
namespace {

absl::Status Bad(JsonView json, std::string_view field, std::string_view rule) {
  return json[field].exists() ? InvalidError("`", field, "` must be ", rule)
                              : InvalidError("no `", field, "`");
}

absl::StatusOr<IdBlock> ParseIds(JsonView json) {
  const JsonView ids = json["ids"];
  const IdBlock block{ids.at(0).Int().value_or(0), ids.at(1).Int().value_or(0)};
  if (block.first < 1 || block.count < 1 || ids.at(2).exists()) {
    return Bad(json, "ids", "[first, count], both positive 64-bit integers");
  }
  if (block.count - 1 > INT64_MAX - block.first) return InvalidError("the last of `ids` overflows");
  return block;
}

absl::StatusOr<std::string> OptionalPath(JsonView json, std::string_view field) {
  std::string path = json[field].Str();
  if (!json[field].absent() && !json[field].is_string())
    return Bad(json, field, "a string or null");
  // The kernel would take the part before it for the whole.
  if (absl::StrContains(path, '\0')) return Bad(json, field, "free of NUL characters");
  return path;
}

}  // namespace

bool IsReserved(std::string_view field) {
  static constexpr std::string_view kReserved[] = {
      "v",   "transport", "exe",    "child_args", "child_id",
      "ids", "journal",   "events", "cwd",        "deadline_ms"};
  return std::ranges::count(kReserved, field) > 0;
}

absl::StatusOr<Coordinates> Parse(std::string_view text) {
  ABSL_ASSIGN_OR_RETURN(const JsonDoc doc, JsonDoc::Parse(StripBom(text)));
  const JsonView json = doc.root();
  if (!json.is_object()) return InvalidError("not a JSON object");
  if (json["v"].Int() != 2) return Bad(json, "v", "the number 2");
  if (!json["transport"].Is("result_file")) return Bad(json, "transport", "\"result_file\"");

  Coordinates read{.exe = json["exe"].Str(),
                   .child_args = json["child_args"].Strings().value_or(std::vector<std::string>()),
                   .child_id = json["child_id"].Str()};
  if (read.exe.empty()) return Bad(json, "exe", "a nonempty string");
  if (std::ranges::none_of(read.child_args, [](const std::string& argument) {
        return absl::StrContains(argument, "{result_file}");
      })) {
    return Bad(json, "child_args", "an array of strings that names {result_file}");
  }
  if (!absl::StrContains(read.child_id, "{n}")) return Bad(json, "child_id", "a string with {n}");
  ABSL_ASSIGN_OR_RETURN(read.ids, ParseIds(json));
  ABSL_ASSIGN_OR_RETURN(read.journal, OptionalPath(json, "journal"));
  ABSL_ASSIGN_OR_RETURN(read.events, OptionalPath(json, "events"));
  ABSL_ASSIGN_OR_RETURN(read.cwd, OptionalPath(json, "cwd"));
  if (const JsonView deadline = json["deadline_ms"]; !deadline.absent()) {
    read.deadline = absl::Milliseconds(deadline.Int().value_or(0));
    if (read.deadline <= absl::ZeroDuration())
      return Bad(json, "deadline_ms", "a positive integer");
  }
  json.ForEachMember([&](JsonView key, JsonView value) {
    if (std::string name = key.Str(); !IsReserved(name)) read.extensions[name] = JsonText(value);
  });
  return read;
}

}  // namespace baton::handoff_internal

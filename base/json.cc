#include "baton/base/json.h"

#include <cmath>

#include "absl/strings/numbers.h"
#include "baton/base/status.h"

namespace baton {

absl::StatusOr<Json> ParseJson(std::string_view text) {
  ABSL_ASSIGN_OR_RETURN(const JsonDoc doc, JsonDoc::Parse(text));
  return absl::StatusOr<Json>(std::in_place, ToJson(doc.root()));
}

Json ToJson(JsonView value) {
  if (value.absent()) return nullptr;
  if (value.is_string()) return value.Str();
  if (value.is_number()) {
    if (const std::optional<int64_t> whole = value.Int()) return *whole;
    if (uint64_t large = 0; absl::SimpleAtoi(value.raw(), &large)) return large;
    return value.Double().value_or(value.raw()[0] == '-' ? -HUGE_VAL : HUGE_VAL);
  }
  if (value.is_array()) {
    Json array = Json::array();
    for (const JsonView element : value.Elements()) array.push_back(ToJson(element));
    return array;
  }
  if (!value.is_object()) return value.is_true();
  Json object = Json::object();
  value.ForEachMember([&](JsonView key, JsonView member) { object[key.Str()] = ToJson(member); });
  return object;
}

const Json& Get(const Json& value, std::string_view key) {
  static const Json& null = *new Json();
  const auto member = value.find(key);
  return member == value.end() ? null : *member;
}

std::string_view Str(const Json& value) {
  return value.is_string() ? std::string_view(value.get_ref<const std::string&>()) : "";
}

}  // namespace baton

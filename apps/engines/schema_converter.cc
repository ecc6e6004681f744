#include "baton/apps/engines/schema_converter.h"

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

namespace baton::engines {
namespace {

// The keywords whose value is a schema or an array of schemas, and an object of schemas.
constexpr std::string_view kSubschemaKeywords[] = {"additionalItems",
                                                   "additionalProperties",
                                                   "allOf",
                                                   "anyOf",
                                                   "contains",
                                                   "else",
                                                   "if",
                                                   "items",
                                                   "not",
                                                   "oneOf",
                                                   "prefixItems",
                                                   "propertyNames",
                                                   "then"};
constexpr std::string_view kSchemaMapKeywords[] = {
    "$defs", "definitions", "dependencies", "dependentSchemas", "patternProperties", "properties"};

JsonText ConvertValue(const std::string& keyword, JsonView value) {
  if (std::ranges::contains(kSchemaMapKeywords, keyword) && value.is_object()) {
    JsonObject schemas;
    value.ForEachMember(
        [&](JsonView name, JsonView schema) { schemas.Set(name.Str(), ConvertToDraft7(schema)); });
    return schemas.Done();
  }
  if (!std::ranges::contains(kSubschemaKeywords, keyword)) return JsonText(value);
  if (!value.is_array()) return ConvertToDraft7(value);
  std::vector<JsonText> schemas;
  for (const JsonView schema : value.Elements()) schemas.push_back(ConvertToDraft7(schema));
  return JsonText::Of(schemas);
}

}  // namespace

JsonText ConvertToDraft7(JsonView schema) {
  if (!schema.is_object()) return JsonText(schema);
  JsonObject converted;
  std::vector<JsonText> conjuncts;
  schema.ForEachMember([&](JsonView key, JsonView value) {
    const std::string keyword = key.Str();
    const JsonText converted_value = ConvertValue(keyword, value);
    if (keyword == "dependentRequired" || keyword == "dependentSchemas") {
      // Both become `dependencies`, and may name the same property.
      conjuncts.push_back(JsonObject().Set("dependencies", converted_value).Done());
    } else if (keyword == "allOf" && value.is_array()) {
      for (const JsonView part : value.Elements()) conjuncts.push_back(ConvertToDraft7(part));
    } else if (keyword == "prefixItems") {
      converted.Set("items", converted_value);
    } else if (keyword == "items" && schema["prefixItems"].exists()) {
      converted.Set("additionalItems", converted_value);
    } else if (keyword != "$schema" || !value.Str().contains("/draft/20")) {
      converted.Set(keyword, converted_value);
    }
  });
  if (!conjuncts.empty()) converted.Set("allOf", conjuncts);
  return converted.Done();
}

}  // namespace baton::engines

// The `Json` value type, and ways to read one that never throw.

#ifndef BATON_BASE_JSON_H_
#define BATON_BASE_JSON_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "baton/base/json_doc.h"
#include "baton/base/json_text.h"
#include "nlohmann/json.hpp"

namespace baton {

// Takes any valid JSON within kMaxJsonDepth. A whole number that fits is an integer, other
// numbers are rounded to a double, and a lone surrogate becomes U+FFFD.
absl::StatusOr<Json> ParseJson(std::string_view text);
Json ToJson(JsonView value);
inline Json ToJson(const JsonText& text) { return ToJson(text.Doc().root()); }

// Compact. In strings, bytes that are not UTF-8 become U+FFFD.
inline std::string Dump(const Json& value) { return JsonText::Of(value).str(); }

// The member that `keys` lead to, or null if any is missing.
const Json& Get(const Json& value, std::string_view key);
template <typename... Keys>
const Json& Get(const Json& value, std::string_view key, std::string_view next, Keys... keys) {
  return Get(Get(value, key), next, keys...);
}

// The string, or "" for anything else.
std::string_view Str(const Json& value);

}  // namespace baton

#endif  // BATON_BASE_JSON_H_

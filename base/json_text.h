// JSON that Baton carries but does not interpret, and a way to write JSON around it.
//
//   BATON_ASSIGN_OR_RETURN(const JsonText input, JsonText::Parse(R"({"z": 1.0, "a": 2})"));
//   JsonObject().Set("kind", "explore").Set("input", input).Done().str();
//   // {"kind":"explore","input":{"z":1.0,"a":2}}

#ifndef BATON_BASE_JSON_TEXT_H_
#define BATON_BASE_JSON_TEXT_H_

#include <concepts>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "baton/base/json_doc.h"
#include "nlohmann/json_fwd.hpp"

namespace baton {

// A JSON value to build or take apart. Include "baton/base/json.h" to use it.
using Json = nlohmann::json;

// One valid JSON value on one line, with no space between tokens. Keys keep their order, and
// numbers and strings their spelling.
class JsonText {
 public:
  // null.
  JsonText() = default;
  // No value gives null.
  explicit JsonText(JsonView value);

  static absl::StatusOr<JsonText> Parse(std::string_view text);

  // In strings, bytes that are not UTF-8 become U+FFFD.
  static JsonText Of(std::string_view text);
  static JsonText Of(const std::string& text) { return Of(std::string_view(text)); }
  static JsonText Of(const char* text) { return Of(std::string_view(text)); }
  static JsonText Of(std::same_as<bool> auto flag) { return JsonText(flag ? "true" : "false"); }
  template <std::integral Int>
    requires(!std::same_as<Int, bool>)
  static JsonText Of(Int number) {
    return JsonText(std::to_string(number));
  }
  static JsonText Of(double number);
  static JsonText Of(const Json& value);
  static JsonText Of(JsonText value) { return value; }
  template <typename T>
  static JsonText Of(const std::vector<T>& elements) {
    std::string text = "[";
    for (const T& element : elements) text.append(text.size() > 1 ? "," : "") += Of(element).str();
    return JsonText(std::move(text += ']'));
  }

  const std::string& str() const& { return text_; }
  std::string str() && { return std::move(text_); }
  bool is_null() const { return text_ == "null"; }

  // For reading fields exactly: `const JsonDoc doc = report.Doc(); doc.root()["answer"].Str()`.
  JsonDoc Doc() const;

  // Compares the spelling, not the value.
  bool operator==(const JsonText&) const = default;

 private:
  friend class JsonObject;
  explicit JsonText(std::string text) : text_(std::move(text)) {}

  std::string text_ = "null";
};

// Writes an object's members in the order given.
class JsonObject {
 public:
  // `value` is anything that JsonText::Of takes.
  template <typename T>
  JsonObject& Set(std::string_view key, const T& value) {
    return Append(key, JsonText::Of(value));
  }
  JsonObject& Set(std::string_view key, const JsonText& value) { return Append(key, value); }
  // An empty optional leaves the key out.
  template <typename T>
  JsonObject& Set(std::string_view key, const std::optional<T>& value) {
    return value ? Set(key, *value) : *this;
  }
  JsonObject& SetUnlessEmpty(std::string_view key, std::string_view text) {
    return text.empty() ? *this : Set(key, text);
  }

  // Both use up the builder. Line ends the text with a newline.
  JsonText Done() { return JsonText(std::move(text_ += '}')); }
  std::string Line() { return std::move(text_ += "}\n"); }

 private:
  JsonObject& Append(std::string_view key, const JsonText& value);

  std::string text_ = "{";
};

// `bytes` as UTF-8, with U+FFFD for whatever is not.
std::string ToUtf8(std::string_view bytes);

}  // namespace baton

#endif  // BATON_BASE_JSON_TEXT_H_

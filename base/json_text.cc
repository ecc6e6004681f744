#include "baton/base/json_text.h"

#include <algorithm>
#include <climits>

#include "absl/strings/str_cat.h"
#include "baton/base/status.h"
#include "nlohmann/json.hpp"
#include "simdjson.h"

namespace baton {
namespace {

// Whether `text` needs only quotes to be JSON, as most text does.
bool IsPlain(std::string_view text) {
  unsigned char special = 0;
  // No early exit, so that the compiler can vectorise it.
  for (const char c : text)
    special |= (static_cast<signed char>(c) < 0x20) | (c == '"') | (c == '\\');
  return special == 0;
}

}  // namespace

JsonText::JsonText(JsonView value) {
  if (!value.exists()) return;
  const std::string_view raw = value.raw();
  text_.resize(raw.size() + simdjson::SIMDJSON_PADDING);
  size_t size = 0;
  // Fails only on a string that is not closed.
  std::ignore = simdjson::minify(raw.data(), raw.size(), text_.data(), size);
  text_.resize(size);
}

absl::StatusOr<JsonText> JsonText::Parse(std::string_view text) {
  ABSL_ASSIGN_OR_RETURN(const JsonDoc doc, JsonDoc::Parse(text));
  return JsonText(doc.root());
}

JsonText JsonText::Of(std::string_view text) {
  return IsPlain(text) ? JsonText(absl::StrCat("\"", text, "\"")) : Of(Json(text));
}

JsonText JsonText::Of(double number) { return Of(Json(number)); }

JsonText JsonText::Of(const Json& value) {
  return JsonText(value.dump(-1, ' ', false, Json::error_handler_t::replace));
}

JsonDoc JsonText::Doc() const { return JsonDoc::Parse(text_, INT_MAX).value_or(JsonDoc()); }

JsonObject& JsonObject::Append(std::string_view key, const JsonText& value) {
  if (text_.size() > 1) text_ += ',';
  // With room for the short members that follow, which would otherwise copy a long one again.
  const size_t needed = text_.size() + key.size() + value.str().size() + 4;
  if (needed > text_.capacity()) text_.reserve(needed + 120 + needed / 64);
  if (IsPlain(key)) {
    text_.append(1, '"').append(key).append("\":");
  } else {
    text_.append(JsonText::Of(key).str()).push_back(':');
  }
  text_ += value.str();
  return *this;
}

std::string ToUtf8(std::string_view bytes) {
  if (simdjson::validate_utf8(bytes)) return std::string(bytes);
  return JsonText::Of(bytes).Doc().root().Str();
}

}  // namespace baton

#include "baton/base/json_doc.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstring>

#include "absl/container/inlined_vector.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "baton/base/status.h"
#include "simdjson.h"

namespace baton {
namespace {

namespace od = simdjson::ondemand;
using json_internal::Node;
using simdjson::error_code;
using simdjson::SUCCESS;

// Calls `use` with a parser. Short texts share the thread's own, since making one costs more than
// they do; a long text's buffers are not kept.
template <typename Use>
auto WithParser(size_t size, Use use) {
  thread_local od::parser shared;
  if (size <= (64 << 10)) return use(shared);
  od::parser own;
  return use(own);
}

std::string_view ConsumeDigits(std::string_view& text) {
  size_t count = 0;
  while (count < text.size() && absl::ascii_isdigit(text[count])) ++count;
  const std::string_view digits = text.substr(0, count);
  text.remove_prefix(count);
  return digits;
}

bool IsPlainInteger(std::string_view text) {
  return (text[0] != '0' || text.size() == 1) &&
         std::ranges::all_of(text, [](char c) { return c >= '0' && c <= '9'; });
}

struct NumberParts {
  bool negative = false;
  std::string_view whole;
  std::string_view fraction;
  std::string_view exponent;  // With its sign.
};

// simdjson checks a number only by converting it, which fails for long ones.
std::optional<NumberParts> SplitNumber(std::string_view text) {
  NumberParts parts{.negative = absl::ConsumePrefix(&text, "-")};
  parts.whole = ConsumeDigits(text);
  if (parts.whole.empty() || (parts.whole[0] == '0' && parts.whole.size() > 1)) return std::nullopt;
  if (absl::ConsumePrefix(&text, ".")) {
    parts.fraction = ConsumeDigits(text);
    if (parts.fraction.empty()) return std::nullopt;
  }
  if (absl::ConsumePrefix(&text, "e") || absl::ConsumePrefix(&text, "E")) {
    parts.exponent = text;
    if (!absl::ConsumePrefix(&text, "+")) absl::ConsumePrefix(&text, "-");
    if (ConsumeDigits(text).empty()) return std::nullopt;
  }
  return text.empty() ? std::optional(parts) : std::nullopt;
}

// A number, exactly: digits * 10^exponent, with no zero at either end of the digits.
struct Decimal {
  std::string digits;  // With any minus sign; empty for zero.
  int64_t exponent = 0;
};

Decimal ToDecimal(std::string_view number) {
  const NumberParts parts = SplitNumber(number).value_or(NumberParts{});
  int32_t exponent = 0;
  // An exponent past two billion is left as it is spelled.
  if (!parts.exponent.empty() && !absl::SimpleAtoi(parts.exponent, &exponent)) {
    return {std::string(number), INT64_MAX};
  }
  const std::string all = absl::StrCat(parts.whole, parts.fraction);
  const size_t first = all.find_first_not_of('0');
  if (first == std::string::npos) return {};
  const size_t end = all.find_last_not_of('0') + 1;
  return {absl::StrCat(parts.negative ? "-" : "", std::string_view(all).substr(first, end - first)),
          exponent + static_cast<int64_t>(parts.whole.size()) - static_cast<int64_t>(end)};
}

enum class Surrogates { kReplace, kKeep };

// Appends the contents of a string that a JsonDoc holds, so valid and followed by padding.
void AppendUnescaped(std::string_view quoted, Surrogates surrogates, std::string& out) {
  const std::string_view inner = quoted.substr(1, quoted.size() - 2);
  if (!absl::StrContains(inner, '\\')) {
    out += inner;
    return;
  }
  const size_t start = out.size();
  out.resize(start + inner.size() + simdjson::SIMDJSON_PADDING);
  auto* end = reinterpret_cast<uint8_t*>(&out[start]);
  const od::raw_json_string escaped(reinterpret_cast<const uint8_t*>(inner.data()));
  // Unescaping uses none of a parser's buffers, but needs it to have chosen an implementation.
  thread_local od::parser parser;
  if (parser.capacity() == 0) std::ignore = parser.allocate(1, 1);
  const std::string_view text = surrogates == Surrogates::kKeep
                                    ? parser.unescape_wobbly(escaped, end).value_unsafe()
                                    : parser.unescape(escaped, end, true).value_unsafe();
  out.resize(start + text.size());
}

// Visits every value, since simdjson validates only what is visited, and records where each lies.
class Indexer {
 public:
  Indexer(od::document& doc, std::string_view text, std::vector<Node>& nodes)
      : doc_(doc),
        text_(text.data()),
        end_(text.data() + text.size()),
        backslash_(Backslash(text_)),
        nodes_(nodes) {}

  [[gnu::always_inline]] error_code Value(od::value value, int depth_left) {
    const std::string_view token = value.raw_json_token();
    if (token[0] == '"') {
      SIMDJSON_TRY(value.get_raw_json_string().error());
      return String(token);
    }
    if (token[0] != '{' && token[0] != '[') {
      const std::string_view atom = Leaf(token);
      const bool valid = IsPlainInteger(atom) || atom == "true" || atom == "false" ||
                         atom == "null" || SplitNumber(atom);
      return valid ? SUCCESS : simdjson::TAPE_ERROR;
    }
    return Container(value, token, depth_left);
  }

 private:
  error_code Container(od::value value, std::string_view token, int depth_left) {
    if (depth_left == 0) return simdjson::DEPTH_ERROR;
    const size_t index = nodes_.size();
    nodes_.emplace_back();
    SIMDJSON_TRY(token[0] == '{' ? Members(value, depth_left - 1)
                                 : Elements(value, depth_left - 1));
    const char* next = nullptr;
    SIMDJSON_TRY(doc_.current_location().get(next));
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): it has an end
    nodes_[index] = NodeFor(Trim({token.data(), next}), nodes_.size() - index);
    return SUCCESS;
  }

  error_code Members(od::value value, int depth_left) {
    od::object object;
    SIMDJSON_TRY(value.get_object().get(object));
    for (auto member : object) {
      SIMDJSON_TRY(member.error());
      od::field& field = member.value_unsafe();
      SIMDJSON_TRY(String(field.key_raw_json_token()));
      SIMDJSON_TRY(Value(field.value(), depth_left));
    }
    return SUCCESS;
  }

  error_code Elements(od::value value, int depth_left) {
    od::array array;
    SIMDJSON_TRY(value.get_array().get(array));
    for (auto element : array) {
      SIMDJSON_TRY(element.error());
      SIMDJSON_TRY(Value(element.value_unsafe(), depth_left));
    }
    return SUCCESS;
  }

  // simdjson has checked all of a string but its escapes.
  [[gnu::always_inline]] error_code String(std::string_view token) {
    const std::string_view text = Leaf(token);
    return backslash_ < text.data() + text.size() ? Escapes(text.data() + text.size()) : SUCCESS;
  }

  error_code Escapes(const char* end) {
    nodes_.back().escaped = true;
    for (; backslash_ < end; backslash_ = Backslash(backslash_ + 2)) {
      const bool valid = backslash_[1] == 'u'
                             ? std::all_of(backslash_ + 2, backslash_ + 6, absl::ascii_isxdigit)
                             : absl::StrContains("\"\\/bfnrt", backslash_[1]);
      if (!valid) return simdjson::STRING_ERROR;
    }
    return SUCCESS;
  }

  const char* Backslash(const char* from) const {
    const void* found = std::memchr(from, '\\', end_ - from);
    return found != nullptr ? static_cast<const char*>(found) : end_;
  }

  [[gnu::always_inline]] std::string_view Leaf(std::string_view token) {
    token = Trim(token);
    nodes_.push_back(NodeFor(token, 1));
    return token;
  }

  // A token runs to the start of the next one.
  static std::string_view Trim(std::string_view token) {
    while (static_cast<unsigned char>(token.back()) <= ' ' &&
           absl::StrContains(" \t\r\n", token.back()))
      token.remove_suffix(1);
    return token;
  }

  Node NodeFor(std::string_view text, size_t span) const {
    const auto begin = static_cast<uint32_t>(text.data() - text_);
    return {begin, static_cast<uint32_t>(begin + text.size()), static_cast<uint32_t>(span), false};
  }

  od::document& doc_;
  const char* text_;
  const char* end_;
  // The first that has not been checked.
  const char* backslash_;
  std::vector<Node>& nodes_;
};

// `wrapped` is the text inside "[" and "]", so that a bare scalar is a value like any other.
error_code Index(od::parser& parser, std::string_view wrapped, int max_depth,
                 std::vector<Node>& nodes) {
  od::document doc;
  SIMDJSON_TRY(parser.iterate(wrapped, wrapped.size() + simdjson::SIMDJSON_PADDING).get(doc));
  od::array wrapper;
  SIMDJSON_TRY(doc.get_array().get(wrapper));
  Indexer indexer(doc, wrapped, nodes);
  for (auto element : wrapper) {
    SIMDJSON_TRY(element.error());
    if (!nodes.empty()) return simdjson::TRAILING_CONTENT;
    SIMDJSON_TRY(indexer.Value(element.value_unsafe(), max_depth));
  }
  if (nodes.empty()) return simdjson::EMPTY;
  return doc.at_end() ? SUCCESS : simdjson::TRAILING_CONTENT;
}

// Valid UTF-8 never has this byte, so it can end a string unambiguously.
constexpr char kEndOfString = '\xFF';

void AppendCanonicalObject(JsonView object, std::string& out) {
  absl::InlinedVector<std::pair<std::string, JsonView>, 8> members;
  object.ForEachMember([&](JsonView key, JsonView value) {
    AppendUnescaped(key.raw(), Surrogates::kKeep, members.emplace_back("", value).first);
  });
  // Repeated keys stay in the order written, and the last of them counts.
  std::ranges::sort(members, {}, [](const auto& member) {
    return std::pair(std::string_view(member.first), member.second.raw().data());
  });
  out += '{';
  for (size_t i = 0; i < members.size(); ++i) {
    if (i + 1 < members.size() && members[i].first == members[i + 1].first) continue;
    out.append(1, '"').append(members[i].first).push_back(kEndOfString);
    members[i].second.AppendCanonical(out);
  }
  out += '}';
}

}  // namespace

std::optional<std::string> JsonView::String() const {
  if (!is_string()) return std::nullopt;
  std::string text;
  AppendUnescaped(raw(), Surrogates::kReplace, text);
  return text;
}

bool JsonView::UnescapesTo(std::string_view word) const { return String() == word; }

std::optional<int64_t> JsonView::Int() const {
  if (!is_number()) return std::nullopt;
  const std::string_view text = raw();
  int64_t value = 0;
  if (std::from_chars(text.begin(), text.end(), value) == std::from_chars_result{text.end(), {}}) {
    return value;
  }
  Decimal decimal = ToDecimal(text);
  if (decimal.digits.empty()) return 0;
  if (decimal.exponent < 0 || decimal.exponent > 18) return std::nullopt;
  decimal.digits.append(decimal.exponent, '0');
  return absl::SimpleAtoi(decimal.digits, &value) ? std::optional(value) : std::nullopt;
}

std::optional<double> JsonView::Double() const {
  double value = 0;
  if (!is_number() || !absl::SimpleAtod(raw(), &value) || !std::isfinite(value)) {
    return std::nullopt;
  }
  return value;
}

JsonView JsonView::at(size_t index) const {
  if (!is_array()) return {};
  for (const Node* node = node_ + 1; node != node_ + node_->span; node += node->span) {
    if (index-- == 0) return {text_, node};
  }
  return {};
}

std::vector<JsonView> JsonView::Elements() const {
  std::vector<JsonView> elements;
  if (!is_array()) return elements;
  for (const Node* node = node_ + 1; node != node_ + node_->span; node += node->span) {
    elements.push_back({text_, node});
  }
  return elements;
}

std::optional<std::vector<std::string>> JsonView::Strings() const {
  if (!is_array()) return std::nullopt;
  std::vector<std::string> strings;
  for (const JsonView element : Elements()) {
    if (!element.is_string()) return std::nullopt;
    strings.push_back(element.Str());
  }
  return strings;
}

void JsonView::AppendCanonical(std::string& out) const {
  if (is_string()) {
    out += '"';
    AppendUnescaped(raw(), Surrogates::kKeep, out);
    out += kEndOfString;
  } else if (is_object()) {
    AppendCanonicalObject(*this, out);
  } else if (is_array()) {
    out += '[';
    for (const JsonView element : Elements()) element.AppendCanonical(out);
    out += ']';
  } else if (!is_number()) {
    out += absent() ? 'n' : First();
  } else if (const std::optional<int64_t> whole = Int()) {
    out.append(1, 'i').append(reinterpret_cast<const char*>(&*whole), sizeof *whole);
  } else {
    const Decimal decimal = ToDecimal(raw());
    absl::StrAppend(&out, "d", decimal.digits, "e", decimal.exponent, ";");
  }
}

absl::StatusOr<JsonDoc> JsonDoc::Parse(std::string_view text, int max_depth) {
  JsonDoc doc;
  ABSL_RETURN_IF_ERROR(doc.Reset(text, max_depth));
  return doc;
}

absl::Status JsonDoc::Reset(std::string_view text, int max_depth) {
  const size_t size = text.size() + 2;
  text_.resize(std::max(text_.size(), size + simdjson::SIMDJSON_PADDING));
  text_[0] = '[';
  *std::ranges::copy(text, &text_[1]).out = ']';
  nodes_.clear();
  const error_code error = WithParser(size, [&](od::parser& parser) {
    return Index(parser, {text_.data(), size}, max_depth, nodes_);
  });
  if (error == SUCCESS) return absl::OkStatus();
  nodes_.clear();
  switch (error) {
    case simdjson::DEPTH_ERROR:
      return absl::ResourceExhaustedError(
          absl::StrCat("JSON nested past the limit of ", max_depth, " levels"));
    case simdjson::EMPTY:
      return InvalidError("not JSON: it is empty");
    case simdjson::UTF8_ERROR:
      return InvalidError("not JSON: it is not UTF-8");
    case simdjson::TRAILING_CONTENT:
      return InvalidError("not JSON: more follows the first value");
    default:
      return InvalidError("not JSON");
  }
}

}  // namespace baton

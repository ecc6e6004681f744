// Reads any valid JSON without changing it. Unlike a DOM, it takes integers of any length and lone
// surrogates, and can hand back any value exactly as it was written.
//
//   BATON_ASSIGN_OR_RETURN(const JsonDoc doc, JsonDoc::Parse(text));
//   if (doc.root()["version"].Int() == 1) Keep(doc.root()["output"].raw());

#ifndef BATON_BASE_JSON_DOC_H_
#define BATON_BASE_JSON_DOC_H_

#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace baton {

// How many arrays and objects may enclose a value.
inline constexpr int kMaxJsonDepth = 256;

namespace json_internal {

// A value or a key: its bytes, and how many nodes it spans, itself included.
struct Node {
  uint32_t begin;
  uint32_t end;
  uint32_t span : 31;
  // For a string: whether it has a backslash.
  uint32_t escaped : 1;
};

}  // namespace json_internal

// One value in a JsonDoc, which must outlive it; or none, after a lookup that missed. Asking for
// the wrong type gives nothing, so lookups chain.
class JsonView {
 public:
  JsonView() = default;

  bool exists() const { return node_ != nullptr; }
  // Missing, or null.
  bool absent() const { return !exists() || First() == 'n'; }
  bool is_object() const { return First() == '{'; }
  bool is_array() const { return First() == '['; }
  bool is_string() const { return First() == '"'; }
  bool is_number() const { return First() == '-' || (First() >= '0' && First() <= '9'); }
  bool is_true() const { return First() == 't'; }

  // The text as written; empty if there is no value.
  std::string_view raw() const {
    return exists() ? std::string_view(text_ + node_->begin, node_->end - node_->begin) : "";
  }

  // A lone surrogate becomes U+FFFD.
  std::optional<std::string> String() const;
  // The string, or "" for anything else.
  std::string Str() const { return String().value_or(""); }
  // A whole number that fits, however it is spelled: 2, 2.0 and 20e-1 are all 2.
  std::optional<int64_t> Int() const;
  // A finite number.
  std::optional<double> Double() const;
  // Whether this is that string. `word` has no character that JSON must escape.
  [[gnu::always_inline]] bool Is(std::string_view word) const {
    if (!exists()) return false;
    if (node_->escaped) return UnescapesTo(word);
    return node_->end - node_->begin == word.size() + 2 && is_string() &&
           std::memcmp(text_ + node_->begin + 1, word.data(), word.size()) == 0;
  }

  // An object's member; the last, if the key is repeated.
  JsonView operator[](std::string_view key) const {
    JsonView found;
    ForEachMember([&](JsonView name, JsonView value) {
      if (name.Is(key)) found = value;
    });
    return found;
  }
  // An array's element. Takes time in proportion to `index`.
  JsonView at(size_t index) const;
  std::vector<JsonView> Elements() const;
  // An array of strings, or nothing.
  std::optional<std::vector<std::string>> Strings() const;

  template <typename Visit>
  void ForEachMember(Visit visit) const {
    if (!is_object()) return;
    for (const Node* key = node_ + 1; key != node_ + node_->span; key += 1 + key[1].span) {
      visit(JsonView(text_, key), JsonView(text_, key + 1));
    }
  }

  // Appends bytes that are the same for two values exactly when they are equal as JSON: key
  // order, spacing, escapes and the spelling of numbers make no difference. No value is null.
  // The bytes are not JSON, and not for storing.
  void AppendCanonical(std::string& out) const;

 private:
  friend class JsonDoc;
  using Node = json_internal::Node;

  JsonView(const char* text, const Node* node) : text_(text), node_(node) {}
  bool UnescapesTo(std::string_view word) const;
  char First() const { return exists() ? text_[node_->begin] : '\0'; }

  const char* text_ = nullptr;
  const Node* node_ = nullptr;
};

// A copy of one JSON text, validated and indexed. Views stay valid when it is moved.
class JsonDoc {
 public:
  static absl::StatusOr<JsonDoc> Parse(std::string_view text, int max_depth = kMaxJsonDepth);

  // Parses into this document, reusing its memory. Earlier views become invalid.
  absl::Status Reset(std::string_view text, int max_depth = kMaxJsonDepth);

  JsonView root() const { return nodes_.empty() ? JsonView() : JsonView(text_.data(), &nodes_[0]); }

 private:
  std::vector<char> text_;
  std::vector<json_internal::Node> nodes_;
};

}  // namespace baton

#endif  // BATON_BASE_JSON_DOC_H_

#include "baton/base/string_util.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"

namespace baton {
namespace {

bool IsCharStart(char byte) { return (byte & 0xC0) != 0x80; }

}  // namespace

std::string_view StripBom(std::string_view text) { return absl::StripPrefix(text, "\xEF\xBB\xBF"); }

bool IsBlank(std::string_view text) { return absl::StripLeadingAsciiWhitespace(text).empty(); }

std::string_view TakeFirstChars(std::string_view text, size_t count) {
  for (size_t end = 0; end < text.size(); ++end) {
    if (IsCharStart(text[end]) && count-- == 0) return text.substr(0, end);
  }
  return text;
}

std::string_view TakeLastChars(std::string_view text, size_t count) {
  size_t begin = text.size();
  while (begin > 0 && count > 0) count -= IsCharStart(text[--begin]) ? 1 : 0;
  return text.substr(begin);
}

std::string ShellQuote(std::string_view word) {
  const auto is_plain = [](char c) {
    return absl::ascii_isalnum(c) ||
           std::string_view("%+,-./:=@_").find(c) != std::string_view::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return std::string(word);
  return absl::StrCat("'", absl::StrReplaceAll(word, {{"'", "'\\''"}}), "'");
}

std::string ShellJoin(absl::Span<const std::string> words) {
  return absl::StrJoin(words, " ",
                       [](std::string* out, const std::string& word) { *out += ShellQuote(word); });
}

std::optional<std::vector<std::string>> ShellSplit(std::string_view line) {
  std::vector<std::string> words;
  bool in_word = false;
  char quote = 0;
  for (size_t i = 0; i < line.size(); ++i) {
    const char c = line[i];
    if (quote == 0 && absl::ascii_isspace(c)) {
      in_word = false;
      continue;
    }
    if (!std::exchange(in_word, true)) words.emplace_back();
    const bool escapes = c == '\\' && i + 1 < line.size() &&
                         (quote == 0 || (quote == '"' && absl::StrContains("\"\\$`", line[i + 1])));
    if (escapes) {
      words.back() += line[++i];
    } else if (quote == 0 ? c == '"' || c == '\'' : c == quote) {
      quote = quote == 0 ? c : '\0';
    } else {
      words.back() += c;
    }
  }
  return quote == 0 ? std::optional(words) : std::nullopt;
}

}  // namespace baton

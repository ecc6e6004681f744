// Functions on external text: files, arguments and program output.

#ifndef BATON_BASE_STRING_UTIL_H_
#define BATON_BASE_STRING_UTIL_H_

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/types/span.h"

namespace baton {

std::string_view StripBom(std::string_view text);
bool IsBlank(std::string_view text);

// Returns the first, or the last, `count` characters of UTF-8 text.
std::string_view TakeFirstChars(std::string_view text, size_t count);
std::string_view TakeLastChars(std::string_view text, size_t count);

// Quotes words so that a POSIX shell reads them back unchanged.
std::string ShellQuote(std::string_view word);
std::string ShellJoin(absl::Span<const std::string> words);

// Splits `line` into words as a shell does, without expansions. Returns std::nullopt if a quote is
// not closed.
std::optional<std::vector<std::string>> ShellSplit(std::string_view line);

}  // namespace baton

#endif  // BATON_BASE_STRING_UTIL_H_

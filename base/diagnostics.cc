#include "baton/base/diagnostics.h"

#include <algorithm>
#include <bit>
#include <cstdio>

namespace baton {
namespace {

void AppendHex(unsigned char byte, std::string& output) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  output += kDigits[byte >> 4];
  output += kDigits[byte & 15];
}

// U+0080 to U+009F. U+009B starts an escape sequence.
bool StartsWithC1Control(std::string_view text) {
  return text.size() >= 2 && text[0] == '\xC2' && (text[1] & 0xE0) == 0x80;
}

// Returns the size of the printable character at the start of `text`, or 0 if there is none.
size_t GetPrintableSize(std::string_view text) {
  const auto first = static_cast<unsigned char>(text[0]);
  if (first < 0x80) return first >= 0x20 && first != 0x7F ? 1 : 0;
  const size_t size = std::countl_one(first);
  if (first < 0xC2 || first > 0xF4 || size > text.size() || StartsWithC1Control(text)) return 0;
  const auto is_continuation = [](char byte) { return (byte & 0xC0) == 0x80; };
  return std::ranges::all_of(text.substr(1, size - 1), is_continuation) ? size : 0;
}

}  // namespace

std::string EscapeControlCharacters(std::string_view text, std::string_view allowed) {
  std::string escaped;
  while (!text.empty()) {
    const size_t size = allowed.contains(text[0]) ? 1 : GetPrintableSize(text);
    if (size > 0) {
      escaped += text.substr(0, size);
    } else if (const size_t index = std::string_view("\n\r\t").find(text[0]); index < 3) {
      escaped += {'\\', "nrt"[index]};
    } else {
      AppendHex(text[0], escaped += "\\x");
    }
    text.remove_prefix(std::max<size_t>(size, 1));
  }
  return escaped;
}

std::string EscapeControlCharactersInJson(std::string_view json) {
  std::string escaped;
  for (size_t i = 0; i < json.size(); ++i) {
    if (StartsWithC1Control(json.substr(i))) {
      AppendHex(json[++i], escaped += "\\u00");
    } else if (json[i] == '\x7F') {
      escaped += "\\u007f";
    } else {
      escaped += json[i];
    }
  }
  return escaped;
}

std::string FormatDiagnostic(std::string_view message) {
  return "baton: " + EscapeControlCharacters(message, "\n") + "\n";
}

void PrintDiagnostic(std::string_view message) {
  std::fputs(FormatDiagnostic(message).c_str(), stderr);
}

}  // namespace baton

// Prints untrusted text without letting it control a terminal. It uses the standard library alone.

#ifndef BATON_BASE_DIAGNOSTICS_H_
#define BATON_BASE_DIAGNOSTICS_H_

#include <string>
#include <string_view>

namespace baton {

// Replaces C0 and C1 controls, DEL and bytes that are not UTF-8 with escapes such as "\x1b". The
// characters in `allowed` are not replaced.
std::string EscapeControlCharacters(std::string_view text, std::string_view allowed = "");

// Replaces DEL and C1 controls in JSON text with \u escapes, which leaves its value unchanged.
std::string EscapeControlCharactersInJson(std::string_view json);

// Returns "baton: <message>\n", with the control characters of each line escaped.
std::string FormatDiagnostic(std::string_view message);
// Writes that to stderr.
void PrintDiagnostic(std::string_view message);

}  // namespace baton

#endif  // BATON_BASE_DIAGNOSTICS_H_

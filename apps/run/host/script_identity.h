// Finds the script of a run, and tells an edit of its logic from an edit of its steps.

#ifndef BATON_APPS_RUN_HOST_SCRIPT_IDENTITY_H_
#define BATON_APPS_RUN_HOST_SCRIPT_IDENTITY_H_

#include <cstddef>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "absl/types/span.h"

namespace baton::run {

// Returns whether `program`, a name or a path, is a POSIX shell.
bool IsShell(std::string_view program);

// Returns the index of the text that the shell at `shell_index` runs through -c, if it has one.
std::optional<size_t> FindInlineScript(absl::Span<const std::string> argv, size_t shell_index);

struct Script {
  // Absolute, with symbolic links resolved.
  std::string path;
  // Its index in the command line.
  size_t index = 0;
};

// The script is the program, or the file that a shell or an interpreter is given to run. A compiled
// program, `make` and `sh -c` have none.
std::optional<Script> FindScript(absl::Span<const std::string> argv);

struct ScriptLogic {
  // The script without its comments, blank lines and `baton` commands.
  std::string text;
  int step_command_count = 0;
  // The files that those commands are redirected to, which are in no step's definition.
  std::string step_redirections;
  // The values of their --label options, without quotes.
  std::set<std::string> step_labels;
};

// Only a shell script has `baton` commands and trailing comments removed.
ScriptLogic ExtractScriptLogic(std::string_view script, bool is_shell_script);

// Returns whether `script`, with the content `text`, is run by a shell.
bool IsShellScript(absl::Span<const std::string> argv, const Script& script, std::string_view text);

}  // namespace baton::run

#endif  // BATON_APPS_RUN_HOST_SCRIPT_IDENTITY_H_

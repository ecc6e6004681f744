#include "baton/apps/run/host/script_identity.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "baton/base/file_util.h"
#include "baton/base/string_util.h"

namespace baton::run {
namespace {

constexpr std::string_view kShells[] = {"ash", "bash", "dash", "ksh", "mksh", "sh", "zsh"};
// Each may be followed by a version number.
constexpr std::string_view kInterpreters[] = {"bun",  "deno",   "node", "perl", "php",
                                              "pwsh", "python", "ruby", "tsx",  "uv"};
// After these words, the next word is a command name.
constexpr std::string_view kCommandPrefixes[] = {"!",  "{",    "do",   "elif",  "else", "exec",
                                                 "if", "then", "time", "until", "while"};

bool IsRegularFile(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored);
}

bool IsInterpreter(std::string_view program) {
  const std::string name = GetBaseName(program);
  return std::ranges::contains(kInterpreters, name.substr(0, name.find_first_of("0123456789")));
}

std::string SearchPath(const std::string& program) {
  if (program.contains('/')) return program;
  const char* search_path = std::getenv("PATH");
  for (const std::string_view directory :
       absl::StrSplit(search_path != nullptr ? search_path : "", ':')) {
    std::string path = absl::StrCat(directory.empty() ? "." : directory, "/", program);
    if (access(path.c_str(), X_OK) == 0 && IsRegularFile(path)) return path;
  }
  return "";
}

bool IsAssignment(std::string_view word) {
  const size_t equals = word.find('=');
  return equals != 0 && equals != std::string_view::npos &&
         std::ranges::all_of(word.substr(0, equals),
                             [](char c) { return absl::ascii_isalnum(c) || c == '_'; });
}

// Rewrites a shell script as its tokens, with each `baton` command reduced to that one word.
class ShellNormalizer {
 public:
  explicit ShellNormalizer(std::string_view script) : rest_(script) {}

  ScriptLogic Normalize() {
    std::string text = ReadCommands(/*is_nested=*/false);
    return {std::move(text), step_command_count_, std::move(step_redirections_),
            std::move(step_labels_)};
  }

 private:
  struct HereDocument {
    std::string delimiter;
    bool belongs_to_step = false;
  };
  // The simple command that is being read.
  struct Command {
    std::string text;
    bool has_name = false;
    bool is_step = false;
  };

  // Reads to the end of the script or, if `is_nested`, through the closing parenthesis.
  std::string ReadCommands(bool is_nested) {
    std::string text;
    std::string line;
    Command command;
    const auto end_command = [&](std::string_view separator) {
      absl::StrAppend(&line, command.is_step ? "baton " : command.text, separator);
      command = {};
    };
    for (int depth = 0; SkipBlanks();) {
      if (Consume("\n")) {
        end_command("");
        if (!absl::StrReplaceAll(line, {{"baton ", ""}, {";", ""}}).empty())
          absl::StrAppend(&text, line, "\n");
        line.clear();
        text += ReadHereDocuments();
      } else if (rest_[0] == '<' || rest_[0] == '>' || rest_.starts_with("&>")) {
        ReadRedirection(command);
      } else if (std::string_view(";&|()").contains(rest_[0])) {
        const std::string_view separator = Take(1);
        depth += (separator == "(") - (separator == ")");
        if (is_nested && depth < 0) break;
        end_command(separator);
      } else {
        AddWord(ReadWord(), command, line);
      }
    }
    end_command("");
    return text + line;
  }

  void AddWord(const std::string& word, Command& command, std::string& line) {
    if (!command.has_name && std::ranges::contains(kCommandPrefixes, word)) {
      absl::StrAppend(&line, word, " ");
      return;
    }
    if (!command.has_name && !IsAssignment(word)) {
      const std::string name =
          GetBaseName(absl::StrReplaceAll(word, {{"\"", ""}, {"'", ""}, {"{", ""}, {"}", ""}}));
      command.has_name = true;
      command.is_step = name == "baton" || name == "$BATON";
      step_command_count_ += command.is_step;
    }
    if (command.is_step && (command.text.ends_with(" --label ") || word.starts_with("--label="))) {
      step_labels_.insert(absl::StrReplaceAll(word, {{"--label=", ""}, {"\"", ""}, {"'", ""}}));
    }
    absl::StrAppend(&command.text, word, " ");
  }

  void ReadRedirection(Command& command) {
    const std::string_view redirection =
        Take(std::min(rest_.find_first_not_of("<>&|-"), rest_.size()));
    SkipBlanks();
    // A process substitution.
    const std::string target = Consume("(") ? ReadCommands(/*is_nested=*/true) : ReadWord();
    absl::StrAppend(&command.text, redirection, target, " ");
    if (command.is_step && redirection.ends_with('>') && !target.starts_with("/dev/"))
      absl::StrAppend(&step_redirections_, redirection, target, " ");
    if (redirection == "<<" || redirection == "<<-") {
      here_documents_.push_back(
          {absl::StrReplaceAll(target, {{"\"", ""}, {"'", ""}, {"\\", ""}}), command.is_step});
    }
  }

  std::string ReadHereDocuments() {
    std::string text;
    for (const HereDocument& document : std::exchange(here_documents_, {})) {
      while (!rest_.empty()) {
        const std::string_view line = Take(std::min(rest_.find('\n'), rest_.size() - 1) + 1);
        if (!document.belongs_to_step) text += line;
        if (absl::StripAsciiWhitespace(line) == document.delimiter) break;
      }
    }
    return text;
  }

  std::string ReadWord() {
    std::string word;
    bool is_quoted = false;
    int brace_depth = 0;
    while (!rest_.empty() &&
           (is_quoted || brace_depth > 0 || !std::string_view(" \t\n;&|()<>").contains(rest_[0]))) {
      if (Consume("\\\n")) continue;
      if (rest_.starts_with("$((")) {
        word += TakeThrough("))", 3);
      } else if (Consume("$(")) {
        absl::StrAppend(&word, "$(", ReadCommands(/*is_nested=*/true), ")");
      } else if (rest_[0] == '\\') {
        word += Take(2);
      } else if (rest_[0] == '`' || (rest_[0] == '\'' && !is_quoted)) {
        word += TakeThrough(rest_.substr(0, 1), 1);
      } else {
        brace_depth += rest_.starts_with("${") - (brace_depth > 0 && rest_[0] == '}');
        is_quoted ^= rest_[0] == '"';
        word += Take(1);
      }
    }
    return word;
  }

  // Skips a comment too. Returns whether any input is left.
  bool SkipBlanks() {
    while (Consume(" ") || Consume("\t") || Consume("\\\n")) {
    }
    if (rest_.starts_with('#')) Take(rest_.find('\n'));
    return !rest_.empty();
  }

  bool Consume(std::string_view prefix) {
    if (!rest_.starts_with(prefix)) return false;
    rest_.remove_prefix(prefix.size());
    return true;
  }

  std::string_view Take(size_t size) {
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::string_view TakeThrough(std::string_view terminator, size_t offset) {
    return Take(std::min(rest_.find(terminator, offset), rest_.size()) + terminator.size());
  }

  std::string_view rest_;
  std::vector<HereDocument> here_documents_;
  int step_command_count_ = 0;
  std::string step_redirections_;
  std::set<std::string> step_labels_;
};

// Removes blank lines and lines that are only a comment, except inside a multi-line string.
std::string RemoveCommentLines(std::string_view script) {
  std::string text;
  bool is_in_string = false;
  for (const std::string_view line : absl::StrSplit(script, '\n')) {
    const std::string_view code = absl::StripAsciiWhitespace(line);
    if (!is_in_string && (code.empty() || code.starts_with('#') || code.starts_with("//")))
      continue;
    absl::StrAppend(&text, line, "\n");
    for (const std::string_view quote : {R"(""")", "'''", "`"}) {
      for (size_t index = 0; (index = code.find(quote, index)) != std::string_view::npos;
           index += quote.size())
        is_in_string = !is_in_string;
    }
  }
  return text;
}

}  // namespace

bool IsShell(std::string_view program) {
  return std::ranges::contains(kShells, GetBaseName(program));
}

std::optional<size_t> FindInlineScript(absl::Span<const std::string> argv, size_t shell_index) {
  bool has_command_flag = false;
  for (size_t i = shell_index + 1; i < argv.size(); ++i) {
    const std::string& word = argv[i];
    if (!word.starts_with('-') && !word.starts_with('+'))
      return has_command_flag ? std::optional(i) : std::nullopt;
    if (word.starts_with("--")) continue;
    has_command_flag |= word.contains('c');
    // As in `-eo pipefail`.
    if (word.contains('o') || word.contains('O')) ++i;
  }
  return std::nullopt;
}

std::optional<Script> FindScript(absl::Span<const std::string> argv) {
  size_t index = 0;
  if (GetBaseName(argv[0]) == "env") {
    for (++index;
         index + 1 < argv.size() && (argv[index].starts_with('-') || IsAssignment(argv[index]));)
      ++index;
  }
  if (index == argv.size()) return std::nullopt;
  const bool is_shell = IsShell(argv[index]);
  if (!is_shell && !IsInterpreter(argv[index])) {
    const std::string path = SearchPath(argv[index]);
    const std::string magic =
        ReadAt(Open(path, O_RDONLY | O_NONBLOCK).value_or(Fd()).get(), 0, 4).value_or("");
    if (magic.empty() || magic == "\177ELF") return std::nullopt;
    return Script{GetAbsolutePath(path), index};
  }
  if (is_shell && FindInlineScript(argv, index)) return std::nullopt;
  for (++index; index < argv.size(); ++index) {
    if (!is_shell && (argv[index] == "-c" || argv[index] == "-e" || argv[index] == "-m")) break;
    // The shell reads its script from stdin.
    if (is_shell && argv[index].starts_with('-') && !argv[index].starts_with("--") &&
        argv[index].contains('s'))
      break;
    if (IsRegularFile(argv[index])) return Script{GetAbsolutePath(argv[index]), index};
  }
  return std::nullopt;
}

bool IsShellScript(absl::Span<const std::string> argv, const Script& script,
                   std::string_view text) {
  if (std::ranges::any_of(argv.first(script.index), IsShell)) return true;
  if (std::ranges::any_of(argv.first(script.index), IsInterpreter)) return false;
  if (!text.starts_with("#!")) return true;
  const std::vector<std::string_view> words =
      absl::StrSplit(text.substr(2, text.find('\n') - 2), absl::ByAnyChar(" \t\r"));
  return std::ranges::any_of(words, IsShell);
}

ScriptLogic ExtractScriptLogic(std::string_view script, bool is_shell_script) {
  const std::string text = absl::StrReplaceAll(StripBom(script), {{"\r\n", "\n"}}) + "\n";
  ScriptLogic logic =
      is_shell_script ? ShellNormalizer(text).Normalize() : ScriptLogic{RemoveCommentLines(text)};
  if (text.starts_with("#!")) logic.text.insert(0, text.substr(0, text.find('\n') + 1));
  return logic;
}

}  // namespace baton::run

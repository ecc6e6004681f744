// Declares a command's options. It stands between the subcommands and CLI11, whose header takes
// longer to compile than all of them together.

#ifndef BATON_CLI_COMMAND_H_
#define BATON_CLI_COMMAND_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace CLI {
class App;
}

namespace baton::cli {

// A handle, cheap to copy. The variables that it sets must live until the action has run.
class Command {
 public:
  // Returns the exit code. An error is printed, and exits 2 if it is InvalidArgument, else 1.
  using Action = std::function<absl::StatusOr<int>()>;

  Command(CLI::App& app, Action& chosen_action) : app_(&app), chosen_action_(&chosen_action) {}

  Command AddSubcommand(const std::string& name, const std::string& help);

  // Omits it from the help: it is for Baton's own use.
  Command& SetHidden();

  // `spec` is "--name VALUE", "-o,--name VALUE", or "VALUE" for a positional argument. Numbers
  // and durations ("90s", "10m", "7d"; a bare number is seconds) may not be negative.
  Command& AddOption(const std::string& spec, std::string& value, const std::string& help);
  Command& AddOption(const std::string& spec, std::optional<std::string>& value,
                     const std::string& help);
  Command& AddOption(const std::string& spec, std::vector<std::string>& values,
                     const std::string& help);
  Command& AddOption(const std::string& spec, std::optional<int64_t>& value,
                     const std::string& help);
  Command& AddOption(const std::string& spec, std::optional<double>& value,
                     const std::string& help);
  Command& AddOption(const std::string& spec, std::optional<absl::Duration>& value,
                     const std::string& help);
  Command& AddFlag(const std::string& name, bool& value, const std::string& help);
  // Applies to the option that was added last.
  Command& SetRequired();
  // Up to `max_count` positional arguments, which options may follow.
  Command& AddPositionals(const std::string& name, std::vector<std::string>& words, int max_count,
                          const std::string& help);
  // Everything from the first word that is not an option, or after "--".
  Command& AddTrailingArguments(const std::string& name, std::vector<std::string>& words,
                                const std::string& help);

  void SetAction(Action action);

  // Returns a script for bash or zsh that completes this command's subcommands and options.
  absl::StatusOr<std::string> MakeCompletionScript(const std::string& shell) const;

 private:
  CLI::App* app_;
  Action* chosen_action_;
};

// Not thread-safe.
class CommandLineParser {
 public:
  struct Result {
    // Null if the command line asks for `text`, or names no command; `text` is then the help.
    Command::Action action;
    std::string text;
    bool is_text_requested = false;
  };

  explicit CommandLineParser(const std::function<void(Command)>& declare);
  CommandLineParser(const CommandLineParser&) = delete;
  CommandLineParser& operator=(const CommandLineParser&) = delete;
  ~CommandLineParser();

  // `arguments` omit the program's name. A usage error is InvalidArgument. It does not reset the
  // variables that an earlier call has set.
  absl::StatusOr<Result> Parse(const std::vector<std::string>& arguments);

 private:
  const std::unique_ptr<CLI::App> app_;
  Command::Action chosen_action_;
};

// Parses `arguments`, runs the action of the command that they name, and returns the exit code.
int RunCommandLine(const std::vector<std::string>& arguments,
                   const std::function<void(Command)>& declare);

// Both turn a result into that of an action. The first prints `text` to stdout.
absl::StatusOr<int> PrintOutput(const absl::StatusOr<std::string>& text);
absl::StatusOr<int> PrintMessage(const absl::StatusOr<std::string>& message);

}  // namespace baton::cli

#endif  // BATON_CLI_COMMAND_H_

#include "baton/cli/command.h"

#include <unistd.h>

#include <ranges>
#include <sstream>
#include <utility>

#include "CLI/CLI.hpp"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "baton/base/diagnostics.h"
#include "baton/base/file_util.h"
#include "baton/base/status.h"
#include "baton/base/version.h"

namespace baton::cli {
namespace {

// CLI11 gives meanings of its own to "[a,b]", "{}", "%%", "++" and "". A value that could be one of
// those passes through it behind this byte.
constexpr char kEscapeByte = '\x01';

std::string EscapeArgument(std::string word) {
  const size_t equals = word.starts_with("--") ? word.find('=') : std::string::npos;
  const size_t value = equals == std::string::npos ? 0 : equals + 1;
  if (word[value] == '\0' || absl::StrContains("[{%+\x01", word[value]))
    word.insert(value, 1, kEscapeByte);
  return word;
}

std::string UnescapeArgument(std::string word) {
  const size_t value = word.starts_with("--") ? word.find('=') + 1 : 0;
  if (word[value] == kEscapeByte) word.erase(value, 1);
  return word;
}

// Adds an option that passes each value to `parse`, which returns whether it is `expected`.
CLI::Option* AddParsedOption(CLI::App& app, const std::string& spec, const std::string& help,
                             const std::string& expected,
                             const std::function<bool(const std::string&)>& parse) {
  const std::pair<std::string, std::string> words = absl::StrSplit(spec, ' ');
  const auto callback = [=](const CLI::results_t& values) {
    for (const std::string& escaped : values) {
      const std::string value = UnescapeArgument(escaped);
      if (parse(value)) continue;
      throw CLI::ValidationError(words.first, absl::StrCat("'", value, "' is not ", expected));
    }
    return true;
  };
  return app.add_option(words.first, callback, help)->type_name(words.second);
}

// Appends "@PATH: WORD..." for the command and for each of its subcommands.
void AppendCompletionWords(const CLI::App& app, const std::string& path, std::string& table) {
  const auto shown =
      app.get_subcommands([](const CLI::App* sub) { return !sub->get_group().empty(); });
  absl::StrAppend(&table, "@", path, ":");
  for (const CLI::App* sub : shown) absl::StrAppend(&table, " ", sub->get_name());
  for (const CLI::Option* option : app.get_options()) {
    for (const std::string& name : option->get_lnames()) absl::StrAppend(&table, " --", name);
  }
  for (const CLI::App* sub : shown)
    AppendCompletionWords(*sub, path + " " + sub->get_name(), table);
}

}  // namespace

CommandLineParser::CommandLineParser(const std::function<void(Command)>& declare)
    : app_(std::make_unique<CLI::App>("Runs commands and agents. Nothing passes without proof, and "
                                      "nothing finished is done twice.",
                                      "baton")) {
  app_->set_version_flag("--version", absl::StrCat("baton ", kVersion));
  declare(Command(*app_, chosen_action_));
}

CommandLineParser::~CommandLineParser() = default;

absl::StatusOr<CommandLineParser::Result> CommandLineParser::Parse(
    const std::vector<std::string>& arguments) {
  CLI::App& app = *app_;
  chosen_action_ = nullptr;
  try {
    app.parse(arguments | std::views::reverse | std::views::transform(EscapeArgument) |
              std::ranges::to<std::vector>());
  } catch (const CLI::Success& success) {
    std::ostringstream text;
    app.exit(success, text);
    return Result{.text = text.str(), .is_text_requested = true};
  } catch (const CLI::ParseError& error) {
    std::string path = "baton";
    for (const CLI::App* command = &app; !command->get_subcommands().empty();) {
      command = command->get_subcommands().front();
      absl::StrAppend(&path, " ", command->get_name());
    }
    return InvalidError(
        absl::StrReplaceAll(absl::StripPrefix(error.what(), "baton: "), {{"\x01", ""}}), "\nSee `",
        path, " --help`.");
  }
  return chosen_action_ ? Result{chosen_action_} : Result{.text = app.help()};
}

int RunCommandLine(const std::vector<std::string>& arguments,
                   const std::function<void(Command)>& declare) {
  constexpr int kExitFailed = 1;
  constexpr int kExitUsage = 2;
  CommandLineParser parser(declare);
  const absl::StatusOr<int> exit_code = [&]() -> absl::StatusOr<int> {
    ABSL_ASSIGN_OR_RETURN(const CommandLineParser::Result parsed, parser.Parse(arguments));
    if (parsed.action) return parsed.action();
    if (parsed.is_text_requested) return PrintOutput(parsed.text);
    WriteAll(STDERR_FILENO, parsed.text).IgnoreError();
    return kExitUsage;
  }();
  if (exit_code.ok()) return *exit_code;
  PrintDiagnostic(exit_code.status().message());
  return absl::IsInvalidArgument(exit_code.status()) ? kExitUsage : kExitFailed;
}

absl::StatusOr<int> PrintOutput(const absl::StatusOr<std::string>& text) {
  ABSL_RETURN_IF_ERROR(text.status());
  ABSL_RETURN_IF_ERROR(AnnotateStatus("stdout", WriteAll(STDOUT_FILENO, *text)));
  return 0;
}

absl::StatusOr<int> PrintMessage(const absl::StatusOr<std::string>& message) {
  ABSL_RETURN_IF_ERROR(message.status());
  PrintDiagnostic(*message);
  return 0;
}

Command Command::AddSubcommand(const std::string& name, const std::string& help) {
  app_->require_subcommand(0, 1);
  // Without the second call, "--" would hand the words after it back to the parent.
  return {*app_->add_subcommand(name, help)->subcommand_fallthrough(false), *chosen_action_};
}

Command& Command::AddOption(const std::string& spec, std::string& value, const std::string& help) {
  AddParsedOption(*app_, spec, help, "", [&value](const std::string& text) {
    value = text;
    return true;
  });
  return *this;
}

Command& Command::AddOption(const std::string& spec, std::optional<std::string>& value,
                            const std::string& help) {
  AddParsedOption(*app_, spec, help, "", [&value](const std::string& text) {
    value = text;
    return true;
  });
  return *this;
}

Command& Command::AddOption(const std::string& spec, std::vector<std::string>& values,
                            const std::string& help) {
  AddParsedOption(*app_, spec, help, "", [&values](const std::string& text) {
    values.push_back(text);
    return true;
  })->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  return *this;
}

Command& Command::AddOption(const std::string& spec, std::optional<int64_t>& value,
                            const std::string& help) {
  AddParsedOption(*app_, spec, help, "a whole number, 0 or more",
                  [&value](const std::string& text) {
                    return absl::SimpleAtoi(text, &value.emplace()) && *value >= 0;
                  });
  return *this;
}

Command& Command::AddOption(const std::string& spec, std::optional<double>& value,
                            const std::string& help) {
  AddParsedOption(*app_, spec, help, "a number, 0 or more", [&value](const std::string& text) {
    return absl::SimpleAtod(text, &value.emplace()) && *value >= 0;
  });
  return *this;
}

Command& Command::AddOption(const std::string& spec, std::optional<absl::Duration>& value,
                            const std::string& help) {
  AddParsedOption(
      *app_, spec, help, "a duration such as 90s or 10m", [&value](const std::string& text) {
        absl::Duration& parsed = value.emplace();
        if (std::string_view days = text; absl::ConsumeSuffix(&days, "d") &&
                                          absl::ParseDuration(absl::StrCat(days, "h"), &parsed)) {
          parsed *= 24;
          return parsed >= absl::ZeroDuration();
        }
        return (absl::ParseDuration(text, &parsed) || absl::ParseDuration(text + "s", &parsed)) &&
               parsed >= absl::ZeroDuration();
      });
  return *this;
}

Command& Command::AddFlag(const std::string& name, bool& value, const std::string& help) {
  app_->add_flag_callback(name, [&value] { value = true; }, help);
  return *this;
}

Command& Command::SetHidden() {
  app_->group("");
  return *this;
}

Command& Command::SetRequired() {
  app_->get_options().back()->required();
  return *this;
}

Command& Command::AddPositionals(const std::string& name, std::vector<std::string>& words,
                                 int max_count, const std::string& help) {
  AddOption(name, words, help);
  app_->get_options()
      .back()
      ->expected(1, max_count)
      ->multi_option_policy(CLI::MultiOptionPolicy::Throw);
  return *this;
}

Command& Command::AddTrailingArguments(const std::string& name, std::vector<std::string>& words,
                                       const std::string& help) {
  AddOption(name, words, help);
  app_->get_options().back()->expected(1, -1)->allow_extra_args(false);
  app_->positionals_at_end();
  return *this;
}

absl::StatusOr<std::string> Command::MakeCompletionScript(const std::string& shell) const {
  std::string table;
  AppendCompletionWords(*app_, "baton", table);
  // The function looks up the words that may follow the subcommands so far; after "--", files do.
  if (shell != "bash" && shell != "zsh")
    return absl::InvalidArgumentError("the shell must be bash or zsh");
  return absl::StrCat(shell == "zsh" ? "autoload -U +X bashcompinit && bashcompinit\n" : "",
                      "_baton() {\n  local table='", table, R"(' at=baton word
  for word in "${COMP_WORDS[@]:1:$((COMP_CWORD - 1))}"; do
    [[ $word == -- ]] && return
    [[ $table == *"@$at $word:"* ]] && at="$at $word"
  done
  table=${table#*"@$at:"}
  COMPREPLY=($(compgen -W "${table%%@*}" -- "${COMP_WORDS[COMP_CWORD]}"))
}
complete -o default -F _baton baton
)");
}

void Command::SetAction(Action action) {
  // CLI11 calls a subcommand's callback before its parent's.
  app_->callback([chosen = chosen_action_, action = std::move(action)] {
    if (!*chosen) *chosen = action;
  });
}

}  // namespace baton::cli

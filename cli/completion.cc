#include <memory>

#include "baton/cli/subcommands.h"

namespace baton::cli {

void AddCompletion(Command baton) {
  const auto shell = std::make_shared<std::string>();
  baton.AddSubcommand("completion", "Print a script for tab completion")
      .AddOption("SHELL", *shell, "bash or zsh")
      .SetRequired()
      .SetAction([baton, shell] { return PrintOutput(baton.MakeCompletionScript(*shell)); });
}

}  // namespace baton::cli

#ifndef BATON_APPS_RUN_UI_TERMINAL_PROMPT_H_
#define BATON_APPS_RUN_UI_TERMINAL_PROMPT_H_

#include <optional>
#include <stop_token>
#include <string_view>

namespace baton::run {

// Returns whether stdin and stderr are a terminal whose foreground process group is this one.
bool CanPrompt();

// Prints `prompt` until the user enters a line that starts with one of `choices`, in either case.
// Returns std::nullopt at end of file, or on a stop request. Input typed earlier is discarded.
std::optional<char> PromptForChoice(std::string_view prompt, std::string_view choices,
                                    const std::stop_token& stop);

}  // namespace baton::run

#endif  // BATON_APPS_RUN_UI_TERMINAL_PROMPT_H_

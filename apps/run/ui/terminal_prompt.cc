#include "baton/apps/run/ui/terminal_prompt.h"

#include <termios.h>
#include <unistd.h>

#include "absl/strings/ascii.h"
#include "baton/base/deadline.h"
#include "baton/base/posix_io.h"

namespace baton::run {

bool CanPrompt() { return isatty(STDERR_FILENO) == 1 && tcgetpgrp(STDIN_FILENO) == getpgrp(); }

std::optional<char> PromptForChoice(std::string_view prompt, std::string_view choices,
                                    const std::stop_token& stop) {
  tcflush(STDIN_FILENO, TCIFLUSH);
  while (posix::WriteAll(STDERR_FILENO, prompt)) {
    char line[4096];
    const bool is_readable =
        WaitReadable(STDIN_FILENO, Deadline::Never(), stop) == WaitResult::kReady;
    const size_t size =
        is_readable ? posix::ReadSome(STDIN_FILENO, line, sizeof line).value_or(0) : 0;
    if (size == 0) break;
    const std::string_view answer = absl::StripAsciiWhitespace(std::string_view(line, size));
    if (!answer.empty() && choices.contains(absl::ascii_tolower(answer[0])))
      return absl::ascii_tolower(answer[0]);
  }
  std::ignore = posix::WriteAll(STDERR_FILENO, "\n");
  return std::nullopt;
}

}  // namespace baton::run

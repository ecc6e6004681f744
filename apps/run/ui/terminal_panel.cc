#include "baton/apps/run/ui/terminal_panel.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <string_view>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "baton/base/file_util.h"

namespace baton::run {
namespace {

constexpr std::string_view kSaveCursor = "\0337";
constexpr std::string_view kRestoreCursor = "\0338";
// Scrolls the whole screen again, and erases what lies after the cursor.
constexpr std::string_view kReleaseRows = "\0337\033[r\0338\033[J";

std::atomic<bool> has_reserved_rows = false;

winsize GetTerminalSize() {
  winsize size{};
  ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
  return size;
}

void ReleaseRows() {
  if (has_reserved_rows.exchange(false))
    std::ignore = write(STDERR_FILENO, kReleaseRows.data(), kReleaseRows.size());
}

// On Ctrl-Z the shell gets its whole screen back.
void HandleSuspend(int) {
  ReleaseRows();
  raise(SIGSTOP);
}

bool IsVariableSet(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr && *value != '\0';
}

}  // namespace

bool TerminalPanel::IsSupported() {
  return GetTerminalSize().ws_row >= 2 * kRowCount && !IsVariableSet("NO_COLOR") &&
         IsVariableSet("TERM") && std::string_view(std::getenv("TERM")) != "dumb";
}

int TerminalPanel::GetWidth() { return GetTerminalSize().ws_col; }

TerminalPanel::TerminalPanel() { std::signal(SIGTSTP, HandleSuspend); }

TerminalPanel::~TerminalPanel() {
  std::signal(SIGTSTP, SIG_DFL);
  ReleaseRows();
}

void TerminalPanel::Draw(const std::vector<std::string>& lines) {
  const winsize size = GetTerminalSize();
  if (size.ws_row != height_) ReleaseRows();
  height_ = size.ws_row;
  if (height_ < 2 * kRowCount || tcgetpgrp(STDERR_FILENO) != getpgrp()) return;

  const int top = height_ - kRowCount;
  std::string text;
  if (!has_reserved_rows.exchange(true)) {
    // Down and up again scrolls the cursor clear of the panel, and keeps its column.
    for (int i = 0; i < kRowCount; ++i) text += "\033D";
    absl::StrAppend(&text, "\033[", kRowCount, "A");
  }
  // The region is set every time, since a resize resets it. Wrapping is off for the panel's lines.
  absl::StrAppend(&text, kSaveCursor, "\033[1;", top, "r\033[?7l");
  int row = top;
  for (const std::string& line : lines) {
    absl::StrAppend(&text, "\033[", ++row, ";1H\033[0m\033[K", line);
  }
  absl::StrAppend(&text, "\033[?7h", kRestoreCursor);
  // One write, so that the program's output cannot be interleaved with it.
  WriteAll(STDERR_FILENO, text).IgnoreError();
}

}  // namespace baton::run

#ifndef BATON_APPS_RUN_UI_TERMINAL_PANEL_H_
#define BATON_APPS_RUN_UI_TERMINAL_PANEL_H_

#include <string>
#include <vector>

namespace baton::run {

// The bottom rows of the terminal on stderr. The rest becomes a scrolling region, so a program can
// write and prompt there as usual. Only one may exist. Not thread-safe.
class TerminalPanel {
 public:
  static constexpr int kRowCount = 6;

  // False under NO_COLOR, on a dumb or short terminal, and on anything but a terminal.
  static bool IsSupported();
  static int GetWidth();

  TerminalPanel();
  ~TerminalPanel();

  // `lines` has kRowCount elements. Does nothing while the process is in the background.
  void Draw(const std::vector<std::string>& lines);

 private:
  int height_ = 0;
};

}  // namespace baton::run

#endif  // BATON_APPS_RUN_UI_TERMINAL_PANEL_H_

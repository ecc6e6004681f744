// Shows a run's progress on stderr.

#ifndef BATON_APPS_RUN_UI_PROGRESS_DISPLAY_H_
#define BATON_APPS_RUN_UI_PROGRESS_DISPLAY_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/time/time.h"
#include "baton/apps/run/ui/terminal_panel.h"
#include "baton/base/mutex.h"
#include "baton/contract/call.h"

namespace baton::run {

// On a terminal, a panel below the program's own output; elsewhere, plain lines. Thread-safe.
class ProgressDisplay {
 public:
  struct Totals {
    int64_t started_count = 0;
    int64_t replayed_count = 0;
    int64_t failed_count = 0;
    bool has_agent_calls = false;
    UsageTotals usage;
  };

  struct BatchProgress {
    int64_t done_count = 0;
    int64_t total_count = 0;
    // False while more items may arrive.
    bool is_total_known = false;
  };

  ProgressDisplay();

  void ShowPhase(std::string_view title);
  void ShowMessage(std::string_view message);
  // `key` pairs these two. An empty `failure` is a pass.
  void ShowStart(const std::string& key, std::string_view label);
  void ShowEnd(const std::string& key, std::string_view failure, const UsageTotals& usage);
  // The panel shows the last entry of the transcript at `path` beside the running step `label`.
  void WatchTranscript(std::string_view label, std::string path);
  // For a step that has neither passed nor failed.
  void DiscardStart(const std::string& key);
  // `label` is empty if only the count is known.
  void ShowReplay(std::string_view label, int64_t count = 1);
  // `owner` identifies a batch. While there is one, steps get no lines of their own.
  void ShowProgress(const void* owner, BatchProgress progress);
  void EndProgress(const void* owner);
  // Tokens and cost are shown only after this.
  void NoteAgentCall();

  // Redraws the panel. Call it several times a second.
  void Refresh();
  // Removes the panel. Later output is plain lines.
  Totals Close();

 private:
  struct RunningStep {
    std::string label;
    absl::Duration started_at;
    int64_t sequence_number;
    std::string transcript_path;
  };
  struct Batch {
    BatchProgress progress;
    absl::Duration started_at;
    absl::Duration printed_at;
    // Totals::replayed_count when it started.
    int64_t initial_replayed_count = 0;
  };

  // Returns ", ETA 1m05s", or nothing if it cannot be estimated.
  std::string FormatEta(const Batch& batch) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  std::vector<std::string> RenderPanel(int width) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Mutex mutex_;
  std::optional<TerminalPanel> panel_ ABSL_GUARDED_BY(mutex_);
  std::vector<std::string> recent_phases_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, RunningStep> running_steps_ ABSL_GUARDED_BY(mutex_);
  std::map<const void*, Batch> batches_ ABSL_GUARDED_BY(mutex_);
  Totals totals_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace baton::run

#endif  // BATON_APPS_RUN_UI_PROGRESS_DISPLAY_H_

#ifndef BATON_APPS_RUN_UI_PROGRESS_WATCHER_H_
#define BATON_APPS_RUN_UI_PROGRESS_WATCHER_H_

#include <string>

#include "absl/functional/function_ref.h"
#include "baton/apps/run/ui/progress_display.h"
#include "baton/sidecar/follower.h"

namespace baton::run {

// Feeds the display for a program that reads the handoff itself, from the files that it writes.
// Not thread-safe.
class ProgressWatcher {
 public:
  // Lines that are already in the sidecar belong to earlier attempts.
  ProgressWatcher(const std::string& events_path, const std::string& progress_path,
                  ProgressDisplay& display);

  // Shows the lines written since the last call, unless `is_host_writing` returns true.
  void ShowNewEvents(absl::FunctionRef<bool()> is_host_writing);

  // Only Baton's own library reports how many calls it replayed.
  bool has_replay_count() const { return has_replay_count_; }

 private:
  Follower events_;
  Follower progress_;
  ProgressDisplay& display_;
  bool has_replay_count_ = false;
};

}  // namespace baton::run

#endif  // BATON_APPS_RUN_UI_PROGRESS_WATCHER_H_

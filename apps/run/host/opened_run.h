// A locked run whose journal is loaded, and whose crashed launches are recovered.

#ifndef BATON_APPS_RUN_HOST_OPENED_RUN_H_
#define BATON_APPS_RUN_HOST_OPENED_RUN_H_

#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "baton/apps/run/store/environment_store.h"
#include "baton/apps/run/store/run_directory.h"
#include "baton/apps/run/store/step_history.h"
#include "baton/apps/run/store/workspace.h"
#include "baton/journal/journal.h"
#include "baton/runner/runner.h"

namespace baton::run {

// Only `journal`, `workspace`, `environments` and Annotate are thread-safe.
class OpenedRun {
 public:
  struct Options {
    // Absolute. Empty for that of the latest attempt.
    std::string workspace;
    // False under another host, where a step replays by its content alone.
    bool tracks_changes = true;
    // Works on a copy of the journal, and changes no file or process.
    bool read_only = false;
    // How long an engine of a crashed attempt may still run.
    absl::Duration engine_deadline = kDefaultDeadline;
    // Ends the wait for such an engine or command.
    std::stop_token stop;
  };

  // Refuses a journal that is missing, or has fewer records than the run has recorded.
  static absl::StatusOr<std::unique_ptr<OpenedRun>> Open(RunDirectory directory, Options options);

  // Loads and recovers the journal again, after the program may have written it. Pointers into the
  // previous history become invalid.
  absl::Status Reload();

  // These rebuild `workspace` and `environments` with the exclusions that `state` has now.
  void UpdateWorkspace();
  void UpdateEnvironments();

  absl::Status Annotate(const RunNote& note, Durability durability = Durability::kSynced);
  // Writes run.json, unless the run is read-only.
  absl::Status SaveState();

  const RunPaths& paths() const { return directory_.paths(); }
  RunState& state() { return directory_.state(); }
  Journal& journal() { return *journal_; }
  // It follows the journal until Journal::Unlock.
  const StepHistory& history() const { return history_; }
  Workspace& workspace() { return *workspace_; }
  EnvironmentStore& environments() { return *environments_; }
  bool tracks_changes() const { return options_.tracks_changes; }

 private:
  OpenedRun(RunDirectory directory, Options options)
      : directory_(std::move(directory)), options_(std::move(options)) {}

  absl::Status Load(const std::stop_token& stop);
  absl::Status CheckRecordCount(int64_t record_count) const;
  absl::Status EstimateEndOfCrashedAttempt();

  RunDirectory directory_;
  Options options_;
  StepHistory history_;
  std::unique_ptr<Journal> journal_;
  std::optional<Workspace> workspace_;
  std::optional<EnvironmentStore> environments_;
};

// The host rewrites the heartbeat file at this interval. It holds the number of synced records.
inline constexpr std::chrono::milliseconds kHeartbeatInterval(100);
// A crashed attempt is taken to have ended this long after its last heartbeat.
inline constexpr std::chrono::milliseconds kHeartbeatMargin(300);

}  // namespace baton::run

#endif  // BATON_APPS_RUN_HOST_OPENED_RUN_H_

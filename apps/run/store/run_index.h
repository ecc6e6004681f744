// Finds runs under $XDG_STATE_HOME/baton/runs. Each workspace has a directory there, which holds
// its runs, a link to each run that has a --dir, and links to the latest runs.

#ifndef BATON_APPS_RUN_STORE_RUN_INDEX_H_
#define BATON_APPS_RUN_STORE_RUN_INDEX_H_

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "baton/apps/run/store/run_directory.h"
#include "baton/apps/run/store/run_paths.h"
#include "baton/base/file_descriptor.h"

namespace baton::run {

// The runs of the working directory. It is locked, so that of two identical commands the second
// sees the run of the first.
class WorkspaceIndex {
 public:
  // A workspace that was renamed keeps its runs.
  static absl::StatusOr<WorkspaceIndex> Open();

  // Returns the latest run that was registered under `command_key`.
  std::optional<RunPaths> FindLatestRun(std::string_view command_key) const;
  // Returns a path that no run has.
  std::string MakeRunPath() const;
  // Makes `run` the latest, durably.
  absl::Status Register(const RunDirectory& run, std::string_view command_key) const;

 private:
  WorkspaceIndex(std::string directory, Fd lock)
      : directory_(std::move(directory)), lock_(std::move(lock)) {}

  std::string GetCommandLink(std::string_view command_key) const;

  std::string directory_;
  Fd lock_;
};

struct IndexedRun {
  RunPaths paths;
  RunState state;
};

// Returns the runs of the nearest workspace that contains the working directory, or those of all
// workspaces. The latest is first. A run whose state cannot be read is omitted.
absl::StatusOr<std::vector<IndexedRun>> ListRuns(bool all_workspaces);

// `run` is a directory or a short id. Empty means the run that this process is part of, or else the
// latest run of the nearest workspace.
absl::StatusOr<RunPaths> FindRun(const std::string& run);

}  // namespace baton::run

#endif  // BATON_APPS_RUN_STORE_RUN_INDEX_H_

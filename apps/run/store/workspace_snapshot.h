// Detects the files that changed since an attempt ended.

#ifndef BATON_APPS_RUN_STORE_WORKSPACE_SNAPSHOT_H_
#define BATON_APPS_RUN_STORE_WORKSPACE_SNAPSHOT_H_

#include <cstdint>
#include <string>
#include <vector>

#include "baton/apps/run/store/run_state.pb.h"
#include "baton/apps/run/store/workspace.h"

namespace baton::run {

// What an attempt did, as far as it explains changes to files.
struct AttemptActivity {
  int attempt = 0;
  int64_t started_at_us = 0;
  // The end of its last passed step; `started_at_us` if none passed.
  int64_t last_pass_at_us = 0;
  int64_t ended_at_us = 0;
  // Its steps wrote these paths: declared outputs, and files that their stdout was redirected to.
  std::vector<std::string> outputs;
};

struct WorkspaceChanges {
  // Modified, deleted and new files, sorted.
  std::vector<std::string> paths;
  // Identifies those files and their present content.
  std::string fingerprint;
  // Why the workspace could not be compared. It then counts as changed.
  std::string error;
  // Tracked files that changed while a step ran that then passed. They do not count.
  std::vector<std::string> early_edits;
};

// Digests the content of tracked files first, within a budget of 20,000 files and 256 MiB.
WorkspaceSnapshot TakeSnapshot(Workspace& workspace, const AttemptActivity& activity);

WorkspaceChanges CompareWithSnapshot(Workspace& workspace, const WorkspaceSnapshot& snapshot);

// For an attempt that left no snapshot. A deletion shows as its directory, with a trailing slash,
// unless git tracks the file.
WorkspaceChanges CompareWithEndTime(Workspace& workspace, const AttemptActivity& activity);

}  // namespace baton::run

#endif  // BATON_APPS_RUN_STORE_WORKSPACE_SNAPSHOT_H_

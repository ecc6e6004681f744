// Records how an attempt left the workspace, and what has changed when the next one starts.

#ifndef BATON_APPS_RUN_HOST_CHANGE_TRACKER_H_
#define BATON_APPS_RUN_HOST_CHANGE_TRACKER_H_

#include <set>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "baton/apps/run/host/opened_run.h"

namespace baton::run {

// The attempt that is about to start.
struct NextAttempt {
  // Without its times.
  RunAttempt record;
  // Relative to the workspace; empty if there is no script.
  std::string script_path;
  // The labels that the script gives literally.
  std::set<std::string> step_labels;
};

NextAttempt DescribeNextAttempt(OpenedRun& run, const std::vector<std::string>& argv,
                                std::string environment);

// Excludes the files behind this process's output from the workspace, for the rest of the run.
void ExcludeLogFiles(OpenedRun& run);

// Call it when the latest attempt has ended without success. `stdout_files` are the files to which
// its steps' stdout was redirected.
absl::Status SaveWorkspaceSnapshot(OpenedRun& run,
                                   const absl::flat_hash_set<std::string>& replayed_step_ids,
                                   std::vector<std::string> stdout_files);

// Records the changes since the latest attempt in the journal. Returns remarks on those that do not
// count or cannot be known.
absl::StatusOr<std::vector<std::string>> RecordWorkspaceChanges(OpenedRun& run,
                                                                const NextAttempt& next);

// Returns the change that is recorded for `attempt`; null if there is none.
const WorkspaceChangeNote* FindWorkspaceChange(const StepHistory& history, int attempt);

// "a, b, c and 2 more"
std::string SummarizeNames(const std::vector<std::string>& names, size_t max_count = 5);

}  // namespace baton::run

#endif  // BATON_APPS_RUN_HOST_CHANGE_TRACKER_H_

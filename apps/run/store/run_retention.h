// Moves and deletes what runs have stored.

#ifndef BATON_APPS_RUN_STORE_RUN_RETENTION_H_
#define BATON_APPS_RUN_STORE_RUN_RETENTION_H_

#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "baton/apps/run/store/run_directory.h"

namespace baton::run {

// Moves the files of `run` into a subdirectory that has its id as its name, and opens that.
absl::StatusOr<RunDirectory> ArchiveRun(const RunDirectory& run);

// Deletes the output of the passed steps of a run, unless it is live or has a --dir.
void DeleteOutputOfReplacedRun(const RunPaths& paths);

struct PruneOptions {
  bool all_workspaces = false;
  absl::Duration older_than;
  // Whether to delete unfinished runs too.
  bool force = false;
  bool dry_run = false;
};

// Deletes runs that are not live, and returns a line for each. Files in a --dir that are not
// Baton's stay.
absl::StatusOr<std::string> PruneRuns(const PruneOptions& options);

}  // namespace baton::run

#endif  // BATON_APPS_RUN_STORE_RUN_RETENTION_H_

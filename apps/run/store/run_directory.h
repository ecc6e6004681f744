// The state and the lock of one run.

#ifndef BATON_APPS_RUN_STORE_RUN_DIRECTORY_H_
#define BATON_APPS_RUN_STORE_RUN_DIRECTORY_H_

#include <cstdint>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "baton/apps/run/store/run_paths.h"
#include "baton/apps/run/store/run_state.pb.h"
#include "baton/base/file_descriptor.h"

namespace baton::run {

// A directory without run.json is NotFound.
absl::StatusOr<RunState> ReadRunState(const RunPaths& paths);

// Returns whether the run's host or program is running, here or on another machine.
absl::StatusOr<bool> IsRunLive(const RunPaths& paths);

// Returns whether the latest attempt exited 0 with no failed step.
bool HasSucceeded(const RunState& state);

// Returns null if attempt `number` was not recorded.
const RunAttempt* FindAttempt(const RunState& state, int number);

// Returns the workspace of the first attempt.
const std::string& GetOriginalWorkspace(const RunState& state);
const std::string& GetLatestWorkspace(const RunState& state);

// A run that this process has locked.
class RunDirectory {
 public:
  // Creates a run of the script `program` whose workspace is the working directory.
  static absl::StatusOr<RunDirectory> Create(const std::string& directory,
                                             const std::string& program);
  // Opens a run that exists and is not live.
  static absl::StatusOr<RunDirectory> Open(const std::string& directory);
  // Opens or creates the run for another host's journal and sidecar. Either path may be empty.
  static absl::StatusOr<RunDirectory> Attach(const std::string& directory,
                                             const std::string& program, const std::string& journal,
                                             const std::string& events);

  const RunPaths& paths() const { return paths_; }
  RunState& state() { return state_; }
  const RunState& state() const { return state_; }

  // Writes run.json durably.
  absl::Status Save() const;

 private:
  RunDirectory(RunPaths paths, Fd lock) : paths_(std::move(paths)), lock_(std::move(lock)) {}

  static absl::StatusOr<RunDirectory> Lock(const std::string& directory);
  absl::Status Initialize(const std::string& program);

  RunPaths paths_;
  Fd lock_;
  RunState state_;
};

// Atomically makes `link` a symbolic link to `target`.
absl::Status ReplaceSymlink(const std::string& link, const std::string& target);

}  // namespace baton::run

#endif  // BATON_APPS_RUN_STORE_RUN_DIRECTORY_H_

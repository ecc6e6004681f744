// The variables that a host adds for its program, and how they are taken out again.

#ifndef BATON_APPS_RUN_HOST_PROGRAM_ENVIRONMENT_H_
#define BATON_APPS_RUN_HOST_PROGRAM_ENVIRONMENT_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "baton/apps/run/host/opened_run.h"
#include "baton/apps/run/protocol/endpoints.h"
#include "baton/base/mutex.h"

namespace baton::run {

// Thread-safe.
class ProgramEnvironment {
 public:
  // `run` must outlive this object.
  ProgramEnvironment(Endpoints endpoints, OpenedRun& run);

  // Creates the files that the variables name. `client_path` is the `baton` executable.
  absl::Status CreateFiles(const std::string& client_path) const;

  // Both return SpawnOptions::env_changes. A step's command or engine is outside the run, and
  // `entries` are the variables of its caller.
  std::vector<std::string> GetProgramChanges() const;
  std::vector<std::string> GetStepChanges(const std::vector<std::string>& entries) const;

  // Records a caller's variables without what differs between attempts, and returns the record's
  // name.
  std::string Record(const std::vector<std::string>& entries);
  // The same for the variables that the program starts with.
  std::string RecordProgramEnvironment();

 private:
  const Endpoints endpoints_;
  OpenedRun& run_;
  // The user's own BASH_ENV.
  std::optional<std::string> user_bash_env_;
  const std::string bash_env_entry_;

  Mutex mutex_;
  // By the fingerprint of the entries.
  absl::flat_hash_map<std::string, std::string> record_names_ ABSL_GUARDED_BY(mutex_);
};

// Applies SpawnOptions::env_changes to NAME=value entries.
std::vector<std::string> ApplyEnvironmentChanges(std::vector<std::string> entries,
                                                 const std::vector<std::string>& changes);

}  // namespace baton::run

#endif  // BATON_APPS_RUN_HOST_PROGRAM_ENVIRONMENT_H_

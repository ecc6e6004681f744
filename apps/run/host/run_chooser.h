// Finds the run that a command continues, or creates a new one.

#ifndef BATON_APPS_RUN_HOST_RUN_CHOOSER_H_
#define BATON_APPS_RUN_HOST_RUN_CHOOSER_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "baton/apps/run/host/run_request.h"
#include "baton/apps/run/store/run_directory.h"

namespace baton::run {

// Returns std::nullopt if the request is a dry run that would create a run.
absl::StatusOr<std::optional<RunDirectory>> ChooseRun(const RunRequest& request);

// "release.sh", also for `sh -e release.sh`.
std::string GetProgramName(const std::vector<std::string>& argv);

}  // namespace baton::run

#endif  // BATON_APPS_RUN_HOST_RUN_CHOOSER_H_

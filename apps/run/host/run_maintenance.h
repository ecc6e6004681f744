// `baton resolve` and `baton invalidate`. Each function returns a message for the user.

#ifndef BATON_APPS_RUN_HOST_RUN_MAINTENANCE_H_
#define BATON_APPS_RUN_HOST_RUN_MAINTENANCE_H_

#include <string>

#include "absl/status/statusor.h"
#include "baton/apps/run/host/opened_run.h"

namespace baton::run {

// Records whether the one step that `selector` names had its effect. The step must be in doubt or
// suspended or, with `has_passed`, have lost its stored stdout. `run_name` is as for FindRun.
absl::StatusOr<std::string> ResolveStep(const std::string& run_name, const std::string& selector,
                                        bool has_passed);

// Both make the next attempt run the selected steps again. The host of the live run `run` must hold
// its journal's lock.
absl::StatusOr<std::string> InvalidateSteps(const std::string& run_name,
                                            const std::string& selector);
absl::StatusOr<std::string> InvalidateStepsOfLiveRun(OpenedRun& run, const std::string& selector,
                                                     int attempt);

}  // namespace baton::run

#endif  // BATON_APPS_RUN_HOST_RUN_MAINTENANCE_H_

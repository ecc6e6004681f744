#ifndef BATON_APPS_RUN_HOST_LAUNCH_RECOVERY_H_
#define BATON_APPS_RUN_HOST_LAUNCH_RECOVERY_H_

#include <stop_token>

#include "absl/status/status.h"
#include "baton/apps/run/host/opened_run.h"
#include "baton/runner/runner.h"

namespace baton::run {

// Records how each launch of a crashed attempt ended, after waiting for those that still run. It
// also moves the resume tokens that version 0.1.0 kept in files into the journal. With `read_only`,
// it neither waits nor terminates a process.
absl::Status RecoverLaunches(OpenedRun& run, const ProcessRunner& engines, bool read_only,
                             const std::stop_token& stop);

}  // namespace baton::run

#endif  // BATON_APPS_RUN_HOST_LAUNCH_RECOVERY_H_

// `baton run`: opens a run, checks that it may resume, runs one attempt, and records its end.

#ifndef BATON_APPS_RUN_HOST_RUN_HOST_H_
#define BATON_APPS_RUN_HOST_RUN_HOST_H_

#include "baton/apps/run/host/run_request.h"
#include "baton/apps/run/host/step_options.h"

namespace baton::run {

// Reports on stderr, and returns the exit code. Call it from the main thread, before any other
// thread starts.
int HostRun(const RunRequest& request, const StepCommandParser& parse_command);

}  // namespace baton::run

#endif  // BATON_APPS_RUN_HOST_RUN_HOST_H_

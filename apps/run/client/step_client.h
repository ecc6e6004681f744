// The process of a step. It forwards its command line to the host of the run, and carries out the
// host's requests. It links statically and uses the standard library alone, because a script starts
// one for every step.

#ifndef BATON_APPS_RUN_CLIENT_STEP_CLIENT_H_
#define BATON_APPS_RUN_CLIENT_STEP_CLIENT_H_

#include <string>
#include <vector>

#include "baton/apps/run/protocol/endpoints.h"

namespace baton::run {

// Returns the exit code, or dies of a pending stop signal. `arguments` start with the subcommand.
// If the host cannot be reached, it stops the shells above it and returns kExitRefused.
int RunStepClient(const Endpoints& endpoints, std::vector<std::string> arguments);

}  // namespace baton::run

#endif  // BATON_APPS_RUN_CLIENT_STEP_CLIENT_H_

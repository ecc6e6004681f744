#ifndef BATON_APPS_RUN_HOST_CLIENT_SESSION_H_
#define BATON_APPS_RUN_HOST_CLIENT_SESSION_H_

#include <stop_token>

#include "baton/apps/run/host/attempt_context.h"
#include "baton/base/file_descriptor.h"

namespace baton::run {

// Serves the one command line of a step client. `disconnected` stops when the client has gone.
void ServeStepClient(AttemptContext& attempt, Fd socket, const std::stop_token& disconnected);

}  // namespace baton::run

#endif  // BATON_APPS_RUN_HOST_CLIENT_SESSION_H_

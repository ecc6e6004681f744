#ifndef BATON_APPS_RUN_HOST_SCRIPT_SESSION_H_
#define BATON_APPS_RUN_HOST_SCRIPT_SESSION_H_

#include <stop_token>

#include "baton/apps/run/host/attempt_context.h"
#include "baton/base/file_descriptor.h"

namespace baton::run {

// Answers the requests of script_protocol.h until `socket` closes. `disconnected` stops when the
// program has closed it.
void ServeScriptConnection(AttemptContext& attempt, Fd socket, const std::stop_token& disconnected);

}  // namespace baton::run

#endif  // BATON_APPS_RUN_HOST_SCRIPT_SESSION_H_

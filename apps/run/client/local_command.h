#ifndef BATON_APPS_RUN_CLIENT_LOCAL_COMMAND_H_
#define BATON_APPS_RUN_CLIENT_LOCAL_COMMAND_H_

#include "baton/apps/run/protocol/client_protocol.h"
#include "baton/apps/run/protocol/socket_connection.h"
#include "baton/base/process/signal_monitor.h"

namespace baton::run {

// Runs a command with the terminal, limits and descriptors of this process. A signal, or a message
// on `host`, cancels it. If the host dies, the command runs to its end.
CommandResult RunLocalCommand(const RunCommandRequest& request, SocketConnection& host,
                              const SignalMonitor& signals);

}  // namespace baton::run

#endif  // BATON_APPS_RUN_CLIENT_LOCAL_COMMAND_H_

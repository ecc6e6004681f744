// Stops the shells of a run, so that no `if` or `||` treats Baton's refusal as a command's result.

#ifndef BATON_APPS_RUN_PROTOCOL_SCRIPT_STOP_H_
#define BATON_APPS_RUN_PROTOCOL_SCRIPT_STOP_H_

#include <string>

#include "baton/base/process/process_info.h"

namespace baton::run {

// Returns the commands that bash must run at startup for StopScript.
//
// When SIGTERM kills bash, its EXIT trap sees the status of the previous command, usually 0. So
// bash traps a real-time signal instead. It runs that trap as soon as the step client exits, before
// it looks at the client's status, and the trap exits with that status.
std::string GetBashStartupCommands();

// Sends that signal to a bash that traps it, and otherwise SIGTERM. `ancestor` must be waiting for
// a process that is about to exit.
void StopScript(const ProcessInfo& ancestor);

// The same for a script that may be waiting for any command. bash runs its trap only after that
// command, which therefore gets SIGTERM.
void InterruptScript(const ProcessInfo& script);

}  // namespace baton::run

#endif  // BATON_APPS_RUN_PROTOCOL_SCRIPT_STOP_H_

#include "baton/apps/run/protocol/script_stop.h"

#include <csignal>
#include <tuple>

#include "baton/base/posix_io.h"

namespace baton::run {
namespace {

// SIGRTMAX-4 on Linux.
constexpr int kBashStopSignal = 60;

bool IsBashWithTrap(pid_t pid) {
  return HasSignalHandler(pid, kBashStopSignal) &&
         posix::GetBaseName(
             posix::ReadLink("/proc/" + std::to_string(pid) + "/exe").value_or("")) == "bash";
}

}  // namespace

std::string GetBashStartupCommands() {
  // The script's own trap for SIGTERM runs first, if it has one, and sees the same status.
  return R"bash(trap '__baton_status=$(($? ? $? : 125))
eval "__baton_trap=($(trap -p TERM))"
(exit "$__baton_status") || eval "${__baton_trap[2]-}"
exit "$__baton_status"' )bash" +
         std::to_string(kBashStopSignal) + "\n";
}

void StopScript(const ProcessInfo& ancestor) {
  SignalProcess(ancestor.id, IsBashWithTrap(ancestor.id.pid) ? kBashStopSignal : SIGTERM);
}

void InterruptScript(const ProcessInfo& script) {
  const pid_t pid = script.id.pid;
  const bool defers_trap =
      IsBashWithTrap(pid) &&
      posix::ReadFile("/proc/" + std::to_string(pid) + "/wchan").value_or("") == "do_wait";
  std::optional<ProcessInfo> newest_child;
  for (const ProcessInfo& process : defers_trap ? ListProcesses() : std::vector<ProcessInfo>()) {
    if (process.parent_pid != pid) continue;
    if (!newest_child || std::tie(process.id.start_time, process.id.pid) >
                             std::tie(newest_child->id.start_time, newest_child->id.pid))
      newest_child = process;
  }
  StopScript(script);
  // The host ends a step itself.
  if (newest_child && newest_child->name != "baton") SignalProcess(newest_child->id, SIGTERM);
}

}  // namespace baton::run

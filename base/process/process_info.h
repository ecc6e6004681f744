// Reads the state of processes from /proc.

#ifndef BATON_BASE_PROCESS_PROCESS_INFO_H_
#define BATON_BASE_PROCESS_PROCESS_INFO_H_

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "baton/base/file_descriptor.h"

namespace baton {

// Identifies one process until the machine reboots, even if its pid is reused.
struct ProcessId {
  pid_t pid = 0;
  // Clock ticks since boot.
  uint64_t start_time = 0;

  auto operator<=>(const ProcessId&) const = default;
};

struct ProcessInfo {
  ProcessId id;
  pid_t parent_pid = 0;
  // The executable's name, cut to 15 bytes.
  std::string name;
};

// Returns std::nullopt for a process that has exited, and for a kernel thread.
std::optional<ProcessInfo> ReadProcessInfo(pid_t pid);

// Returns every other process.
std::vector<ProcessInfo> ListProcesses();

// Returns the value that the variable `name` had when `pid` started its program.
std::optional<std::string> ReadProcessVariable(pid_t pid, std::string_view name);

// Returns whether `pid` has a handler for `signal`.
bool HasSignalHandler(pid_t pid, int signal);

bool IsProcessRunning(ProcessId id);

// Returns a pidfd; an invalid one if the process has exited.
Fd OpenProcess(ProcessId id);

// Returns false if the process has exited, or this one may not signal it.
bool SignalProcess(ProcessId id, int signal);

}  // namespace baton

#endif  // BATON_BASE_PROCESS_PROCESS_INFO_H_

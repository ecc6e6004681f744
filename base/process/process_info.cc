#include "baton/base/process/process_info.h"

#include <unistd.h>

#include <charconv>
#include <ranges>

#include "baton/base/posix_io.h"
#include "baton/base/process/syscalls.h"

namespace baton {
namespace {

std::string ReadProcFile(pid_t pid, std::string_view name) {
  return posix::ReadFile(("/proc/" + std::to_string(pid) + "/").append(name)).value_or("");
}

// Returns 0 if `text` does not start with a number.
uint64_t ParseNumber(std::string_view text, int base = 10) {
  uint64_t number = 0;
  std::from_chars(text.begin(), text.end(), number, base);
  return number;
}

}  // namespace

std::optional<ProcessInfo> ReadProcessInfo(pid_t pid) {
  const std::string stat = ReadProcFile(pid, "stat");
  // The name, in parentheses, may contain any byte. proc_pid_stat(5) lists the fields after it.
  const size_t name_begin = stat.find('(') + 1;
  const size_t name_end = stat.rfind(") ");
  if (name_end == std::string::npos) return std::nullopt;
  std::vector<std::string_view> fields;
  for (const auto field : std::views::split(std::string_view(stat).substr(name_end + 2), ' ')) {
    fields.emplace_back(field);
  }
  if (fields.size() < 20) return std::nullopt;
  constexpr uint64_t kKernelThreadFlag = 0x200000;
  // A thread group leader whose other threads still run is also shown as a zombie.
  const bool exited = (fields[0] == "Z" && fields[17] == "1") || fields[0] == "X";
  if (exited || (ParseNumber(fields[6]) & kKernelThreadFlag) != 0) return std::nullopt;
  return ProcessInfo{.id = {pid, ParseNumber(fields[19])},
                     .parent_pid = static_cast<pid_t>(ParseNumber(fields[1])),
                     .name = stat.substr(name_begin, name_end - name_begin)};
}

std::vector<ProcessInfo> ListProcesses() {
  std::vector<ProcessInfo> processes;
  const pid_t own_pid = getpid();
  for (const std::string& name : posix::ListDir("/proc").value_or(std::vector<std::string>())) {
    const auto pid = static_cast<pid_t>(ParseNumber(name));
    if (pid == 0 || pid == own_pid) continue;
    if (std::optional<ProcessInfo> info = ReadProcessInfo(pid))
      processes.push_back(*std::move(info));
  }
  return processes;
}

std::optional<std::string> ReadProcessVariable(pid_t pid, std::string_view name) {
  const std::string environment = '\0' + ReadProcFile(pid, "environ");
  const std::string prefix = ('\0' + std::string(name)) + '=';
  const size_t index = environment.find(prefix);
  if (index == std::string::npos) return std::nullopt;
  return environment.c_str() + index + prefix.size();
}

bool HasSignalHandler(pid_t pid, int signal) {
  constexpr std::string_view kField = "\nSigCgt:\t";
  const std::string status = ReadProcFile(pid, "status");
  const size_t index = status.find(kField);
  if (index == std::string::npos) return false;
  const uint64_t mask = ParseNumber(std::string_view(status).substr(index + kField.size()), 16);
  return (mask >> (signal - 1) & 1) != 0;
}

bool IsProcessRunning(ProcessId id) {
  const std::optional<ProcessInfo> info = ReadProcessInfo(id.pid);
  return info && info->id == id;
}

Fd OpenProcess(ProcessId id) {
  Fd pidfd(OpenPidfd(id.pid));
  // Checked after the open, so that the pidfd cannot refer to a later process with the same pid.
  return IsProcessRunning(id) ? std::move(pidfd) : Fd();
}

bool SignalProcess(ProcessId id, int signal) { return SignalPidfd(OpenProcess(id).get(), signal); }

}  // namespace baton

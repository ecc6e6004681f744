// Linux 5.11 interfaces that the headers of older C libraries lack. The numbers are the same on
// every architecture.

#ifndef BATON_BASE_PROCESS_SYSCALLS_H_
#define BATON_BASE_PROCESS_SYSCALLS_H_

#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

namespace baton {

inline constexpr int kSysPidfdSendSignal = 424;
inline constexpr int kSysPidfdOpen = 434;
inline constexpr int kSysCloseRange = 436;
inline constexpr int kCloseRangeCloexec = 4;
inline constexpr int kClonePidfd = 0x1000;
inline constexpr auto kIdPidfd = static_cast<idtype_t>(3);

inline int OpenPidfd(pid_t pid) { return static_cast<int>(syscall(kSysPidfdOpen, pid, 0)); }

inline bool SignalPidfd(int pidfd, int signal) {
  return syscall(kSysPidfdSendSignal, pidfd, signal, nullptr, 0) == 0;
}

}  // namespace baton

#endif  // BATON_BASE_PROCESS_SYSCALLS_H_

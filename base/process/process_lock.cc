#include "baton/base/process/process_lock.h"

#include <algorithm>
#include <optional>

#include "baton/base/posix_io.h"
#include "baton/base/process/process_tree.h"
#include "baton/base/process/syscalls.h"

namespace baton {
namespace {

// A holder in another PID namespace or on another machine has no pidfd to wait on.
constexpr std::chrono::milliseconds kRecheckInterval(100);

// Returns the holder's pid, which is not positive if it has none in this PID namespace.
Expected<std::optional<pid_t>> FindLockHolder(const ProcessLock& lock) {
  const Expected<Fd> file = posix::Open(lock.path, O_RDONLY);
  if (!file && file.error().number == ENOENT) return std::nullopt;
  if (!file) return std::unexpected(file.error());
  struct flock range = MakeLockRange(lock, F_WRLCK);
  if (fcntl(file->get(), F_GETLK, &range) != 0) {
    return MakeSystemError(errno, "cannot test the lock ", lock.path);
  }
  if (range.l_type == F_UNLCK) return std::nullopt;
  return range.l_pid;
}

}  // namespace

struct flock MakeLockRange(const ProcessLock& lock, int type) {
  struct flock range = {.l_type = static_cast<short>(type)};
  if (!lock.key.empty()) {
    range.l_start = static_cast<off_t>(HashMarker(lock.key));
    range.l_len = 1;
  }
  return range;
}

Expected<Fd> AcquireProcessLock(const ProcessLock& lock) {
  BATON_ASSIGN_IF_EXPECTED(Fd file, posix::Open(lock.path, O_RDONLY | O_CREAT));
  struct flock range = MakeLockRange(lock, F_RDLCK);
  if (fcntl(file.get(), F_SETLK, &range) != 0) {
    return MakeSystemError(errno, "cannot lock ", lock.path);
  }
  return file;
}

Expected<bool> IsProcessLockHeld(const ProcessLock& lock) {
  return FindLockHolder(lock).transform([](std::optional<pid_t> pid) { return pid.has_value(); });
}

Expected<WaitResult> WaitForProcessLock(const ProcessLock& lock, Deadline deadline,
                                        const std::stop_token& stop) {
  while (true) {
    BATON_ASSIGN_IF_EXPECTED(const std::optional<pid_t> holder, FindLockHolder(lock));
    if (!holder) return WaitResult::kReady;
    if (stop.stop_requested()) return WaitResult::kStopped;
    if (deadline.HasExpired()) return WaitResult::kDeadline;
    const Fd pidfd(*holder > 0 ? OpenPidfd(*holder) : -1);
    WaitReadable(pidfd.get(), std::min(deadline, Deadline::After(kRecheckInterval)), stop);
  }
}

}  // namespace baton

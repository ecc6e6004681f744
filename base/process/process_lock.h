// Tells whether a process lives, through a POSIX record lock that it holds. Such a lock survives
// exec but not fork, and is visible from other PID namespaces and NFS clients. A process loses it
// by closing any descriptor of the file.

#ifndef BATON_BASE_PROCESS_PROCESS_LOCK_H_
#define BATON_BASE_PROCESS_PROCESS_LOCK_H_

#include <fcntl.h>

#include <stop_token>

#include "baton/base/deadline.h"
#include "baton/base/file_descriptor.h"
#include "baton/base/process/spawn_options.h"
#include "baton/base/system_error.h"

namespace baton {

// Returns the argument of fcntl(2) for `lock`, with `type` F_RDLCK or F_WRLCK.
struct flock MakeLockRange(const ProcessLock& lock, int type);

// Takes `lock` for this process, until the returned descriptor is closed. Creates the file.
Expected<Fd> AcquireProcessLock(const ProcessLock& lock);

// Returns whether another process holds `lock`; false if the file does not exist.
Expected<bool> IsProcessLockHeld(const ProcessLock& lock);

// Returns kReady when no other process holds `lock`.
Expected<WaitResult> WaitForProcessLock(const ProcessLock& lock, Deadline deadline,
                                        const std::stop_token& stop);

}  // namespace baton

#endif  // BATON_BASE_PROCESS_PROCESS_LOCK_H_

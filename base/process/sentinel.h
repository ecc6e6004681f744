// Lets work outlive the process that somebody else started, waits for and may kill.

#ifndef BATON_BASE_PROCESS_SENTINEL_H_
#define BATON_BASE_PROCESS_SENTINEL_H_

#include <functional>
#include <stop_token>

#include "absl/status/statusor.h"

namespace baton {

struct Sentinel {
  // Stops when the sentinel has ended, or has been asked to by SIGINT, SIGTERM or SIGHUP.
  std::stop_token gone;
  // Gives up the three standard descriptors, and lets the sentinel exit with 0.
  std::function<void()> detach;
};

// Forks. The child, in a session of its own, returns what `work` does. This process becomes its
// sentinel: it returns the child's exit code, or 0 once the child detaches. A child that is ended
// by SIGKILL or SIGTERM is replaced by a new one. Call this before any thread starts.
absl::StatusOr<int> RunBehindSentinel(
    const std::function<absl::StatusOr<int>(const Sentinel&)>& work);

}  // namespace baton

#endif  // BATON_BASE_PROCESS_SENTINEL_H_

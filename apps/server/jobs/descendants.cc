#include "baton/apps/server/jobs/descendants.h"

#include <sys/resource.h>

#include <csignal>
#include <string>

#include "absl/strings/numbers.h"
#include "absl/time/clock.h"
#include "baton/apps/server/jobs/job.h"
#include "baton/base/clock.h"
#include "baton/base/file_util.h"
#include "baton/base/process/process_tree.h"

namespace baton::server {
namespace {

constexpr pid_t kMaxCandidateCount = 512;
// Process ids do not complete a cycle in this time.
constexpr int64_t kMaxDurationMs = 1000;

}  // namespace

bool MayHaveDescendants(const Receipt& receipt, pid_t pid) {
  // Its last field is the latest process id, so every descendant is between the two.
  const std::string load = ReadFile("/proc/loadavg").value_or("");
  pid_t last_pid = 0;
  if (!absl::SimpleAtoi(load.substr(load.rfind(' ') + 1), &last_pid) || last_pid < pid ||
      last_pid - pid > kMaxCandidateCount ||
      GetUnixMillis() - receipt.started_ms() > kMaxDurationMs)
    return true;
  if (last_pid == pid) return false;
  const uint64_t marker = HashMarker(receipt.id());
  for (pid_t candidate = pid + 1; candidate <= last_pid; ++candidate) {
    rlimit limit{};
    if (prlimit(candidate, RLIMIT_LOCKS, nullptr, &limit) == 0 && limit.rlim_cur == marker)
      return true;
  }
  return kill(-pid, 0) == 0;
}

void EnforceTimeout(const Receipt& receipt) {
  const Deadline deadline = Deadline::After(GetExpiryTime(receipt) - absl::Now());
  while (true) {
    ProcessTree tree(receipt.id());
    if (tree.empty()) return;
    if (deadline.HasExpired()) return tree.Terminate(kStopPolicy.signal_grace_period);
    tree.WaitForExit(deadline);
  }
}

}  // namespace baton::server

// Finds and terminates the descendants of one child, and no other process.

#ifndef BATON_BASE_PROCESS_PROCESS_TREE_H_
#define BATON_BASE_PROCESS_PROCESS_TREE_H_

#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "baton/base/deadline.h"
#include "baton/base/process/process_info.h"

namespace baton {

// Holds the marker of every tree that a process belongs to, each followed by a colon.
inline constexpr std::string_view kTreeVariable = "BATON_TREE";

// Returns a number in [2^61, 2^62) that depends on `marker` alone, in every version of Baton.
uint64_t HashMarker(std::string_view marker);

// Returns the parent of `pid`, its parent and so on, while they have `marker` in kTreeVariable.
std::vector<ProcessInfo> ListMarkedAncestors(pid_t pid, std::string_view marker);

// A process is a member if it is the root, carries the marker, or is the child of a member. The
// marker is in kTreeVariable. Its hash is in RLIMIT_LOCKS, which Linux does not enforce, and which
// survives `env -i`, setsid and a double fork. Members are signalled through pidfds, so a reused
// pid is never signalled. Each scan reads all of /proc. Not thread-safe.
class ProcessTree {
 public:
  struct Options {
    // A child of this process that has not been reaped, or 0.
    pid_t root = 0;
    // Whether every child of this process is a member, because this process adopts the orphans of
    // the root and has no unrelated child.
    bool includes_own_children = false;
    // These processes, those that carry these markers, and their descendants are not members.
    std::vector<ProcessId> excluded_processes;
    std::vector<std::string> excluded_markers;
  };

  explicit ProcessTree(std::string marker) : ProcessTree(std::move(marker), Options()) {}
  ProcessTree(std::string marker, Options options);

  // Whether the last scan found no process.
  bool empty() const { return members_.empty(); }
  // Returns the members that the last scan found whose parent is not a member.
  std::vector<ProcessId> ListTopMembers() const;

  // Signals the members that the last scan found.
  void Signal(int signal) const;
  // Returns a pidfd of one of those members that still runs; an invalid one if none does.
  Fd OpenRunningMember();
  // Returns when all of those members have exited, or at `deadline`.
  void WaitForExit(Deadline deadline);

  // Sends SIGKILL until no member is left, however fast they fork.
  void Kill();

  // For a tree whose root is not a child of this process; otherwise use SupervisedProcess. Sends
  // SIGTERM, and calls Kill after at most `grace_period`.
  void Terminate(std::chrono::nanoseconds grace_period);

 private:
  // Updates `members_`, and returns whether it found a new member.
  bool Scan();

  std::string marker_;
  Options options_;
  std::set<ProcessId> members_;
};

}  // namespace baton

#endif  // BATON_BASE_PROCESS_PROCESS_TREE_H_

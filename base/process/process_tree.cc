#include "baton/base/process/process_tree.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <memory>
#include <optional>
#include <utility>

#include "baton/base/mutex.h"

namespace baton {
namespace {

// A process that is blocked in the kernel may never exit.
constexpr std::chrono::seconds kKillTimeout(5);

struct MarkedProcess {
  ProcessInfo info;
  // The value of kTreeVariable.
  std::string markers;
  uint64_t locks_limit = 0;
};
using ProcessList = std::vector<MarkedProcess>;

bool ContainsMarker(std::string_view markers, std::string_view marker) {
  return (':' + std::string(markers)).contains((':' + std::string(marker)) + ':');
}

bool HasMarker(const MarkedProcess& process, std::string_view marker) {
  return ContainsMarker(process.markers, marker) || process.locks_limit == HashMarker(marker);
}

// Returns a list that was read after this call began. Concurrent callers share one list, so that
// cancelling hundreds of children does not read /proc hundreds of times.
std::shared_ptr<const ProcessList> ListMarkedProcesses() {
  struct Cache {
    Mutex mutex;
    std::chrono::steady_clock::time_point read_time ABSL_GUARDED_BY(mutex);
    std::shared_ptr<const ProcessList> processes ABSL_GUARDED_BY(mutex);
  };
  static Cache* const cache = new Cache;
  const auto call_time = std::chrono::steady_clock::now();
  const MutexLock lock(cache->mutex);
  if (cache->read_time > call_time) return cache->processes;
  cache->read_time = std::chrono::steady_clock::now();
  auto processes = std::make_shared<ProcessList>();
  for (ProcessInfo& info : ListProcesses()) {
    const pid_t pid = info.id.pid;
    rlimit limit{};
    prlimit(pid, RLIMIT_LOCKS, nullptr, &limit);
    processes->push_back(
        {std::move(info), ReadProcessVariable(pid, kTreeVariable).value_or(""), limit.rlim_cur});
  }
  return cache->processes = processes;
}

// Returns the pids of the processes that satisfy `is_root`, and of their descendants.
template <typename Predicate>
std::set<pid_t> FindSubtrees(const ProcessList& processes, Predicate is_root) {
  std::set<pid_t> pids;
  for (const MarkedProcess& process : processes) {
    if (is_root(process)) pids.insert(process.info.id.pid);
  }
  for (size_t previous_size = 0; previous_size != pids.size();) {
    previous_size = pids.size();
    for (const MarkedProcess& process : processes) {
      if (pids.contains(process.info.parent_pid)) pids.insert(process.info.id.pid);
    }
  }
  return pids;
}

}  // namespace

uint64_t HashMarker(std::string_view marker) {
  // FNV-1a.
  uint64_t hash = 0xcbf29ce484222325;
  for (const unsigned char byte : marker) hash = (hash ^ byte) * 0x100000001b3;
  return hash >> 3 | uint64_t{1} << 61;
}

std::vector<ProcessInfo> ListMarkedAncestors(pid_t pid, std::string_view marker) {
  std::vector<ProcessInfo> ancestors;
  size_t marked_count = 0;
  std::optional<ProcessInfo> process = ReadProcessInfo(pid);
  while (process && (process = ReadProcessInfo(process->parent_pid))) {
    ancestors.push_back(*process);
    // The descendants of a marked ancestor belong to the tree, even if they lost the variable.
    if (ContainsMarker(ReadProcessVariable(process->id.pid, kTreeVariable).value_or(""), marker)) {
      marked_count = ancestors.size();
    }
  }
  ancestors.resize(marked_count);
  return ancestors;
}

ProcessTree::ProcessTree(std::string marker, Options options)
    : marker_(std::move(marker)), options_(std::move(options)) {
  if (const std::optional<ProcessInfo> root = ReadProcessInfo(options_.root)) {
    members_.insert(root->id);
  }
  Scan();
}

bool ProcessTree::Scan() {
  const std::shared_ptr<const ProcessList> processes = ListMarkedProcesses();
  const pid_t own_pid = getpid();
  const std::set<pid_t> included = FindSubtrees(*processes, [&](const MarkedProcess& process) {
    return members_.contains(process.info.id) || HasMarker(process, marker_) ||
           (options_.includes_own_children && process.info.parent_pid == own_pid);
  });
  const std::set<pid_t> excluded = FindSubtrees(*processes, [&](const MarkedProcess& process) {
    return std::ranges::contains(options_.excluded_processes, process.info.id) ||
           std::ranges::any_of(options_.excluded_markers, [&](const std::string& marker) {
             return HasMarker(process, marker);
           });
  });
  const std::set<ProcessId> previous = std::exchange(members_, {});
  for (const MarkedProcess& process : *processes) {
    const ProcessId id = process.info.id;
    // A process that cannot be signalled, such as the child of sudo, could never be waited for.
    if (included.contains(id.pid) && !excluded.contains(id.pid) && SignalProcess(id, 0)) {
      members_.insert(id);
    }
  }
  return !std::ranges::includes(previous, members_);
}

std::vector<ProcessId> ProcessTree::ListTopMembers() const {
  std::vector<ProcessId> top_members;
  for (const ProcessId id : members_) {
    const std::optional<ProcessInfo> info = ReadProcessInfo(id.pid);
    if (!info) continue;
    const auto parent = members_.lower_bound({info->parent_pid, 0});
    if (parent == members_.end() || parent->pid != info->parent_pid) top_members.push_back(id);
  }
  return top_members;
}

void ProcessTree::Signal(int signal) const {
  for (const ProcessId id : members_) SignalProcess(id, signal);
}

Fd ProcessTree::OpenRunningMember() {
  for (; !members_.empty(); members_.erase(members_.begin())) {
    if (Fd pidfd = OpenProcess(*members_.begin()); pidfd.valid()) return pidfd;
  }
  return {};
}

void ProcessTree::WaitForExit(Deadline deadline) {
  for (Fd member = OpenRunningMember(); member.valid(); member = OpenRunningMember()) {
    if (WaitReadable(member.get(), deadline) != WaitResult::kReady) return;
    member.Close();
  }
}

void ProcessTree::Kill() {
  // A stopped process cannot fork, and its children are not reparented.
  do {
    Signal(SIGSTOP);
  } while (Scan());
  Signal(SIGKILL);
  WaitForExit(Deadline::After(kKillTimeout));
}

void ProcessTree::Terminate(std::chrono::nanoseconds grace_period) {
  Signal(SIGTERM);
  Signal(SIGCONT);
  WaitForExit(Deadline::After(grace_period));
  Kill();
}

}  // namespace baton

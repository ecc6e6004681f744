#ifndef BATON_BASE_PROCESS_SPAWN_OPTIONS_H_
#define BATON_BASE_PROCESS_SPAWN_OPTIONS_H_

#include <optional>
#include <string>
#include <vector>

namespace baton {

// In place of a descriptor: /dev/null.
inline constexpr int kDevNull = -1;

// One byte of the regular file `path`, chosen by `key`; the whole file if `key` is empty.
// process_lock.h has the operations.
struct ProcessLock {
  std::string path;
  std::string key;
};

struct SpawnOptions {
  // A program without a slash is looked up in the child's PATH. Relative paths start from `cwd`.
  std::vector<std::string> argv;
  // Empty for the working directory of this process.
  std::string cwd;
  // The whole environment, if not that of this process.
  std::optional<std::vector<std::string>> env;
  // Changes to it: NAME=value sets a variable, and NAME alone removes it.
  std::vector<std::string> env_changes;
  int in = kDevNull;
  int out = kDevNull;
  int err = 2;
  // If it has a path, the child holds this lock while it lives. Its children do not inherit it.
  ProcessLock lock;
  // By default the child has its own session, so no terminal, and no other descriptors. A
  // foreground child stays in this process group, and inherits as a shell's command does.
  bool foreground = false;
  // Identifies the child's descendants; see ProcessTree. Random if empty.
  std::string marker;
  // Whether to put the marker in RLIMIT_LOCKS too. Turn it off if this process adopts the child's
  // orphans, and can identify them by that.
  bool mark_resource_limit = true;
};

}  // namespace baton

#endif  // BATON_BASE_PROCESS_SPAWN_OPTIONS_H_

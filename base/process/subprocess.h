// Starts a program. Nothing else in Baton calls exec in a child. SupervisedProcess adds pipes, a
// timeout and graceful termination.
//
//   Expected<Subprocess> make = Subprocess::Spawn({.argv = {"make", "-j4"}});
//   if (make) Report(make->Wait());

#ifndef BATON_BASE_PROCESS_SUBPROCESS_H_
#define BATON_BASE_PROCESS_SUBPROCESS_H_

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "baton/base/file_descriptor.h"
#include "baton/base/process/process_tree.h"
#include "baton/base/process/spawn_options.h"
#include "baton/base/system_error.h"

namespace baton {

// How a process ended.
struct ProcessResult {
  enum class Kind {
    kExited,
    kSignalled,
    // Terminated by its supervisor. The exit status that followed is not the process's own result.
    kTimedOut,
    kCancelled,
    kNotStarted,
    // Other code in this process reaped it, or SIGCHLD is ignored.
    kUnknown,
  };

  bool ok() const { return kind == Kind::kExited && exit_code == 0; }
  // As a shell reports it: 128 + N for signal N, and 127 or 126 for a program that is missing or
  // not executable. Other failures to start are Baton's own, and give 125.
  int GetShellExitCode() const;
  // "exit status 7", "signal SIGKILL".
  std::string ToString() const;

  Kind kind = Kind::kUnknown;
  // With kExited.
  int exit_code = 0;
  // With kSignalled.
  int signal = 0;
  // With kNotStarted.
  SystemError error;
};

// "SIGKILL"
std::string GetSignalName(int signal);

// Returns the variables of this process, each as NAME=value.
std::vector<std::string> GetEnvironment();

// The search path if PATH is not set.
inline constexpr char kDefaultPath[] = "/usr/local/bin:/usr/bin:/bin";

// A child process. Destroying one that still runs kills its tree. Not thread-safe.
class Subprocess {
 public:
  // Returns once the program is executing. It is an error if the program or the directory cannot
  // be used, and also if pidfd calls are denied, since the child could then not be terminated.
  static Expected<Subprocess> Spawn(const SpawnOptions& options);

  Subprocess(Subprocess&&) = default;
  Subprocess& operator=(Subprocess&&) = delete;
  ~Subprocess();

  pid_t pid() const { return pid_; }
  // Readable once the child has exited.
  int fd() const { return pidfd_.get(); }

  // Waits for the child, and reaps it on the first call. Its descendants are left running.
  ProcessResult Wait();

  // Signals the child alone.
  void Signal(int signal) const;

  // Returns the child and its descendants. Sets `options.root`.
  ProcessTree GetTree(ProcessTree::Options options = {}) const;

  // Sends SIGKILL to the child and its descendants, and reaps the child.
  void KillTree();

 private:
  Subprocess(pid_t pid, Fd pidfd, std::string marker)
      : pid_(pid), pidfd_(std::move(pidfd)), marker_(std::move(marker)) {}

  pid_t pid_;
  Fd pidfd_;
  std::string marker_;
  std::optional<ProcessResult> result_;
};

// Raises the soft limit on open files of this process to the hard limit. Children still get the
// original limit, which programs that use select(2) rely on. Call it before starting threads.
void RaiseOpenFileLimit();

// Returns the path of the running program.
std::string GetExecutablePath();

}  // namespace baton

#endif  // BATON_BASE_PROCESS_SUBPROCESS_H_

#include "baton/base/process/subprocess.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <sys/ioctl.h>
#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstring>
#include <iterator>
#include <ranges>

#include "baton/base/deadline.h"
#include "baton/base/posix_io.h"
#include "baton/base/process/process_lock.h"
#include "baton/base/process/syscalls.h"

// glibc's clone(), under the name that sanitizers do not intercept: they would treat it as a fork.
extern "C" int __clone(int (*)(void*), void*, int, void*, ...);  // NOLINT(bugprone-reserved-*)

namespace baton {
namespace {

// The limit that RaiseOpenFileLimit replaced; zero if it was not called.
rlimit original_file_limit;

// Prepared by the parent, because the child shares its memory and may not allocate.
struct ChildPlan {
  const char* const* paths;
  const char* const* argv;
  // "sh", a free slot, then argv from its second word on.
  const char** shell_argv;
  const char* const* env;
  const char* cwd;
  int stdio[3];
  const char* lock_path;
  struct flock lock_range;
  bool foreground;
  // Null to leave RLIMIT_LOCKS unchanged.
  const rlimit* locks_limit;
  // Set by the child if it fails.
  int error = 0;
  enum class Stage { kSetUp, kLock, kChangeDirectory, kExecute } stage = Stage::kSetUp;
};

#define BATON_IN_CHILD __attribute__((no_sanitize("address", "thread", "undefined")))

// Resets handlers and the signal mask. Ignored signals stay ignored, as under nohup, except SIGPIPE
// and SIGXFSZ, which the parent ignores for its own writes.
BATON_IN_CHILD void ResetSignals() {
  // The kernel's struct sigaction, which starts with the handler.
  struct {
    void (*handler)(int);
    uint64_t rest[3];
  } action, default_action = {};
  for (int signal = 1; signal < NSIG; ++signal) {
    if (syscall(SYS_rt_sigaction, signal, nullptr, &action, sizeof(uint64_t)) != 0) continue;
    const bool inherit = action.handler == SIG_IGN && signal != SIGPIPE && signal != SIGXFSZ;
    if (action.handler == SIG_DFL || inherit) continue;
    syscall(SYS_rt_sigaction, signal, &default_action, nullptr, sizeof(uint64_t));
  }
  const uint64_t none = 0;
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &none, nullptr, sizeof none);
}

BATON_IN_CHILD bool ArrangeDescriptors(ChildPlan& plan) {
  int* stdio = plan.stdio;
  // Move aside any source that another target is about to overwrite.
  for (int i = 0; i < 3; ++i) {
    if (stdio[i] < 3 && stdio[i] != i) {
      stdio[i] = static_cast<int>(syscall(SYS_fcntl, stdio[i], F_DUPFD_CLOEXEC, 3));
    }
  }
  for (int i = 0; i < 3; ++i) {
    if (stdio[i] == i) {
      syscall(SYS_fcntl, i, F_SETFD, 0);
    } else if (syscall(SYS_dup3, stdio[i], i, 0) < 0) {
      return false;
    }
  }
  // The embedding program may have opened files without close-on-exec.
  if (!plan.foreground) syscall(kSysCloseRange, 3, ~0U, kCloseRangeCloexec);
  return true;
}

BATON_IN_CHILD bool AcquireLock(ChildPlan& plan) {
  const auto fd = syscall(SYS_openat, AT_FDCWD, plan.lock_path, O_RDONLY | O_CREAT, 0600);
  // Above the numbers that shell scripts redirect, since closing any copy would release the lock.
  auto moved_fd = fd < 0 ? -1 : syscall(SYS_fcntl, fd, F_DUPFD, 50);
  // The limit on open files may be lower than that.
  if (moved_fd < 0 && fd >= 0) moved_fd = syscall(SYS_fcntl, fd, F_DUPFD, 10);
  if (moved_fd < 0) return false;
  syscall(SYS_close, fd);
  return syscall(SYS_fcntl, moved_fd, F_SETLK, &plan.lock_range) == 0;
}

// Tries each path as execvp(3) does, and returns the error that it would.
BATON_IN_CHILD int ExecuteProgram(ChildPlan& plan) {
  int error = ENOENT;
  for (const char* const* path = plan.paths; *path != nullptr; ++path) {
    syscall(SYS_execve, *path, plan.argv, plan.env);
    if (errno == ENOEXEC) {
      plan.shell_argv[1] = *path;
      syscall(SYS_execve, "/bin/sh", plan.shell_argv, plan.env);
    }
    if (errno == ENOENT || errno == ENOTDIR) continue;
    error = errno;
    if (error != EACCES) break;
  }
  return error;
}

BATON_IN_CHILD bool SetUpChild(ChildPlan& plan) {
  if (!plan.foreground) syscall(SYS_setsid);
  if (!ArrangeDescriptors(plan)) return false;
  // It succeeds only if stdin is a terminal that no other session has.
  if (!plan.foreground) syscall(SYS_ioctl, STDIN_FILENO, TIOCSCTTY, 0);
  plan.stage = ChildPlan::Stage::kLock;
  if (*plan.lock_path != '\0' && !AcquireLock(plan)) return false;
  plan.stage = ChildPlan::Stage::kChangeDirectory;
  if (*plan.cwd != '\0' && syscall(SYS_chdir, plan.cwd) != 0) return false;
  if (original_file_limit.rlim_cur != 0) {
    syscall(SYS_prlimit64, 0, RLIMIT_NOFILE, &original_file_limit, nullptr);
  }
  if (plan.locks_limit != nullptr) {
    syscall(SYS_prlimit64, 0, RLIMIT_LOCKS, plan.locks_limit, nullptr);
  }
  ResetSignals();
  plan.stage = ChildPlan::Stage::kExecute;
  return true;
}

BATON_IN_CHILD int RunChild(void* argument) {
  ChildPlan& plan = *static_cast<ChildPlan*>(argument);
  plan.error = SetUpChild(plan) ? ExecuteProgram(plan) : errno;
  return 127;
}

std::vector<const char*> ToPointerArray(const std::vector<std::string>& strings) {
  std::vector<const char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& text : strings) pointers.push_back(text.c_str());
  pointers.push_back(nullptr);
  return pointers;
}

bool DefinesVariable(const char* entry, std::string_view name) {
  return std::strncmp(entry, name.data(), name.size()) == 0 && entry[name.size()] == '=';
}

const char* FindVariable(const std::vector<const char*>& env, std::string_view name) {
  for (const char* entry : env) {
    if (entry != nullptr && DefinesVariable(entry, name)) return entry + name.size() + 1;
  }
  return nullptr;
}

// `env` ends with a null, and refers to `change` afterwards.
void ApplyChange(const std::string& change, std::vector<const char*>& env) {
  const std::string_view name = std::string_view(change).substr(0, change.find('='));
  std::erase_if(
      env, [&](const char* entry) { return entry != nullptr && DefinesVariable(entry, name); });
  if (name.size() < change.size()) env.insert(env.end() - 1, change.c_str());
}

std::vector<const char*> BuildChildEnvironment(const SpawnOptions& options) {
  std::vector<const char*> env;
  if (options.env) {
    env = ToPointerArray(*options.env);
  } else {
    for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
      env.push_back(*entry);
    }
    env.push_back(nullptr);
  }
  for (const std::string& change : options.env_changes) ApplyChange(change, env);
  return env;
}

std::vector<std::string> ListProgramPaths(const std::string& program, const char* search_path) {
  if (program.contains('/')) return {program};
  std::vector<std::string> paths;
  const std::string_view directories = search_path != nullptr ? search_path : kDefaultPath;
  for (const auto directory : std::views::split(directories, ':')) {
    paths.push_back((directory.empty() ? "." : std::string(std::string_view(directory))) + "/" +
                    program);
  }
  return paths;
}

// Returns `options.in`, `out` or `err` as a descriptor; -1 if /dev/null cannot be opened.
int ResolveDescriptor(int fd) {
  if (fd != kDevNull) return fd;
  static std::atomic<int> dev_null = -1;
  if (dev_null < 0) dev_null = open("/dev/null", O_RDWR | O_CLOEXEC);
  return dev_null;
}

std::string GenerateMarker() {
  uint64_t random_number = 0;
  if (getentropy(&random_number, sizeof random_number) != 0) std::abort();
  return std::to_string(random_number);
}

// A seccomp filter may deny the calls by which children are terminated.
Expected<> CheckPidfdSupport() {
  static std::atomic<bool> supported = false;
  if (supported) return {};
  const Fd self(OpenPidfd(getpid()));
  supported = self.valid() && SignalPidfd(self.get(), 0);
  if (!supported) return MakeSystemError(errno, "cannot use pidfd_open and pidfd_send_signal");
  return {};
}

SystemError DescribeSpawnFailure(const ChildPlan& plan, const SpawnOptions& options) {
  switch (plan.stage) {
    case ChildPlan::Stage::kLock:
      return {ENOLCK,
              MakeSystemError(plan.error, "cannot lock ", options.lock.path).error().message};
    case ChildPlan::Stage::kChangeDirectory:
      return MakeSystemError(plan.error, "cannot enter the directory ", options.cwd).error();
    default:
      return MakeSystemError(plan.error, "cannot start ", options.argv[0]).error();
  }
}

}  // namespace

std::string GetSignalName(int signal) {
  static constexpr const char* kNames[] = {
      "HUP",  "INT",  "QUIT", "ILL",    "TRAP",   "ABRT",  "BUS",  "FPE",  "KILL", "USR1", "SEGV",
      "USR2", "PIPE", "ALRM", "TERM",   "STKFLT", "CHLD",  "CONT", "STOP", "TSTP", "TTIN", "TTOU",
      "URG",  "XCPU", "XFSZ", "VTALRM", "PROF",   "WINCH", "IO",   "PWR",  "SYS"};
  if (signal < 1 || signal > std::ssize(kNames)) return "SIG" + std::to_string(signal);
  return std::string("SIG") + kNames[signal - 1];
}

int ProcessResult::GetShellExitCode() const {
  constexpr int kNotExecutableErrors[] = {EACCES, EISDIR, ENOEXEC,      ETXTBSY,
                                          E2BIG,  ELOOP,  ENAMETOOLONG, ENOTDIR};
  switch (kind) {
    case Kind::kExited:
      return exit_code;
    case Kind::kSignalled:
      return 128 + signal;
    case Kind::kTimedOut:
      return 124;
    case Kind::kNotStarted:
      if (error.number == ENOENT) return 127;
      return std::ranges::contains(kNotExecutableErrors, error.number) ? 126 : 125;
    default:
      return 125;
  }
}

std::string ProcessResult::ToString() const {
  switch (kind) {
    case Kind::kExited:
      return "exit status " + std::to_string(exit_code);
    case Kind::kSignalled:
      return "signal " + GetSignalName(signal);
    case Kind::kTimedOut:
      return "timed out";
    case Kind::kCancelled:
      return "cancelled";
    case Kind::kNotStarted:
      return error.message;
    default:
      return "an unknown status";
  }
}

std::vector<std::string> GetEnvironment() {
  const std::vector<const char*> env = BuildChildEnvironment({});
  return {env.begin(), env.end() - 1};
}

Expected<Subprocess> Subprocess::Spawn(const SpawnOptions& options) {
  if (options.argv.empty() || options.argv[0].empty()) {
    return std::unexpected(SystemError{ENOENT, "the program's name is empty"});
  }
  if (std::ranges::any_of(options.argv,
                          [](const std::string& word) { return word.contains('\0'); })) {
    return std::unexpected(SystemError{ENOEXEC, "an argument contains a NUL byte"});
  }
  // Not the error number of the probe, which could be mistaken for a property of the program.
  if (Expected<> supported = CheckPidfdSupport(); !supported) {
    return std::unexpected(SystemError{ENOSYS, std::move(supported).error().message});
  }
  std::string marker = options.marker.empty() ? GenerateMarker() : options.marker;
  std::vector<const char*> env = BuildChildEnvironment(options);
  const char* outer_markers = FindVariable(env, kTreeVariable);
  const std::string marker_entry = std::string(kTreeVariable) + "=" +
                                   (outer_markers != nullptr ? outer_markers : "") + marker + ":";
  ApplyChange(marker_entry, env);
  const rlimit locks_limit{.rlim_cur = HashMarker(marker), .rlim_max = RLIM_INFINITY};

  const std::vector<std::string> program_paths =
      ListProgramPaths(options.argv[0], FindVariable(env, "PATH"));
  const std::vector<const char*> paths = ToPointerArray(program_paths);
  const std::vector<const char*> argv = ToPointerArray(options.argv);
  std::vector<const char*> shell_argv = argv;
  shell_argv.insert(shell_argv.begin(), "sh");
  ChildPlan plan{.paths = paths.data(),
                 .argv = argv.data(),
                 .shell_argv = shell_argv.data(),
                 .env = env.data(),
                 .cwd = options.cwd.c_str(),
                 .stdio = {ResolveDescriptor(options.in), ResolveDescriptor(options.out),
                           ResolveDescriptor(options.err)},
                 .lock_path = options.lock.path.c_str(),
                 .lock_range = MakeLockRange(options.lock, F_RDLCK),
                 .foreground = options.foreground,
                 .locks_limit = options.mark_resource_limit ? &locks_limit : nullptr};
  if (std::ranges::contains(plan.stdio, -1)) return MakeSystemError(errno, "cannot open /dev/null");

  // CLONE_VFORK suspends this thread until the exec, so the child can use part of its stack. No
  // signal handler may run there. posix_spawn cannot take the lock or return a pidfd.
  alignas(16) char stack[16 << 10];
  sigset_t all_signals;
  sigset_t original_mask;
  sigfillset(&all_signals);
  sigprocmask(SIG_SETMASK, &all_signals, &original_mask);
  int pidfd = -1;
  const pid_t pid = __clone(RunChild, std::end(stack),
                            CLONE_VM | CLONE_VFORK | kClonePidfd | SIGCHLD, &plan, &pidfd);
  if (pid < 0) plan.error = errno;
  sigprocmask(SIG_SETMASK, &original_mask, nullptr);

  Subprocess process(pid, Fd(pid < 0 ? -1 : pidfd), std::move(marker));
  if (plan.error == 0) return process;
  if (pid > 0) process.Wait();
  return std::unexpected(DescribeSpawnFailure(plan, options));
}

Subprocess::~Subprocess() {
  if (!pidfd_.valid() || result_) return;
  if (!IsReadable(fd())) KillTree();
  Wait();
}

ProcessResult Subprocess::Wait() {
  if (result_) return *result_;
  siginfo_t info{};
  if (TEMP_FAILURE_RETRY(waitid(kIdPidfd, fd(), &info, WEXITED)) != 0) {
    result_.emplace();
  } else if (info.si_code == CLD_EXITED) {
    result_ = {.kind = ProcessResult::Kind::kExited, .exit_code = info.si_status};
  } else {
    result_ = {.kind = ProcessResult::Kind::kSignalled, .signal = info.si_status};
  }
  return *result_;
}

void Subprocess::Signal(int signal) const { SignalPidfd(fd(), signal); }

ProcessTree Subprocess::GetTree(ProcessTree::Options options) const {
  options.root = result_ ? 0 : pid_;
  return {marker_, std::move(options)};
}

void Subprocess::KillTree() {
  GetTree().Kill();
  // In case /proc could not be read.
  Signal(SIGKILL);
  Wait();
}

void RaiseOpenFileLimit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur == limit.rlim_max) return;
  original_file_limit = limit;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

std::string GetExecutablePath() {
  // Cached, since the link changes if an upgrade replaces the file.
  static const std::string& path = *new std::string(posix::ReadLink("/proc/self/exe").value_or(""));
  return path;
}

}  // namespace baton

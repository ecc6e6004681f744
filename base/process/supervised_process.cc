#include "baton/base/process/supervised_process.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "baton/base/posix_io.h"

namespace baton {
namespace {

// Returns a pseudoterminal that has the size of stderr and does not translate output.
Expected<Pipe> OpenPseudoterminal() {
  Fd master(posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC));
  char name[64];
  if (!master.valid() || unlockpt(master.get()) != 0 ||
      ptsname_r(master.get(), name, sizeof name) != 0) {
    return MakeSystemError(errno, "cannot open a pseudoterminal");
  }
  BATON_ASSIGN_IF_EXPECTED(Fd slave, posix::Open(name, O_RDWR | O_NOCTTY));
  if (winsize size{}; ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0) {
    ioctl(slave.get(), TIOCSWINSZ, &size);
  }
  if (termios settings{}; tcgetattr(slave.get(), &settings) == 0) {
    settings.c_oflag &= ~OPOST;
    tcsetattr(slave.get(), TCSANOW, &settings);
  }
  return Pipe{std::move(master), std::move(slave)};
}

Expected<PipeMultiplexer> ConnectPipes(SupervisedProcess::Options& options) {
  PipeMultiplexer pipes;
  SpawnOptions& spawn = options.spawn;
  if (options.input) {
    BATON_ASSIGN_IF_EXPECTED(spawn.in, pipes.AddInputPipe(*options.input, options.keep_stdin_open));
  }
  if (options.on_stdout) {
    BATON_ASSIGN_IF_EXPECTED(Pipe pipe, posix::MakePipe());
    spawn.out = pipes.AddOutputPipe(std::move(pipe), std::move(options.on_stdout));
  }
  if (options.merge_stderr) {
    spawn.err = spawn.out;
  } else if (options.on_stderr) {
    Expected<Pipe> pipe = options.stderr_is_terminal ? OpenPseudoterminal() : posix::MakePipe();
    // Without a pseudoterminal, the child keeps the real terminal and the sink gets nothing.
    if (!pipe && !options.stderr_is_terminal) return std::unexpected(pipe.error());
    if (pipe) spawn.err = pipes.AddOutputPipe(*std::move(pipe), std::move(options.on_stderr));
  }
  return pipes;
}

sigset_t MakeChildSignalSet() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGCHLD);
  return signals;
}

// Returns a signalfd for SIGCHLD.
Expected<Fd> BecomeSubreaper() {
  BlockChildSignal();
  const sigset_t child_signal = MakeChildSignalSet();
  Fd signals(signalfd(-1, &child_signal, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!signals.valid() || prctl(PR_SET_CHILD_SUBREAPER, 1) != 0) {
    return MakeSystemError(errno, "cannot become a subreaper");
  }
  return signals;
}

// Returns the pid of an exited child of this thread without reaping it, 0 if all of its children
// are running, and -1 if it has none. The kernel gives orphans to the main thread.
pid_t PeekExitedChild() {
  siginfo_t info{};
  return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT | __WNOTHREAD) == 0 ? info.si_pid : -1;
}

}  // namespace

Expected<SupervisedProcess> SupervisedProcess::Start(Options options) {
  Fd child_signals;
  bool owns_all_children = false;
  if (options.adopt_orphans) {
    BATON_ASSIGN_IF_EXPECTED(child_signals, BecomeSubreaper());
    owns_all_children = PeekExitedChild() < 0;
    options.spawn.mark_resource_limit = !owns_all_children;
  }
  BATON_ASSIGN_IF_EXPECTED(PipeMultiplexer pipes, ConnectPipes(options));
  BATON_ASSIGN_IF_EXPECTED(Subprocess child, Subprocess::Spawn(options.spawn));
  pipes.CloseChildEnds();
  return SupervisedProcess(std::move(options), std::move(pipes), std::move(child),
                           std::move(child_signals), owns_all_children);
}

SupervisedProcess::SupervisedProcess(Options options, PipeMultiplexer pipes, Subprocess child,
                                     Fd child_signals, bool owns_all_children)
    : options_(std::move(options)),
      pipes_(std::move(pipes)),
      child_(std::move(child)),
      child_signals_(std::move(child_signals)),
      owns_all_children_(owns_all_children),
      timeout_deadline_(Deadline::After(options_.timeout)) {}

void SupervisedProcess::ReapOrphans() {
  if (!child_signals_.valid()) return;
  signalfd_siginfo pending_signal{};
  std::ignore = read(child_signals_.get(), &pending_signal, sizeof pending_signal);
  for (pid_t pid = PeekExitedChild(); pid > 0; pid = PeekExitedChild()) {
    if (pid == child_.pid()) child_.Wait();
    waitpid(pid, nullptr, WNOHANG);
  }
}

bool SupervisedProcess::WaitForProcess(int pidfd, Deadline deadline, const std::stop_token& stop) {
  while (true) {
    pollfd fds[] = {{pidfd, POLLIN, 0},
                    {child_signals_.get(), POLLIN, 0},
                    {wake_fds_[0], POLLIN, 0},
                    {wake_fds_[1], POLLIN, 0}};
    pipes_.TransferOnce(fds, deadline, stop);
    if (fds[0].revents != 0) return true;
    if (fds[1].revents != 0) ReapOrphans();
    // Checked here, since continuous output is always ready.
    if (fds[2].revents != 0 || fds[3].revents != 0 || stop.stop_requested() ||
        deadline.HasExpired()) {
      // The process may have exited in time, while a sink was blocked.
      return IsReadable(pidfd);
    }
  }
}

std::optional<ProcessResult> SupervisedProcess::RunUntil(Deadline deadline,
                                                         const std::stop_token& stop) {
  if (WaitForProcess(child_.fd(), std::min(deadline, timeout_deadline_), stop)) {
    pipes_.DrainBufferedOutput();
    return child_.Wait();
  }
  if (!timeout_deadline_.HasExpired()) return std::nullopt;
  Terminate(options_.timeout_policy, stop);
  return ProcessResult{.kind = ProcessResult::Kind::kTimedOut};
}

ProcessResult SupervisedProcess::Run(const std::stop_token& stop) {
  if (std::optional<ProcessResult> result = RunUntil(Deadline::Never(), stop)) {
    return *std::move(result);
  }
  Terminate(options_.cancel_policy);
  return {.kind = ProcessResult::Kind::kCancelled};
}

ProcessResult SupervisedProcess::Terminate(const TerminationPolicy& policy,
                                           const std::stop_token& stop,
                                           ProcessTree::Options tree_options) {
  SetWakeDescriptors(-1);
  pipes_.CloseInput();
  WaitForProcess(child_.fd(), Deadline::After(policy.stdin_close_grace_period), stop);
  tree_options.includes_own_children = owns_all_children_;
  ProcessTree tree = child_.GetTree(std::move(tree_options));
  if (policy.signal != 0) {
    const Deadline deadline = Deadline::After(policy.signal_grace_period);
    if (policy.signals_child_only || tree.empty()) {
      child_.Signal(policy.signal);
      WaitForProcess(child_.fd(), deadline, stop);
    } else {
      tree.Signal(policy.signal);
      tree.Signal(SIGCONT);
      while (true) {
        const Fd member = tree.OpenRunningMember();
        if (!member.valid() || !WaitForProcess(member.get(), deadline, stop)) break;
      }
    }
  }
  if (options_.before_kill) options_.before_kill();
  tree.Kill();
  // In case /proc could not be read.
  child_.Signal(SIGKILL);
  ProcessResult result = child_.Wait();
  pipes_.DrainBufferedOutput();
  ReapOrphans();
  return result;
}

std::vector<ProcessId> SupervisedProcess::ListOrphans() {
  if (PeekExitedChild() < 0) return {};
  ReapOrphans();
  return child_.GetTree({.includes_own_children = owns_all_children_}).ListTopMembers();
}

void BlockChildSignal() {
  const sigset_t child_signal = MakeChildSignalSet();
  sigprocmask(SIG_BLOCK, &child_signal, nullptr);
}

ProcessResult RunProcess(SupervisedProcess::Options options, const std::stop_token& stop) {
  Expected<SupervisedProcess> process = SupervisedProcess::Start(std::move(options));
  if (!process) return {.kind = ProcessResult::Kind::kNotStarted, .error = process.error()};
  return process->Run(stop);
}

}  // namespace baton

#include "baton/base/process/sentinel.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <optional>

#include "baton/base/deadline.h"
#include "baton/base/file_descriptor.h"
#include "baton/base/process/signal_monitor.h"
#include "baton/base/process/subprocess.h"
#include "baton/base/status.h"
#include "baton/base/thread_group.h"

namespace baton {
namespace {

// `control_socket` leads to the sentinel, which never writes: it is readable once the other end
// shuts.
absl::StatusOr<int> RunWorker(const Fd& control_socket,
                              const std::function<absl::StatusOr<int>(const Sentinel&)>& work) {
  setsid();
  std::stop_source gone;
  const std::optional<std::jthread> watcher = StartThread([&](const std::stop_token& done) {
    if (WaitReadable(control_socket.get(), Deadline::Never(), done) == WaitResult::kReady)
      gone.request_stop();
  });
  if (!watcher) return absl::ResourceExhaustedError("cannot create a thread");
  const auto detach = [&] {
    const Fd dev_null(open("/dev/null", O_RDWR | O_CLOEXEC));
    for (int fd = 0; fd < 3; ++fd) dup2(dev_null.get(), fd);
    send(control_socket.get(), "", 1, MSG_NOSIGNAL);
  };
  return work({gone.get_token(), detach});
}

// Returns the child's wait status, which is 0 if it detached.
int WaitForWorker(pid_t child, const Fd& control_socket, const Fd& signals, bool& stopping) {
  pollfd fds[] = {{.fd = signals.get(), .events = POLLIN},
                  {.fd = control_socket.get(), .events = POLLIN}};
  while (true) {
    Wait(fds, Deadline::Never());
    if (char byte = 0; fds[1].revents != 0) {
      if (read(control_socket.get(), &byte, 1) == 1) return 0;
      fds[1].fd = -1;
    }
    signalfd_siginfo info{};
    if (read(signals.get(), &info, sizeof info) <= 0) continue;
    if (info.ssi_signo != SIGCHLD) {
      stopping = true;
      shutdown(control_socket.get(), SHUT_WR);
    }
    // Any child, since this process is the subreaper for the worker's orphans.
    int status = 0;
    for (pid_t ended = 0; (ended = waitpid(-1, &status, WNOHANG)) > 0;) {
      if (ended == child) return status;
    }
  }
}

}  // namespace

absl::StatusOr<int> RunBehindSentinel(
    const std::function<absl::StatusOr<int>(const Sentinel&)>& work) {
  sigset_t watched = GetStopSignals();
  sigaddset(&watched, SIGCHLD);
  sigset_t before;
  pthread_sigmask(SIG_BLOCK, &watched, &before);
  const Fd signals(signalfd(-1, &watched, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!signals.valid()) return ErrnoError("cannot create a signalfd");
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  for (bool stopping = false; !stopping;) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
      return ErrnoError("cannot create a socket");
    }
    const pid_t child = fork();
    if (child < 0) return ErrnoError("cannot fork");
    const Fd control_socket(ends[child == 0 ? 0 : 1]);
    close(ends[child == 0 ? 1 : 0]);
    if (child == 0) {
      pthread_sigmask(SIG_SETMASK, &before, nullptr);
      return RunWorker(control_socket, work);
    }
    const int status = WaitForWorker(child, control_socket, signals, stopping);
    if (WIFEXITED(status)) return WEXITSTATUS(status);
    // A crash would only happen again.
    if (WTERMSIG(status) != SIGKILL && WTERMSIG(status) != SIGTERM) {
      return absl::InternalError("the worker process was killed by " +
                                 GetSignalName(WTERMSIG(status)));
    }
  }
  return 0;
}

}  // namespace baton

#include "baton/base/process/signal_monitor.h"

#include <sys/signalfd.h>

namespace baton {
namespace {

constexpr int kStopSignals[] = {SIGINT, SIGTERM, SIGHUP};

}  // namespace

sigset_t GetStopSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : kStopSignals) {
    struct sigaction action = {};
    sigaction(signal, nullptr, &action);
    if (action.sa_handler != SIG_IGN) sigaddset(&signals, signal);
  }
  return signals;
}

void SetSignalDispositions() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  std::signal(SIGCHLD, SIG_DFL);
}

Expected<SignalMonitor> SignalMonitor::Create() {
  const sigset_t signals = GetStopSignals();
  Fd fd(signalfd(-1, &signals, SFD_CLOEXEC));
  if (!fd.valid()) return MakeSystemError(errno, "cannot create a signalfd");
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  return SignalMonitor(signals, std::move(fd));
}

int SignalMonitor::GetPendingSignal() const {
  sigset_t pending;
  sigpending(&pending);
  for (const int signal : kStopSignals) {
    if (sigismember(&pending, signal) == 1 && sigismember(&signals_, signal) == 1) return signal;
  }
  return 0;
}

void SignalMonitor::Reraise() const { sigprocmask(SIG_UNBLOCK, &signals_, nullptr); }

}  // namespace baton

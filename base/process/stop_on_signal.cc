#include "baton/base/process/stop_on_signal.h"

#include <optional>

#include "baton/base/deadline.h"
#include "baton/base/thread_group.h"

namespace baton {

Expected<StopOnSignal> StopOnSignal::Create() {
  BATON_ASSIGN_IF_EXPECTED(SignalMonitor monitor, SignalMonitor::Create());
  std::stop_source source;
  std::optional<std::jthread> watcher =
      StartThread([fd = monitor.fd(), source](const std::stop_token& stop) mutable {
        if (WaitReadable(fd, Deadline::Never(), stop) == WaitResult::kReady) source.request_stop();
      });
  if (!watcher) return MakeSystemError(EAGAIN, "cannot create a thread");
  return StopOnSignal(std::move(monitor), source.get_token(), *std::move(watcher));
}

}  // namespace baton

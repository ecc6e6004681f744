#ifndef BATON_BASE_PROCESS_STOP_ON_SIGNAL_H_
#define BATON_BASE_PROCESS_STOP_ON_SIGNAL_H_

#include <stop_token>
#include <thread>
#include <utility>

#include "baton/base/process/signal_monitor.h"
#include "baton/base/system_error.h"

namespace baton {

// Turns SIGINT, SIGTERM and SIGHUP into a stop request. Create it before any other thread starts.
class StopOnSignal {
 public:
  static Expected<StopOnSignal> Create();

  std::stop_token token() const { return token_; }
  // Returns 0 if none is pending. It reports a signal slightly before the token does.
  int GetPendingSignal() const { return monitor_.GetPendingSignal(); }

 private:
  StopOnSignal(SignalMonitor monitor, std::stop_token token, std::jthread watcher)
      : monitor_(std::move(monitor)), token_(std::move(token)), watcher_(std::move(watcher)) {}

  SignalMonitor monitor_;
  std::stop_token token_;
  std::jthread watcher_;
};

}  // namespace baton

#endif  // BATON_BASE_PROCESS_STOP_ON_SIGNAL_H_

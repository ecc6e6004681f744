#ifndef BATON_BASE_PROCESS_SIGNAL_MONITOR_H_
#define BATON_BASE_PROCESS_SIGNAL_MONITOR_H_

#include <csignal>
#include <utility>

#include "baton/base/file_descriptor.h"
#include "baton/base/system_error.h"

namespace baton {

// Returns SIGINT, SIGTERM and SIGHUP, except those that this process inherited as ignored.
sigset_t GetStopSignals();

// Makes a closed pipe or a file size limit an error and not a fatal signal, and keeps the kernel
// from discarding the exit statuses of children. Call it first in `main`.
void SetSignalDispositions();

// Blocks the stop signals, and reports when one is pending. Create it before any thread starts. The
// signals stay blocked after it is destroyed.
class SignalMonitor {
 public:
  static Expected<SignalMonitor> Create();

  // Readable while a signal is pending. Do not read it.
  int fd() const { return fd_.get(); }
  // Returns 0 if none is pending.
  int GetPendingSignal() const;
  // Unblocks the signals, so that a pending one kills this process. A shell that sees that stops
  // its script too.
  void Reraise() const;

 private:
  SignalMonitor(const sigset_t& signals, Fd fd) : signals_(signals), fd_(std::move(fd)) {}

  sigset_t signals_;
  Fd fd_;
};

}  // namespace baton

#endif  // BATON_BASE_PROCESS_SIGNAL_MONITOR_H_

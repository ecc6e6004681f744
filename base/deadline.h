// Waits for descriptors, with a deadline and cancellation. It uses the standard library alone.

#ifndef BATON_BASE_DEADLINE_H_
#define BATON_BASE_DEADLINE_H_

#include <poll.h>

#include <chrono>
#include <span>
#include <stop_token>

#include "baton/base/file_descriptor.h"

namespace baton {

// A point on the monotonic clock.
class Deadline {
 public:
  // std::chrono::nanoseconds::max() never expires.
  static Deadline After(std::chrono::nanoseconds timeout);
  // For an absl::Duration. It is a template so that this header does not depend on Abseil.
  template <typename Duration>
    requires requires(Duration timeout) { ToChronoNanoseconds(timeout); }
  static Deadline After(Duration timeout) {
    return After(ToChronoNanoseconds(timeout));
  }
  static Deadline Never() { return Deadline(TimePoint::max()); }

  // Never negative.
  std::chrono::nanoseconds GetRemainingTime() const;
  bool HasExpired() const { return GetRemainingTime().count() == 0; }

  friend bool operator<(Deadline a, Deadline b) { return a.time_ < b.time_; }

 private:
  using TimePoint = std::chrono::steady_clock::time_point;

  explicit Deadline(TimePoint time) : time_(time) {}

  TimePoint time_;
};

// A flag that a thread can wait for together with other descriptors. Thread-safe.
class Event {
 public:
  Event();

  // False, with errno set, if no descriptor was available. Check it before waiting.
  bool valid() const { return fd_.valid(); }
  void Set() const;
  void Clear() const;
  // Readable while set.
  int fd() const { return fd_.get(); }

 private:
  Fd fd_;
};

enum class WaitResult { kReady, kDeadline, kStopped };

// Waits until one of `fds` is ready, and sets their `revents`. Readiness takes precedence over a
// stop request, and that over the deadline. With no descriptors, this is a cancellable sleep.
WaitResult Wait(std::span<pollfd> fds, Deadline deadline, const std::stop_token& stop = {});

WaitResult WaitReadable(int fd, Deadline deadline, const std::stop_token& stop = {});

// Returns whether a read of `fd` would not block.
bool IsReadable(int fd);

// A stop source that also stops when its parent does.
class StopScope {
 public:
  explicit StopScope(const std::stop_token& parent) : callback_(parent, Forward{source_}) {}

  std::stop_token token() const { return source_.get_token(); }
  void Stop() { source_.request_stop(); }

 private:
  struct Forward {
    std::stop_source source;
    void operator()() { source.request_stop(); }
  };

  std::stop_source source_;
  std::stop_callback<Forward> callback_;
};

}  // namespace baton

#endif  // BATON_BASE_DEADLINE_H_

#include "baton/base/deadline.h"

#include <sys/eventfd.h>

#include <algorithm>
#include <cerrno>
#include <ctime>
#include <optional>
#include <vector>

namespace baton {
namespace {

using namespace std::chrono_literals;

// How often Wait checks a stop token for which it has no eventfd, or repeats a failed ppoll(2).
constexpr std::chrono::nanoseconds kRetryInterval = 20ms;

timespec ToTimespec(std::chrono::nanoseconds duration) {
  return {.tv_sec = duration / 1s, .tv_nsec = (duration % 1s).count()};
}

// One for each thread, since creating a descriptor for every wait would slow each launch.
const Event& GetThreadEvent() {
  thread_local std::optional<Event> event;
  if (!event || !event->valid()) event.emplace();
  return *event;
}

}  // namespace

Deadline Deadline::After(std::chrono::nanoseconds timeout) {
  const TimePoint now = std::chrono::steady_clock::now();
  return timeout >= TimePoint::max() - now ? Never() : Deadline(now + std::max(timeout, 0ns));
}

std::chrono::nanoseconds Deadline::GetRemainingTime() const {
  if (time_ == TimePoint::max()) return std::chrono::nanoseconds::max();
  return std::max(time_ - std::chrono::steady_clock::now(), 0ns);
}

Event::Event() : fd_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {}

void Event::Set() const { eventfd_write(fd(), 1); }

void Event::Clear() const {
  eventfd_t count = 0;
  eventfd_read(fd(), &count);
}

WaitResult Wait(std::span<pollfd> fds, Deadline deadline, const std::stop_token& stop) {
  const Event* const stop_event = stop.stop_possible() ? &GetThreadEvent() : nullptr;
  std::vector<pollfd> all_fds(fds.size() + 1);
  std::ranges::copy(fds, all_fds.begin());
  all_fds.back() = {.fd = stop_event != nullptr ? stop_event->fd() : -1, .events = POLLIN};
  const std::chrono::nanoseconds max_timeout =
      stop_event == nullptr || stop_event->valid() ? 24h : kRetryInterval;
  const std::stop_callback wake(stop, [stop_event] { stop_event->Set(); });
  while (true) {
    const timespec timeout = ToTimespec(std::min(deadline.GetRemainingTime(), max_timeout));
    if (ppoll(all_fds.data(), all_fds.size(), &timeout, nullptr) < 0 && errno != EINTR) {
      const timespec pause = ToTimespec(kRetryInterval);
      nanosleep(&pause, nullptr);
    }
    if (stop_event != nullptr && all_fds.back().revents != 0) stop_event->Clear();
    std::copy_n(all_fds.begin(), fds.size(), fds.begin());
    if (std::ranges::any_of(fds, [](const pollfd& fd) { return fd.revents != 0; })) {
      return WaitResult::kReady;
    }
    if (stop.stop_requested()) return WaitResult::kStopped;
    if (deadline.HasExpired()) return WaitResult::kDeadline;
  }
}

WaitResult WaitReadable(int fd, Deadline deadline, const std::stop_token& stop) {
  pollfd readable{.fd = fd, .events = POLLIN};
  return Wait({&readable, 1}, deadline, stop);
}

bool IsReadable(int fd) {
  pollfd readable{.fd = fd, .events = POLLIN};
  return fd >= 0 && poll(&readable, 1, 0) > 0;
}

}  // namespace baton

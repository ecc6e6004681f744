#include "baton/mcp/idle_connections.h"

#include <sys/epoll.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <utility>

namespace baton::mcp {
namespace {

constexpr std::chrono::seconds kIdleTimeout(60);
constexpr size_t kMaxIdleCount = 8192;

}  // namespace

IdleConnections::IdleConnections()
    : epoll_(epoll_create1(EPOLL_CLOEXEC)),
      // The other descriptors are left for requests and their commands.
      max_count_(std::min<size_t>(kMaxIdleCount, sysconf(_SC_OPEN_MAX) * 3 / 4)) {}

void IdleConnections::Add(Fd socket) {
  const MutexLock lock(mutex_);
  const int fd = socket.get();
  epoll_event event{.events = EPOLLIN, .data = {.fd = fd}};
  if (epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, fd, &event) != 0) return;
  if (connections_.empty()) first_added_.Set();
  by_socket_[fd] =
      connections_.insert(connections_.end(), {std::move(socket), Deadline::After(kIdleTimeout)});
  if (connections_.size() > max_count_) Remove(connections_.front().socket.get());
}

Fd IdleConnections::Remove(int socket) {
  epoll_ctl(epoll_.get(), EPOLL_CTL_DEL, socket, nullptr);
  const auto connection = by_socket_.extract(socket).mapped();
  Fd removed = std::move(connection->socket);
  connections_.erase(connection);
  return removed;
}

Deadline IdleConnections::CloseExpiredConnections() {
  const MutexLock lock(mutex_);
  first_added_.Clear();
  while (!connections_.empty() && connections_.front().deadline.HasExpired())
    Remove(connections_.front().socket.get());
  return connections_.empty() ? Deadline::Never() : connections_.front().deadline;
}

void IdleConnections::Run(const std::function<void(Fd)>& on_readable, const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    pollfd fds[] = {{epoll_.get(), POLLIN, 0}, {first_added_.fd(), POLLIN, 0}};
    Wait(fds, CloseExpiredConnections(), stop);
    Fd socket;
    {
      const MutexLock lock(mutex_);
      if (epoll_event event{}; epoll_wait(epoll_.get(), &event, 1, 0) == 1)
        socket = Remove(event.data.fd);
    }
    if (socket.valid()) on_readable(std::move(socket));
  }
}

}  // namespace baton::mcp

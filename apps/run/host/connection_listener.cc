#include "baton/apps/run/host/connection_listener.h"

#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include <map>
#include <utility>

#include "baton/apps/run/protocol/socket_connection.h"
#include "baton/base/deadline.h"
#include "baton/base/mutex.h"
#include "baton/base/status.h"
#include "baton/base/thread_group.h"

namespace baton::run {
namespace {

constexpr int kMaxIdleThreads = 8;

// Idle threads wait on one epoll descriptor for connections and hangups. The thread that accepts a
// connection also serves it, since handing it over would add a wakeup to every step.
class Listener final : public ConnectionListener {
 public:
  explicit Listener(std::vector<Endpoint> endpoints)
      : endpoints_(std::move(endpoints)), next_id_(endpoints_.size()) {}

  ~Listener() override {
    {
      const MutexLock lock(mutex_);
      is_closing_ = true;
      for (auto& [id, connection] : connections_) {
        shutdown(connection.socket.get(), SHUT_RD);
        connection.disconnected.request_stop();
      }
    }
    closing_.Set();
    threads_.Wait();
  }

  absl::Status Listen() {
    if (!closing_.valid()) return absl::ErrnoToStatus(EMFILE, "cannot create an eventfd");
    events_ = Fd(epoll_create1(EPOLL_CLOEXEC));
    if (!events_.valid() || !Watch(EPOLL_CTL_ADD, closing_.fd(), EPOLLIN, kClosingId))
      return ErrnoError("cannot create an epoll descriptor");
    spare_fd_ = Fd(fcntl(events_.get(), F_DUPFD_CLOEXEC, 0));
    for (const Endpoint& endpoint : endpoints_) {
      ABSL_ASSIGN_OR_RETURN(Fd socket, ToStatus(ListenOnSocket(endpoint.path)));
      if (!Watch(EPOLL_CTL_ADD, socket.get(), EPOLLIN | EPOLLONESHOT, sockets_.size()))
        return ErrnoError("cannot watch ", endpoint.path);
      sockets_.push_back(std::move(socket));
    }
    return absl::OkStatus();
  }

  absl::Status Start() override {
    const MutexLock lock(mutex_);
    return AddIdleThread() ? absl::OkStatus()
                           : absl::ResourceExhaustedError("cannot create a thread");
  }

 private:
  // The id of an event is the index of an endpoint, that of a connection, or this.
  static constexpr uint64_t kClosingId = UINT64_MAX;

  struct Connection {
    // A duplicate, which stays open until the connection is unregistered.
    Fd socket;
    std::stop_source disconnected;
  };

  bool Watch(int operation, int fd, uint32_t events, uint64_t id) const {
    epoll_event event{.events = events, .data = {.u64 = id}};
    return epoll_ctl(events_.get(), operation, fd, &event) == 0;
  }

  bool AddIdleThread() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    const bool has_started = threads_.Start([this] { HandleEvents(); });
    idle_count_ += has_started;
    return has_started;
  }

  void HandleEvents() {
    while (true) {
      epoll_event event{};
      if (epoll_wait(events_.get(), &event, 1, -1) != 1) continue;
      const uint64_t id = event.data.u64;
      if (id == kClosingId) return;
      if (id >= endpoints_.size()) {
        ReportHangup(id);
      } else if (Fd socket = Accept(id);
                 socket.valid() && !Serve(endpoints_[id], std::move(socket))) {
        return;
      }
    }
  }

  void ReportHangup(uint64_t id) {
    RelockableLock lock(mutex_);
    const auto found = connections_.find(id);
    if (found == connections_.end()) return;
    std::stop_source disconnected = found->second.disconnected;
    lock.unlock();
    disconnected.request_stop();
  }

  Fd Accept(size_t endpoint_index) {
    const int listening_fd = sockets_[endpoint_index].get();
    Fd socket(accept4(listening_fd, nullptr, nullptr, SOCK_CLOEXEC));
    if (!socket.valid() && (errno == EMFILE || errno == ENFILE)) {
      const MutexLock lock(mutex_);
      spare_fd_.Close();
      socket = Fd(accept4(listening_fd, nullptr, nullptr, SOCK_CLOEXEC));
    }
    if (!socket.valid()) Wait({}, Deadline::After(std::chrono::milliseconds(10)));
    Watch(EPOLL_CTL_MOD, listening_fd, EPOLLIN | EPOLLONESHOT, endpoint_index);
    return socket;
  }

  // Returns whether this thread is to wait for further events.
  bool Serve(const Endpoint& endpoint, Fd socket) {
    Connection connection{Fd(fcntl(socket.get(), F_DUPFD_CLOEXEC, 0))};
    const std::stop_token disconnected = connection.disconnected.get_token();
    const int watched_fd = connection.socket.get();
    RelockableLock lock(mutex_);
    if (is_closing_) return false;
    const uint64_t id = next_id_++;
    const bool has_successor = idle_count_ > 1 || AddIdleThread();
    // A hangup is always reported. A peer that only shuts down its writing side still gets replies.
    if (!has_successor || !Watch(EPOLL_CTL_ADD, watched_fd, EPOLLONESHOT, id)) {
      lock.unlock();
      endpoint.refuse(std::move(socket), has_successor ? "the host is out of file descriptors"
                                                       : "the host cannot create a thread");
      return true;
    }
    connections_.emplace(id, std::move(connection));
    --idle_count_;
    lock.unlock();
    endpoint.serve(std::move(socket), disconnected);
    // Closing would not do, if a child that is being spawned still has the descriptor.
    Watch(EPOLL_CTL_DEL, watched_fd, 0, id);
    lock.lock();
    connections_.erase(id);
    if (idle_count_ >= kMaxIdleThreads) return false;
    ++idle_count_;
    return true;
  }

  const std::vector<Endpoint> endpoints_;
  const Event closing_;
  Fd events_;
  std::vector<Fd> sockets_;
  // Closed to accept, and so refuse, a connection when no other descriptor is free.
  Fd spare_fd_;

  Mutex mutex_;
  uint64_t next_id_ ABSL_GUARDED_BY(mutex_);
  std::map<uint64_t, Connection> connections_ ABSL_GUARDED_BY(mutex_);
  // The threads that are not serving a connection.
  int idle_count_ ABSL_GUARDED_BY(mutex_) = 0;
  bool is_closing_ ABSL_GUARDED_BY(mutex_) = false;
  ThreadGroup threads_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<ConnectionListener>> ConnectionListener::Create(
    std::vector<Endpoint> endpoints) {
  auto listener = std::make_unique<Listener>(std::move(endpoints));
  ABSL_RETURN_IF_ERROR(listener->Listen());
  return listener;
}

}  // namespace baton::run

// Holds connections between their requests, with no thread for each and no periodic wakeup.

#ifndef BATON_MCP_IDLE_CONNECTIONS_H_
#define BATON_MCP_IDLE_CONNECTIONS_H_

#include <functional>
#include <list>
#include <map>
#include <stop_token>

#include "baton/base/deadline.h"
#include "baton/base/file_util.h"
#include "baton/base/mutex.h"

namespace baton::mcp {

// A connection is closed after a minute, or earlier if it is the oldest of too many. Thread-safe.
class IdleConnections {
 public:
  IdleConnections();
  bool valid() const { return epoll_.valid() && first_added_.valid(); }

  void Add(Fd socket);
  // Passes each connection to `on_readable` when it has input, until a stop request.
  void Run(const std::function<void(Fd)>& on_readable, const std::stop_token& stop);

 private:
  struct Connection {
    Fd socket;
    Deadline deadline;
  };

  Fd Remove(int socket) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Returns the deadline of the next one.
  Deadline CloseExpiredConnections();

  const Fd epoll_;
  const Event first_added_;
  const size_t max_count_;
  Mutex mutex_;
  // Oldest first.
  std::list<Connection> connections_ ABSL_GUARDED_BY(mutex_);
  std::map<int, std::list<Connection>::iterator> by_socket_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace baton::mcp

#endif  // BATON_MCP_IDLE_CONNECTIONS_H_

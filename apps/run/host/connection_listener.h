#ifndef BATON_APPS_RUN_HOST_CONNECTION_LISTENER_H_
#define BATON_APPS_RUN_HOST_CONNECTION_LISTENER_H_

#include <functional>
#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "baton/base/file_descriptor.h"

namespace baton::run {

// Accepts connections on Unix sockets, and serves each on a thread of its own.
class ConnectionListener {
 public:
  struct Endpoint {
    std::string path;
    // `disconnected` stops when the peer has closed its socket.
    std::function<void(Fd socket, const std::stop_token& disconnected)> serve;
    // Called in place of `serve` if a thread or a descriptor is lacking.
    std::function<void(Fd socket, const std::string& reason)> refuse;
  };

  // Connections are queued from here on.
  static absl::StatusOr<std::unique_ptr<ConnectionListener>> Create(
      std::vector<Endpoint> endpoints);

  // Disconnects every peer, and waits for the `serve` calls.
  virtual ~ConnectionListener() = default;

  // Starts to accept them.
  virtual absl::Status Start() = 0;
};

}  // namespace baton::run

#endif  // BATON_APPS_RUN_HOST_CONNECTION_LISTENER_H_

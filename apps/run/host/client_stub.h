// The host's end of a connection to a step client, or to one of its workers.

#ifndef BATON_APPS_RUN_HOST_CLIENT_STUB_H_
#define BATON_APPS_RUN_HOST_CLIENT_STUB_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "baton/apps/run/protocol/client_protocol.h"
#include "baton/apps/run/protocol/endpoints.h"
#include "baton/apps/run/protocol/socket_connection.h"

namespace baton::run {

// A stop request, or a client that has gone, is Cancelled. Only Exit may follow that. Not
// thread-safe.
class ClientStub {
 public:
  explicit ClientStub(SocketConnection connection) : connection_(std::move(connection)) {}
  ClientStub(const ClientStub&) = delete;
  ClientStub& operator=(const ClientStub&) = delete;
  // A client that sees its socket close without Exit assumes that the host has died.
  ~ClientStub() { Exit(kExitRefused); }

  int fd() const { return connection_.fd(); }

  absl::Status Write(int fd, std::string_view bytes, const std::stop_token& stop);
  // Returns no bytes at end of file.
  absl::StatusOr<std::string> ReadStdin(const std::stop_token& stop);
  absl::StatusOr<std::string> ReadFile(const std::string& path, uint64_t max_size,
                                       const std::stop_token& stop);
  absl::StatusOr<std::unique_ptr<ClientStub>> StartWorker(const std::stop_token& stop);

  // A stop request terminates the command. Returns std::nullopt if the client died, or did not
  // answer in time, after it got the request; the command may then still be running.
  std::optional<CommandResult> RunCommand(const RunCommandRequest& request, int stdin_fd,
                                          const std::stop_token& stop);

  // Only the first call has an effect.
  void Exit(int exit_code, bool stops_script = false);

 private:
  absl::StatusOr<std::string> Call(const HostRequest& request, const std::stop_token& stop,
                                   int attached_fd = -1);

  SocketConnection connection_;
  bool has_exited_ = false;
  // Whether a reply was abandoned.
  bool is_broken_ = false;
};

}  // namespace baton::run

#endif  // BATON_APPS_RUN_HOST_CLIENT_STUB_H_

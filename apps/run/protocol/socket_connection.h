#ifndef BATON_APPS_RUN_PROTOCOL_SOCKET_CONNECTION_H_
#define BATON_APPS_RUN_PROTOCOL_SOCKET_CONNECTION_H_

#include <sys/types.h>

#include <cerrno>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "baton/apps/run/protocol/wire_codec.h"
#include "baton/base/file_descriptor.h"
#include "baton/base/system_error.h"

namespace baton::run {

Expected<Fd> ListenOnSocket(const std::string& path);
Expected<Fd> ConnectToSocket(const std::string& path);

// Returns the process at the other end of `socket`; 0 if it is not in this PID namespace.
pid_t GetPeerPid(int socket);
bool HasPeerDisconnected(int socket);

// Length-prefixed messages on a Unix stream socket. Not thread-safe.
class SocketConnection {
 public:
  explicit SocketConnection(Fd socket) : socket_(std::move(socket)) {}

  // Readable when a message, or end of file, is pending.
  int fd() const { return socket_.get(); }

  // `attached_fd`, unless it is -1, is sent along.
  template <typename Message>
  Expected<> Send(const Message& message, int attached_fd = -1) {
    return SendFrame(EncodeMessage(message), attached_fd);
  }

  // Blocks. End of file is ECONNRESET, and a malformed message is EPROTO.
  template <typename Message>
  Expected<Message> Receive() {
    BATON_ASSIGN_IF_EXPECTED(const std::string frame, ReceiveFrame());
    std::optional<Message> message = DecodeMessage<Message>(frame);
    if (!message) return MakeSystemError(EPROTO, "malformed message");
    return *std::move(message);
  }

  // Returns the descriptor that came with the last message; an invalid one if none did.
  Fd TakeAttachedFd() { return std::move(attached_fd_); }

 private:
  Expected<> SendFrame(std::string_view frame, int attached_fd);
  Expected<std::string> ReceiveFrame();
  Expected<> ReceiveExactly(char* buffer, size_t size);

  Fd socket_;
  Fd attached_fd_;
};

}  // namespace baton::run

#endif  // BATON_APPS_RUN_PROTOCOL_SOCKET_CONNECTION_H_

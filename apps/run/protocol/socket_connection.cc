#include "baton/apps/run/protocol/socket_connection.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

namespace baton::run {
namespace {

// The largest report, and space for its envelope.
constexpr uint64_t kMaxFrameSize = 128 << 20;

// Returns a socket on which `operation`, bind or connect, has succeeded.
Expected<Fd> OpenSocket(const std::string& path,
                        int (*operation)(int, const sockaddr*, socklen_t)) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.size() >= sizeof address.sun_path) {
    return MakeSystemError(ENAMETOOLONG, "set TMPDIR to a shorter path: cannot use the socket ",
                           path);
  }
  path.copy(address.sun_path, path.size());
  Fd fd(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (!fd.valid() ||
      operation(fd.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0) {
    return MakeSystemError(errno, "cannot use the socket ", path);
  }
  return fd;
}

}  // namespace

Expected<Fd> ListenOnSocket(const std::string& path) {
  BATON_ASSIGN_IF_EXPECTED(Fd fd, OpenSocket(path, bind));
  if (listen(fd.get(), SOMAXCONN) != 0) return MakeSystemError(errno, "cannot listen on ", path);
  return fd;
}

Expected<Fd> ConnectToSocket(const std::string& path) { return OpenSocket(path, connect); }

pid_t GetPeerPid(int socket) {
  ucred credentials{};
  socklen_t size = sizeof credentials;
  getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &credentials, &size);
  return credentials.pid;
}

bool HasPeerDisconnected(int socket) {
  pollfd hangup{.fd = socket};
  return poll(&hangup, 1, 0) > 0;
}

Expected<> SocketConnection::SendFrame(std::string_view frame, int attached_fd) {
  uint64_t size = frame.size();
  iovec parts[] = {{&size, sizeof size}, {const_cast<char*>(frame.data()), frame.size()}};
  msghdr header{.msg_iov = parts, .msg_iovlen = 2};
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof attached_fd)] = {};
  if (attached_fd >= 0) {
    header.msg_control = control;
    header.msg_controllen = sizeof control;
    cmsghdr* rights = CMSG_FIRSTHDR(&header);
    rights->cmsg_len = CMSG_LEN(sizeof attached_fd);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(rights), &attached_fd, sizeof attached_fd);
  }
  while (parts[0].iov_len + parts[1].iov_len > 0) {
    const ssize_t sent = TEMP_FAILURE_RETRY(sendmsg(fd(), &header, MSG_NOSIGNAL));
    if (sent < 0) return MakeSystemError(errno, "cannot send");
    header.msg_control = nullptr;
    header.msg_controllen = 0;
    for (size_t remaining = sent; iovec& part : parts) {
      const size_t count = std::min(remaining, part.iov_len);
      part = {static_cast<char*>(part.iov_base) + count, part.iov_len - count};
      remaining -= count;
    }
  }
  return {};
}

Expected<> SocketConnection::ReceiveExactly(char* buffer, size_t size) {
  while (size > 0) {
    iovec part{buffer, size};
    alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))];
    msghdr header{.msg_iov = &part,
                  .msg_iovlen = 1,
                  .msg_control = control,
                  .msg_controllen = sizeof control};
    const ssize_t count = TEMP_FAILURE_RETRY(recvmsg(fd(), &header, MSG_CMSG_CLOEXEC));
    if (count <= 0) return MakeSystemError(count == 0 ? ECONNRESET : errno, "cannot receive");
    if (const cmsghdr* rights = CMSG_FIRSTHDR(&header)) {
      int received_fd = -1;
      std::memcpy(&received_fd, CMSG_DATA(rights), sizeof received_fd);
      attached_fd_ = Fd(received_fd);
    }
    buffer += count;
    size -= count;
  }
  return {};
}

Expected<std::string> SocketConnection::ReceiveFrame() {
  attached_fd_.Close();
  uint64_t size = 0;
  BATON_RETURN_IF_UNEXPECTED(ReceiveExactly(reinterpret_cast<char*>(&size), sizeof size));
  if (size > kMaxFrameSize) return MakeSystemError(EPROTO, "message too large");
  std::string frame(size, '\0');
  BATON_RETURN_IF_UNEXPECTED(ReceiveExactly(frame.data(), size));
  return frame;
}

}  // namespace baton::run

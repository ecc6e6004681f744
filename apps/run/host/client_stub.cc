#include "baton/apps/run/host/client_stub.h"

#include <sys/socket.h>

#include "baton/base/deadline.h"
#include "baton/base/status.h"

namespace baton::run {
namespace {

// Longer than the grace period and the kill of a command's tree.
constexpr std::chrono::seconds kCancelReplyTimeout(10);
// A request must fit in the socket's buffer, since the client may stop reading.
constexpr size_t kMaxWriteSize = 128 << 10;

}  // namespace

absl::StatusOr<std::string> ClientStub::Call(const HostRequest& request,
                                             const std::stop_token& stop, int attached_fd) {
  if (std::exchange(is_broken_, true) || !connection_.Send(request, attached_fd) ||
      WaitReadable(fd(), Deadline::Never(), stop) != WaitResult::kReady) {
    return absl::CancelledError("cancelled");
  }
  Expected<IoReply> reply = connection_.Receive<IoReply>();
  if (!reply) return absl::CancelledError("cancelled");
  is_broken_ = false;
  if (reply->error.number == EINTR) return absl::CancelledError("cancelled");
  if (reply->error.number != 0) return RefusalError(reply->error.message);
  return std::move(reply->bytes);
}

absl::Status ClientStub::Write(int fd, std::string_view bytes, const std::stop_token& stop) {
  for (size_t offset = 0; offset < bytes.size(); offset += kMaxWriteSize) {
    const WriteRequest request{fd, std::string(bytes.substr(offset, kMaxWriteSize))};
    ABSL_RETURN_IF_ERROR(
        AnnotateStatus(fd == 1 ? "stdout" : "stderr", Call(request, stop).status()));
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> ClientStub::ReadStdin(const std::stop_token& stop) {
  return Call(ReadStdinRequest(), stop);
}

absl::StatusOr<std::string> ClientStub::ReadFile(const std::string& path, uint64_t max_size,
                                                 const std::stop_token& stop) {
  return Call(ReadFileRequest{path, max_size}, stop);
}

absl::StatusOr<std::unique_ptr<ClientStub>> ClientStub::StartWorker(const std::stop_token& stop) {
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
    return ErrnoError("cannot create a socket");
  auto worker = std::make_unique<ClientStub>(SocketConnection(Fd(ends[0])));
  const Fd worker_end(ends[1]);
  ABSL_RETURN_IF_ERROR(Call(StartWorkerRequest(), stop, worker_end.get()).status());
  return worker;
}

std::optional<CommandResult> ClientStub::RunCommand(const RunCommandRequest& request, int stdin_fd,
                                                    const std::stop_token& stop) {
  if (is_broken_ || stop.stop_requested() || !connection_.Send(HostRequest(request), stdin_fd)) {
    return CommandResult{.process = {.kind = ProcessResult::Kind::kNotStarted,
                                     .error = {EINTR, "cancelled before it started"}}};
  }
  is_broken_ = true;
  if (WaitReadable(fd(), Deadline::Never(), stop) != WaitResult::kReady) {
    std::ignore = connection_.Send(HostRequest(CancelRequest()));
    if (WaitReadable(fd(), Deadline::After(kCancelReplyTimeout)) != WaitResult::kReady)
      return std::nullopt;
  }
  Expected<CommandResult> result = connection_.Receive<CommandResult>();
  is_broken_ = !result;
  return result ? std::optional(*std::move(result)) : std::nullopt;
}

void ClientStub::Exit(int exit_code, bool stops_script) {
  if (!std::exchange(has_exited_, true))
    std::ignore = connection_.Send(HostRequest(ExitRequest{exit_code, stops_script}));
}

}  // namespace baton::run

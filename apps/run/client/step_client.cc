#include "baton/apps/run/client/step_client.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <optional>
#include <ranges>
#include <utility>

#include "baton/apps/run/client/invocation.h"
#include "baton/apps/run/client/local_command.h"
#include "baton/apps/run/client/stream_forwarder.h"
#include "baton/apps/run/protocol/client_protocol.h"
#include "baton/apps/run/protocol/script_stop.h"
#include "baton/apps/run/protocol/socket_connection.h"
#include "baton/base/deadline.h"
#include "baton/base/diagnostics.h"
#include "baton/base/posix_io.h"
#include "baton/base/process/process_lock.h"
#include "baton/base/process/signal_monitor.h"

namespace baton::run {
namespace {

IoReply ToReply(Expected<std::string> bytes) {
  return bytes ? IoReply{.bytes = *std::move(bytes)} : IoReply{.error = bytes.error()};
}

void StopAncestors() {
  const std::string marker = Endpoints::FromEnvironment().value_or(Endpoints()).program_marker();
  // From the top, since a shell continues when it sees its subshell die.
  for (const ProcessInfo& ancestor : ListMarkedAncestors(getpid(), marker) | std::views::reverse)
    StopScript(ancestor);
}

// Serves one connection, in the client or in a worker that it forked.
class RequestServer {
 public:
  RequestServer(SocketConnection host, const SignalMonitor& signals)
      : host_(std::move(host)), signals_(signals) {}

  // Returns the exit code that the host requests; kExitRefused after a signal. An error means that
  // the host has died. Either way, every worker has exited.
  Expected<int> Serve() {
    Expected<int> exit_code = HandleRequests();
    if (!exit_code && unrecorded_) {
      std::ignore = SaveCommandResult(unrecorded_->path, unrecorded_->result);
    }
    shutdown(host_.fd(), SHUT_RDWR);
    // A worker is a child that is not yet reaped, so its pid cannot have been reused.
    if (const int signal = signals_.GetPendingSignal(); signal != 0) {
      for (const pid_t worker : workers_) kill(worker, signal);
    }
    for (const pid_t worker : workers_) waitpid(worker, nullptr, 0);
    return exit_code;
  }

 private:
  // A result that was sent to the host. The host's next request means that it has been recorded.
  struct UnrecordedResult {
    Fd lock;
    std::string path;
    CommandResult result;
  };

  Expected<int> HandleRequests() {
    while (unrecorded_ || WaitUnlessSignalled(host_.fd())) {
      BATON_ASSIGN_IF_EXPECTED(const HostRequest request, host_.Receive<HostRequest>());
      // A cancellation that crossed the result.
      if (std::holds_alternative<CancelRequest>(request)) continue;
      unrecorded_.reset();
      if (const auto* exit = std::get_if<ExitRequest>(&request)) {
        if (exit->stops_script) StopAncestors();
        return exit->exit_code;
      }
      BATON_RETURN_IF_UNEXPECTED(
          std::visit([this](const auto& typed) { return Handle(typed); }, request));
    }
    return kExitRefused;
  }

  // Returns whether `fd`, or the host's socket, became readable before a stop signal.
  bool WaitUnlessSignalled(int fd) const {
    pollfd fds[] = {{signals_.fd(), POLLIN, 0}, {fd, POLLIN, 0}, {host_.fd(), POLLIN, 0}};
    Wait(fds, Deadline::Never());
    return fds[0].revents == 0;
  }

  Expected<> Handle(const WriteRequest& request) {
    StreamForwarder stream(request.fd, Deadline::Never(), signals_.fd());
    stream.Write(request.bytes);
    return host_.Send(ToReply(stream.Flush().transform([] { return std::string(); })));
  }

  Expected<> Handle(const ReadStdinRequest&) {
    return host_.Send(ToReply(ReadChunk(STDIN_FILENO)));
  }

  Expected<> Handle(const ReadFileRequest& request) {
    return host_.Send(ToReply(ReadWholeFile(request)));
  }

  Expected<> Handle(const StartWorkerRequest&) {
    Fd socket = host_.TakeAttachedFd();
    const pid_t pid = socket.valid() ? fork() : -1;
    if (pid == 0) {
      close(host_.fd());
      _exit(RequestServer(SocketConnection(std::move(socket)), signals_)
                .Serve()
                .value_or(kExitRefused));
    }
    if (pid < 0)
      return host_.Send(
          ToReply(MakeSystemError(socket.valid() ? errno : EMFILE, "cannot fork a worker")));
    workers_.push_back(pid);
    return host_.Send(IoReply());
  }

  Expected<> Handle(const RunCommandRequest& request) {
    Expected<Fd> lock = AcquireProcessLock({request.lock_path, request.launch_id});
    if (!lock) {
      return host_.Send(CommandResult{.process = {.kind = ProcessResult::Kind::kNotStarted,
                                                  .error = {ENOLCK, lock.error().message}}});
    }
    CommandResult result = RunLocalCommand(request, host_, signals_);
    if (request.result_path.empty()) return host_.Send(result);
    return host_.Send(
        unrecorded_.emplace(*std::move(lock), request.result_path, std::move(result)).result);
  }

  // HandleRequests handles these itself.
  static Expected<> Handle(const CancelRequest&) { return {}; }
  static Expected<> Handle(const ExitRequest&) { return {}; }

  Expected<std::string> ReadChunk(int fd) const {
    if (!WaitUnlessSignalled(fd) || !IsReadable(fd)) return MakeSystemError(EINTR, "cannot read");
    char buffer[64 << 10];
    BATON_ASSIGN_IF_EXPECTED(const size_t count, posix::ReadSome(fd, buffer, sizeof buffer));
    return std::string(buffer, count);
  }

  Expected<std::string> ReadWholeFile(const ReadFileRequest& request) const {
    // O_NONBLOCK, so that a FIFO without a writer cannot hold off a signal.
    const bool is_stdin = request.path == "-";
    BATON_ASSIGN_IF_EXPECTED(const Fd file,
                             is_stdin ? Fd() : posix::Open(request.path, O_RDONLY | O_NONBLOCK));
    for (std::string text; text.size() <= request.max_size;) {
      BATON_ASSIGN_IF_EXPECTED(const std::string chunk,
                               ReadChunk(is_stdin ? STDIN_FILENO : file.get()));
      if (chunk.empty()) return text;
      text += chunk;
    }
    return std::unexpected(SystemError{EFBIG, request.path + " is over the limit of " +
                                                  std::to_string(request.max_size) + " bytes"});
  }

  SocketConnection host_;
  const SignalMonitor& signals_;
  std::optional<UnrecordedResult> unrecorded_;
  std::vector<pid_t> workers_;
};

Expected<int> ConnectAndServe(const Endpoints& endpoints, std::vector<std::string> arguments) {
  BATON_ASSIGN_IF_EXPECTED(const SignalMonitor signals, SignalMonitor::Create());
  BATON_ASSIGN_IF_EXPECTED(const Invocation invocation, DescribeInvocation(std::move(arguments)));
  BATON_ASSIGN_IF_EXPECTED(Fd socket, ConnectToSocket(endpoints.client_socket()));
  SocketConnection host(std::move(socket));
  BATON_RETURN_IF_UNEXPECTED(host.Send(invocation));
  Expected<int> exit_code = RequestServer(std::move(host), signals).Serve();
  signals.Reraise();
  return exit_code;
}

// Does what the host does for a refusal.
void StopRunWithoutHost(const Endpoints& endpoints, const SystemError& error) {
  const bool has_host_ended = error.number == ECONNRESET || error.number == ECONNREFUSED ||
                              error.number == EPIPE || error.number == ENOENT;
  PrintDiagnostic(
      has_host_ended
          ? "`baton run` has ended. If it was killed, continue with `baton run --resume`.\n"
            "If this is a background job, its script must `wait` for it."
          : error.message);
  std::ignore = symlink(error.message.c_str(), endpoints.client_failure_link().c_str());
  // The attempt lasted until now, though its host did not.
  utimensat(AT_FDCWD, endpoints.heartbeat_link().c_str(), nullptr, 0);
  // In case the failure was a lack of descriptors.
  close(STDIN_FILENO);
  close(STDOUT_FILENO);
  StopAncestors();
}

}  // namespace

int RunStepClient(const Endpoints& endpoints, std::vector<std::string> arguments) {
  const Expected<int> exit_code = ConnectAndServe(endpoints, std::move(arguments));
  if (!exit_code) StopRunWithoutHost(endpoints, exit_code.error());
  return exit_code.value_or(kExitRefused);
}

}  // namespace baton::run

#include "baton/apps/run/client/local_command.h"

#include <fcntl.h>
#include <unistd.h>

#include <chrono>
#include <stop_token>

#include "baton/apps/run/client/stream_forwarder.h"
#include "baton/apps/run/store/output_writer.h"
#include "baton/base/process/supervised_process.h"

namespace baton::run {
namespace {

using namespace std::chrono_literals;
using enum ProcessResult::Kind;

// How long stdout may trail the command's exit, as it does through `exec > >(tee log)`, and still
// be copied.
constexpr auto kTrailingOutputIdleTimeout = 300ms;
constexpr auto kTrailingOutputTimeout = 2s;
// A command that writes this much after its reader has gone is assumed to never end.
constexpr uint64_t kMaxUnreadSize = 256 << 20;
// The descriptors that the command's pipes, its stored output and its termination need.
constexpr size_t kRequiredDescriptors = 12;

// Without spare descriptors, the command's descendants could not be found and terminated.
Expected<> CheckSpareDescriptors(int open_fd) {
  const Fd probe(fcntl(open_fd, F_DUPFD_CLOEXEC, open_fd + kRequiredDescriptors));
  if (!probe.valid()) return MakeSystemError(EMFILE, "the limit on open files is too low");
  return {};
}

class LocalCommand {
 public:
  LocalCommand(const RunCommandRequest& request, SocketConnection& host,
               const SignalMonitor& signals)
      : request_(request), host_(host), signals_(signals) {}

  CommandResult Run() {
    Expected<SupervisedProcess> process = Start();
    if (!process) {
      return {.process = {.kind = kNotStarted, .error = process.error()},
              .is_interrupted = signals_.GetPendingSignal() != 0};
    }
    CommandResult result{.process = WaitForExit(*process)};
    // A signal to the process group is pending here before the command can exit from it.
    result.is_interrupted = signals_.GetPendingSignal() != 0;
    result.has_runaway_output = runaway_.stop_requested();
    if (!request_.stdout_path.empty()) FinishOutput(*process, result);
    result.ended_at_us = std::chrono::system_clock::now().time_since_epoch() / 1us;
    return result;
  }

 private:
  Expected<SupervisedProcess> Start() {
    if (signals_.GetPendingSignal() != 0)
      return MakeSystemError(EINTR, "cancelled before it started");
    RaiseOpenFileLimit();
    BATON_RETURN_IF_UNEXPECTED(CheckSpareDescriptors(host_.fd()));
    SupervisedProcess::Options options{.spawn = {.argv = request_.argv,
                                                 .env_changes = request_.env_changes,
                                                 .foreground = true,
                                                 .marker = request_.launch_id},
                                       .timeout = std::chrono::nanoseconds(request_.timeout_ns),
                                       .adopt_orphans = true};
    const Fd attached_stdin = host_.TakeAttachedFd();
    if (request_.in == RunCommandRequest::Stdin::kInherit) options.spawn.in = STDIN_FILENO;
    if (request_.in == RunCommandRequest::Stdin::kAttached) {
      if (!attached_stdin.valid()) return MakeSystemError(EMFILE, "cannot receive stdin");
      options.spawn.in = attached_stdin.get();
    }
    if (!request_.stdout_path.empty()) {
      options.on_stdout = [this](std::string_view bytes) { HandleStdout(bytes); };
      options.on_stderr = [this](std::string_view bytes) {
        stderr_log_.Append(bytes);
        stderr_.Write(bytes);
      };
      options.merge_stderr = request_.merge_stderr;
      options.stderr_is_terminal = isatty(STDERR_FILENO) != 0;
    }
    return SupervisedProcess::Start(std::move(options));
  }

  void HandleStdout(std::string_view bytes) {
    stdout_copy_.Append(bytes);
    if (request_.forward_stdout) stdout_.Write(bytes);
    if (stdout_.unread_size() > kMaxUnreadSize) runaway_.request_stop();
  }

  ProcessResult WaitForExit(SupervisedProcess& process) {
    process.SetWakeDescriptors(signals_.fd(), host_.fd());
    while (true) {
      if (std::optional<ProcessResult> result =
              process.RunUntil(Deadline::Never(), runaway_.get_token()))
        return *std::move(result);
      if (signals_.GetPendingSignal() != 0 || runaway_.stop_requested() ||
          host_.Receive<HostRequest>())
        break;
      // The host has died.
      process.SetWakeDescriptors(signals_.fd());
    }
    process.Terminate({});
    return {.kind = kCancelled};
  }

  void FinishOutput(SupervisedProcess& process, CommandResult& result) {
    if (result.process.kind == kExited && !result.is_interrupted) {
      process.pipes().DrainTrailingOutput(0, kTrailingOutputIdleTimeout,
                                          Deadline::After(kTrailingOutputTimeout));
    }
    const std::vector<Fd> open_outputs = process.pipes().ReleaseOutputs();
    for (const ProcessId id : process.ListOrphans()) result.background_processes.push_back({id});
    std::ignore = stderr_.Flush();
    if (Expected<> flushed = stdout_.Flush(); !flushed)
      result.stdout_write_error = flushed.error().message;
    for (size_t i = 0; i < open_outputs.size(); ++i) {
      if (open_outputs[i].valid())
        ForwardInBackground(open_outputs[i], i == 0 ? STDOUT_FILENO : STDERR_FILENO,
                            request_.launch_id);
    }
    if (result.process.ok()) stdout_copy_.Sync();
    result.stdout_size = stdout_copy_.size();
    result.stdout_copy_error = stdout_copy_.GetError();
    result.stdout_is_incomplete = open_outputs[0].valid();
  }

  const RunCommandRequest& request_;
  SocketConnection& host_;
  const SignalMonitor& signals_;
  const Deadline deadline_ = Deadline::After(std::chrono::nanoseconds(request_.timeout_ns));
  StreamForwarder stdout_{STDOUT_FILENO, deadline_, signals_.fd()};
  StreamForwarder stderr_{STDERR_FILENO, deadline_, signals_.fd()};
  StdoutCopy stdout_copy_{request_.stdout_path};
  StderrLog stderr_log_{request_.stderr_path};
  std::stop_source runaway_;
};

}  // namespace

CommandResult RunLocalCommand(const RunCommandRequest& request, SocketConnection& host,
                              const SignalMonitor& signals) {
  return LocalCommand(request, host, signals).Run();
}

}  // namespace baton::run

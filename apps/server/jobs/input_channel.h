// The stdin of an interactive Job. Any server sends input to the Job's supervisor through a socket
// in the Job's directory, and an input's id makes it safe to send again.

#ifndef BATON_APPS_SERVER_JOBS_INPUT_CHANNEL_H_
#define BATON_APPS_SERVER_JOBS_INPUT_CHANNEL_H_

#include <map>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <thread>

#include "absl/status/statusor.h"
#include "baton/apps/server/jobs/receipt.pb.h"
#include "baton/base/deadline.h"
#include "baton/base/file_util.h"

namespace baton::server {

enum class InputMode { kNone, kPipe, kTerminal };

// The supervisor's side. It answers on a thread of its own until it is destroyed.
class InputChannel {
 public:
  static absl::StatusOr<std::unique_ptr<InputChannel>> Open(const std::string& job_directory,
                                                            InputMode mode);
  ~InputChannel();

  // The command's stdin. With kTerminal, it is also its stdout and stderr.
  Fd TakeChildEnd() { return std::move(child_end_); }
  // With kTerminal, what the command prints is read from this.
  Fd TakeTerminalOutput() { return std::move(terminal_output_); }

 private:
  struct PendingInput {
    std::string id;
    std::string unwritten_bytes;
    size_t data_size = 0;
    bool closes = false;
  };

  InputChannel() = default;
  void Serve(const std::stop_token& stop);
  absl::StatusOr<InputRecord> HandleRequest(const InputRequest& request,
                                            const std::stop_token& stop);
  absl::Status CheckNewInput(const InputRequest& request) const;
  // Writes as much of `pending_` as fits now.
  void WritePendingInput();

  std::string directory_;
  bool is_terminal_ = false;
  Fd child_end_;
  Fd terminal_output_;
  Fd listener_;
  // The remaining members belong to `thread_`. `writer_` is invalid once stdin is closed.
  Fd writer_;
  std::map<std::string, InputRecord> records_;
  std::optional<PendingInput> pending_;
  // On a terminal, how much of the current line has been written.
  size_t line_size_ = 0;
  std::optional<std::jthread> thread_;
};

// Sends `request` to the Job. If the Job has ended, returns the stored answer to that input. An
// error means that nothing was written; AlreadyExists, that the id was used with other data.
absl::StatusOr<InputRecord> SendInput(const std::string& job_directory,
                                      const InputRequest& request);

}  // namespace baton::server

#endif  // BATON_APPS_SERVER_JOBS_INPUT_CHANNEL_H_

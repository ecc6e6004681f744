// Runs the command of `baton exec`, in the step client or on a server.

#ifndef BATON_APPS_RUN_HOST_COMMAND_WORK_H_
#define BATON_APPS_RUN_HOST_COMMAND_WORK_H_

#include <optional>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include "baton/apps/remote/remote_command.h"
#include "baton/apps/run/host/attempt_context.h"
#include "baton/apps/run/host/batch_runner.h"
#include "baton/apps/run/host/client_stub.h"

namespace baton::run {

// Not thread-safe.
class CommandWork final : public StepWork {
 public:
  // Everything that it refers to must outlive the work.
  struct Options {
    const ClientRequest& request;
    const ExecOptions& exec;
    std::vector<std::string> argv;
    // Outside a batch, the client; in one, the item and its worker.
    ClientStub* client = nullptr;
    const BatchItem* item = nullptr;
    BatchWorker* worker = nullptr;
    // The data of --stdin; -1 without it.
    int stdin_fd = -1;
    // With --url.
    absl::StatusOr<remote::RemoteCommandRunner*> server = nullptr;
  };

  explicit CommandWork(Options options);

  absl::Status PrepareLaunch(const RecordedStep* recorded, const std::stop_token& stop) override;
  WorkResult Execute(PendingCall& call, const std::stop_token& stop) override;
  absl::StatusOr<bool> RunCheck(const std::stop_token& stop) override;
  void HandleCommitFailure() override;

  // Whether the client has written the command's stdout as it arrived.
  bool forwards_stdout() const { return forwards_stdout_; }
  // The next three describe the last launch.
  bool has_timed_out() const { return has_timed_out_; }
  // An error that may name an argument, so it is printed and not stored.
  const std::string& detail() const { return detail_; }
  const std::string& stdout_write_error() const { return stdout_write_error_; }

 private:
  absl::Status AcquireClient();
  RunCommandRequest MakeRequest(std::vector<std::string> argv, std::string marker) const;
  WorkResult ExecuteLocally(const Launch& launch, const std::stop_token& stop);
  WorkResult ExecuteRemotely(PendingCall& call, const std::stop_token& stop);

  Options options_;
  const bool merges_stderr_;
  const bool forwards_stdout_;
  bool has_timed_out_ = false;
  std::string detail_;
  std::string stdout_write_error_;
  // The last result, and the file from which a resume would adopt it.
  std::optional<std::pair<std::string, CommandResult>> unsaved_result_;
};

// Returns the command that runs `check` for an item, which is its `$1`.
std::vector<std::string> MakeCheckCommand(const std::string& check);

}  // namespace baton::run

#endif  // BATON_APPS_RUN_HOST_COMMAND_WORK_H_

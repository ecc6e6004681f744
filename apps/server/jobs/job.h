// One command, from the queue to its last receipt. It has no thread: whoever calls Advance runs it.

#ifndef BATON_APPS_SERVER_JOBS_JOB_H_
#define BATON_APPS_SERVER_JOBS_JOB_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "baton/apps/server/jobs/command_table.h"
#include "baton/apps/server/jobs/input_channel.h"
#include "baton/apps/server/jobs/log.h"
#include "baton/apps/server/jobs/receipt.pb.h"
#include "baton/apps/server/jobs/search.h"
#include "baton/apps/server/jobs/slots.h"
#include "baton/apps/server/jobs/store.h"
#include "baton/base/deadline.h"
#include "baton/base/file_util.h"
#include "baton/base/process/supervised_process.h"

namespace baton::server {

inline constexpr TerminationPolicy kStopPolicy{.signal_grace_period = std::chrono::seconds(2)};

struct Command {
  std::vector<std::string> argv;
  // How a list of Jobs shows it.
  std::string summary;
  std::string cwd;
  // Each is NAME=value.
  std::vector<std::string> environment;
  std::string input;
  InputMode input_mode = InputMode::kNone;
  std::optional<StreamSearch> stdout_matches;
  std::optional<StreamSearch> stdout_lacks;
  std::optional<std::string> file_exists;
  // Files that the command needs while it runs.
  std::shared_ptr<ScriptDir> scratch;
};

// Not thread-safe.
class Job {
 public:
  Job(const Store& store, Receipt receipt, Command command, std::unique_ptr<Slots::Ticket> ticket,
      uint64_t log_cap, CommandTable& table);

  // Waits its turn, starts it and takes its output. Returns whether it has ended; if not, the
  // deadline or the stop request came first, and it goes on.
  bool Advance(Deadline deadline, const std::stop_token& stop);

  // Ends it, and its whole tree.
  void Stop();

  // Puts it on disk, if it is not yet, where others can watch and stop it. Without this, it gets
  // there only if its output outgrows a tail. From here on it is unobserved, until its end reaches
  // a caller, so that its loss is noticed too.
  absl::Status Persist(Durability durability = Durability::kCached);
  // Prepares the stdin of an interactive command. Call it after Persist, and before Advance.
  absl::Status OpenInput();
  bool persisted() const { return persisted_; }

  // Says that no caller waits for the end, which must then be brought to somebody's attention.
  void Detach() { detached_ = true; }

  const Receipt& receipt() const { return receipt_; }
  Tail GetTail(int stream) const {
    return IsActive(receipt_) ? logs_[stream].tail() : tails_[stream];
  }
  // Once it has ended: pipes that something it left behind still holds.
  std::vector<Fd> TakeOpenOutputs() { return std::move(open_outputs_); }

 private:
  absl::Status Start();
  void RecordOutput(int stream, std::string_view bytes);
  void HandleExit(const ProcessResult& result);
  // Returns whether `search` has a match in stdout, or std::nullopt if that cannot be proven.
  std::optional<bool> FinishSearch(StreamSearch& search) const;
  void Finish(Receipt::State state);
  void Record(Receipt::State state);
  bool IsStopRequested() const;

  const Store& store_;
  Receipt receipt_;
  Command command_;
  std::unique_ptr<Slots::Ticket> ticket_;
  const uint64_t log_cap_;
  CommandTable& table_;
  std::shared_ptr<void> table_entry_;
  std::unique_ptr<InputChannel> input_;
  LogWriter logs_[2];
  Tail tails_[2];
  std::optional<SupervisedProcess> process_;
  std::vector<Fd> open_outputs_;
  Fd control_fifo_;
  Durability durability_ = Durability::kCached;
  bool persisted_ = false;
  bool detached_ = false;
};

}  // namespace baton::server

#endif  // BATON_APPS_SERVER_JOBS_JOB_H_

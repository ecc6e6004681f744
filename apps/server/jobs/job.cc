#include "baton/apps/server/jobs/job.h"

#include <algorithm>
#include <array>
#include <csignal>
#include <functional>
#include <utility>

#include "baton/apps/server/jobs/descendants.h"
#include "baton/base/clock.h"
#include "baton/base/diagnostics.h"
#include "baton/base/status.h"

namespace baton::server {
namespace {

// How long output may trail the exit, as it does through the `tee` in `exec > >(tee log)`.
constexpr std::chrono::milliseconds kTrailingOutputIdleTimeout(250);
constexpr std::chrono::seconds kTrailingOutputTimeout(1);

}  // namespace

Job::Job(const Store& store, Receipt receipt, Command command,
         std::unique_ptr<Slots::Ticket> ticket, uint64_t log_cap, CommandTable& table)
    : store_(store),
      receipt_(std::move(receipt)),
      command_(std::move(command)),
      ticket_(std::move(ticket)),
      log_cap_(log_cap),
      table_(table) {}

bool Job::Advance(Deadline deadline, const std::stop_token& stop) {
  if (receipt_.state() == Receipt::QUEUED) {
    pollfd fds[] = {{.fd = ticket_->turn(), .events = POLLIN},
                    {.fd = control_fifo_.get(), .events = POLLIN}};
    if (fds[0].fd >= 0 && Wait(fds, deadline, stop) != WaitResult::kReady) return false;
    if (IsStopRequested()) {
      Stop();
    } else if (const absl::Status status = Start(); !status.ok()) {
      receipt_.set_error(status.message());
      Finish(Receipt::NOT_STARTED);
    }
  }
  if (!IsActive(receipt_)) return true;
  const std::optional<ProcessResult> result = process_->RunUntil(deadline, stop);
  if (result && result->kind == ProcessResult::Kind::kTimedOut) {
    Finish(Receipt::TIMED_OUT);
  } else if (result) {
    HandleExit(*result);
  } else if (IsStopRequested()) {
    Stop();
  }
  return !IsActive(receipt_);
}

absl::Status Job::Persist(Durability durability) {
  if (persisted_) return absl::OkStatus();
  ABSL_ASSIGN_OR_RETURN(control_fifo_, store_.Create(receipt_, durability));
  persisted_ = true;
  table_entry_ = nullptr;
  durability_ = durability;
  store_.MarkUnobserved(receipt_.id());
  for (const int stream : {0, 1}) {
    logs_[stream].Store(store_.GetLogPrefix(receipt_.id(), stream), log_cap_);
  }
  if (process_) process_->SetWakeDescriptors(control_fifo_.get());
  return absl::OkStatus();
}

absl::Status Job::OpenInput() {
  ABSL_ASSIGN_OR_RETURN(
      input_, InputChannel::Open(store_.GetJobDirectory(receipt_.id()), command_.input_mode));
  return absl::OkStatus();
}

absl::Status Job::Start() {
  SupervisedProcess::Options options{
      .spawn = {.argv = std::move(command_.argv),
                .cwd = command_.cwd,
                .env_changes = {"PWD=" + command_.cwd},
                .marker = receipt_.id()},
      .on_stdout = [this](std::string_view bytes) { RecordOutput(0, bytes); },
      .on_stderr = [this](std::string_view bytes) { RecordOutput(1, bytes); },
      .timeout = std::chrono::seconds(receipt_.timeout_secs()),
      .timeout_policy = kStopPolicy};
  if (!command_.input.empty()) options.input = command_.input;
  const Fd child_end = input_ != nullptr ? input_->TakeChildEnd() : Fd();
  if (child_end.valid()) options.spawn.in = child_end.get();
  OutputSink on_terminal_output;
  if (command_.input_mode == InputMode::kTerminal) {
    on_terminal_output = std::exchange(options.on_stdout, nullptr);
    options.on_stderr = nullptr;
    options.spawn.out = options.spawn.err = child_end.get();
    // Output is read as a log, so programs should neither draw nor page.
    options.spawn.env_changes.append_range(std::array{"TERM=dumb", "PAGER=cat"});
  }
  options.spawn.env_changes.append_range(std::exchange(command_.environment, {}));
  if (!persisted_) table_entry_ = table_.AddEntry(receipt_);
  ABSL_ASSIGN_OR_RETURN(SupervisedProcess process,
                        ToStatus(SupervisedProcess::Start(std::move(options))));
  process_.emplace(std::move(process));
  if (on_terminal_output) {
    process_->pipes().AddOutputPipe({.read = input_->TakeTerminalOutput()},
                                    std::move(on_terminal_output));
    process_->pipes().AddOutputPipe({}, [](std::string_view) {});
  }
  process_->SetWakeDescriptors(control_fifo_.get());
  receipt_.set_started_ms(GetUnixMillis());
  Record(Receipt::RUNNING);
  return absl::OkStatus();
}

void Job::RecordOutput(int stream, std::string_view bytes) {
  if (bytes.empty()) return;
  if (logs_[stream].bytes() + bytes.size() > kTailWindow && !receipt_.has_log_error()) {
    if (const absl::Status status = Persist(); !status.ok()) {
      receipt_.set_log_error(status.message());
    }
  }
  logs_[stream].Append(bytes);
  if (stream != 0) return;
  if (command_.stdout_matches) command_.stdout_matches->Feed(bytes);
  if (command_.stdout_lacks) command_.stdout_lacks->Feed(bytes);
}

void Job::HandleExit(const ProcessResult& result) {
  if (result.kind == ProcessResult::Kind::kExited) receipt_.set_exit_code(result.exit_code);
  if (result.kind == ProcessResult::Kind::kSignalled) receipt_.set_signal(result.signal);
  const Deadline deadline = Deadline::After(kTrailingOutputTimeout);
  for (const int stream : {0, 1})
    process_->pipes().DrainTrailingOutput(stream, kTrailingOutputIdleTimeout, deadline);
  open_outputs_ = process_->pipes().ReleaseOutputs();
  const bool stdout_open = open_outputs_[0].valid();
  std::erase_if(open_outputs_, std::not_fn(&Fd::valid));
  if ((!open_outputs_.empty() || MayHaveDescendants(receipt_, process_->child().pid())) &&
      !process_->child().GetTree().empty()) {
    receipt_.set_left_running(true);
  }
  const auto check = [this](std::string_view name, bool passed) {
    Receipt::Check& added = *receipt_.add_checks();
    added.set_name(name);
    added.set_passed(passed);
    return &added;
  };
  if (command_.stdout_matches)
    check("stdout_matches", FinishSearch(*command_.stdout_matches) == true);
  if (command_.stdout_lacks) {
    std::optional<bool> has_match = FinishSearch(*command_.stdout_lacks);
    if (has_match == false && stdout_open) has_match.reset();
    Receipt::Check* lacks = check("stdout_lacks", has_match == false);
    if (!has_match) lacks->set_unproven(true);
  }
  if (command_.file_exists) check("file_exists", PathExists(*command_.file_exists));
  Finish(Receipt::EXITED);
}

std::optional<bool> Job::FinishSearch(StreamSearch& search) const {
  if (search.FinishAndMatch()) return true;
  if (!search.MayHaveMissed()) return false;
  const LogReader log(store_.GetLogPrefix(receipt_.id(), 0), logs_[0].bytes());
  if (!log.Retains(0)) return std::nullopt;
  const std::string stream = log.Read(0, log.size()).bytes;
  if (stream.size() != log.size()) return std::nullopt;
  return search.FindInWholeStream(stream);
}

void Job::Stop() {
  if (!IsActive(receipt_)) return;
  if (process_) {
    Record(Receipt::STOP_REQUESTED);
    process_->Terminate(kStopPolicy);
  }
  Finish(Receipt::STOPPED);
}

void Job::Finish(Receipt::State state) {
  ticket_ = nullptr;
  input_ = nullptr;
  command_.scratch = nullptr;
  for (const int stream : {0, 1}) tails_[stream] = logs_[stream].tail();
  if (tails_[0].omitted + tails_[1].omitted > 0 || receipt_.left_running()) {
    if (const absl::Status status = Persist(); !status.ok()) {
      receipt_.set_log_error(status.message());
    }
  }
  for (const LogWriter& log : logs_) {
    Receipt::Stream& stream = *receipt_.add_streams();
    stream.set_bytes(log.bytes());
    stream.set_lines(log.lines());
    if (!log.status().ok() && !receipt_.has_log_error()) {
      receipt_.set_log_error(log.status().message());
    }
  }
  receipt_.set_ended_ms(GetUnixMillis());
  if (persisted_ && !detached_) store_.MarkObserved(receipt_.id());
  Record(state);
  table_entry_ = nullptr;
  if (persisted_) store_.Close(receipt_.id(), std::move(control_fifo_));
}

void Job::Record(Receipt::State state) {
  receipt_.set_state(state);
  if (!persisted_) return;
  // Only the end is worth a sync: after a power cut, every other state reads as lost.
  const absl::Status status =
      store_.Save(receipt_, IsActive(receipt_) ? Durability::kCached : durability_);
  if (!status.ok()) PrintDiagnostic(status.message());
}

bool Job::IsStopRequested() const { return IsReadable(control_fifo_.get()); }

}  // namespace baton::server

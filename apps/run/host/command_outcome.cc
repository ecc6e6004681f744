#include "baton/apps/run/host/command_outcome.h"

#include <utility>

#include "baton/apps/remote/exit_status.h"
#include "baton/apps/run/host/staleness.h"
#include "baton/apps/run/store/output_store.h"

namespace baton::run {
namespace {

using enum ProcessResult::Kind;

Outcome InterpretStartFailure(const ProcessResult& process) {
  const bool is_runner_fault = process.GetShellExitCode() == 125;
  // Otherwise the message names the program, which may be an item.
  const std::string reason =
      is_runner_fault && !process.error.message.starts_with("cannot start")
          ? process.error.message
          : MakeSystemError(process.error.number, "cannot start the program").error().message;
  Outcome outcome = Outcome::Failed(reason, Effect::kNone);
  outcome.is_runner_fault = is_runner_fault;
  return outcome;
}

absl::StatusOr<Outcome> InterpretEnd(const CommandResult& result,
                                     absl::Span<const std::string> argv, const Launch& launch) {
  const ProcessResult& process = result.process;
  if (process.kind == kNotStarted) return InterpretStartFailure(process);
  if (result.has_runaway_output)
    return Outcome::Failed("it was terminated after writing 256 MiB that nobody read");
  // The signal reached the command too, so even exit status 0 may be that of its handler.
  if (result.is_interrupted || process.kind == kCancelled) return absl::CancelledError("cancelled");
  if (process.kind == kTimedOut) return Outcome{.kind = Outcome::Kind::kTimedOut};
  if (process.ok()) {
    return Outcome::Finished(StoredStdout{launch.launch_id, result.stdout_size,
                                          result.stdout_copy_error, result.stdout_is_incomplete}
                                 .ToJson());
  }
  if (process.kind != kExited) return Outcome::Failed(process.ToString());
  return remote::InterpretExitStatus(process.exit_code, argv);
}

}  // namespace

Outcome AddFreeAttempt(Outcome outcome, const Launch& launch) {
  outcome.attempt = Attempt{.id = launch.id, .cost_usd = 0};
  return outcome;
}

WorkResult InterpretCommandResult(const CommandResult& result, absl::Span<const std::string> argv,
                                  const Launch& launch) {
  WorkResult work{.outcome = InterpretEnd(result, argv, launch),
                  .note = {.ended_at_us = result.ended_at_us}};
  if (!work.outcome.ok()) return work;
  work.outcome = AddFreeAttempt(*std::move(work.outcome), launch);
  work.is_retryable = work.outcome->effect == Effect::kEnded;
  if (!work.outcome->finished()) work.note.exit_code = result.process.GetShellExitCode();
  if (work.outcome->finished() && !result.background_processes.empty()) {
    for (const auto& [id] : result.background_processes)
      work.note.background_processes.push_back(id);
    work.note.boot_id = GetBootId();
  }
  return work;
}

std::string GetCommandResultPath(const Launch& launch) {
  return launch.directory + "/command_result";
}

}  // namespace baton::run

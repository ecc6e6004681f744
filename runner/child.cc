#include "baton/runner/child.h"

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/time/clock.h"
#include "baton/base/file_util.h"
#include "baton/base/process/process_lock.h"
#include "baton/base/process/supervised_process.h"
#include "baton/base/status.h"
#include "baton/contract/wire.h"

namespace baton {
namespace {

// After a cancellation, the time that an engine has to exit on end of input, before SIGTERM.
constexpr absl::Duration kStdinCloseGracePeriod = absl::Seconds(1);

// One file serves all launches of a journal, since creating one for each would slow them.
ProcessLock GetEngineLock(const Launch& launch) {
  return {GetDirName(launch.directory) + "/engines.lock", launch.launch_id};
}

SpawnOptions MakeSpawnOptions(const EngineCommand& engine, const Call& call, const Launch& launch) {
  SpawnOptions options{.argv = engine.argv,
                       .cwd = engine.cwd,
                       .env = engine.env,
                       .env_changes = {kHandoffVariable},
                       .marker = launch.launch_id};
  if (!launch.launch_id.empty()) options.lock = GetEngineLock(launch);
  const std::string result_path = GetResultPath(launch.directory);
  for (size_t i = 1; i < options.argv.size(); ++i) {
    // In one pass, so that a kind which looks like a placeholder stays text.
    absl::StrReplaceAll(
        {{"{kind}", call.kind}, {"{child}", launch.id}, {"{result_file}", result_path}},
        &options.argv[i]);
  }
  return options;
}

Outcome ClassifyResult(const std::string& id, absl::StatusOr<Result> result,
                       const ProcessResult& exit) {
  Outcome outcome;
  if (result.ok()) {
    outcome = ToOutcome(id, *std::move(result));
  } else {
    const std::string defect =
        absl::IsNotFound(result.status())
            ? "no result"
            : absl::StrCat("a malformed result: ", result.status().message());
    outcome.attempt = Attempt{.id = id, .unaccounted = defect};
    outcome.reason = absl::StrCat("the engine ended with ", exit.ToString(), " and ", defect);
  }
  if (exit.kind != ProcessResult::Kind::kTimedOut || outcome.finished()) return outcome;
  return {.kind = Outcome::Kind::kTimedOut, .attempt = std::move(outcome.attempt)};
}

}  // namespace

Outcome MakeLaunchFailure(const std::string& id, std::string_view reason) {
  Outcome outcome = Outcome::Failed(std::string(reason), Effect::kNone);
  outcome.attempt = Attempt{.id = id, .cost_usd = 0};
  return outcome;
}

absl::StatusOr<Outcome> RunChild(const EngineCommand& engine, const Call& call,
                                 const Launch& launch, const std::stop_token& stop) {
  if (std::ranges::none_of(
          engine.argv, [](const std::string& word) { return word.contains("{result_file}"); })) {
    return MakeLaunchFailure(launch.id, "the engine's command does not name {result_file}");
  }
  const std::string request =
      EncodeRequest({launch.id, call.kind, call.input, call.max_steps, call.schema});
  const std::chrono::nanoseconds grace_period = absl::ToChronoNanoseconds(engine.grace);
  const std::chrono::nanoseconds before_sigterm =
      absl::ToChronoNanoseconds(std::min(engine.grace, kStdinCloseGracePeriod));
  std::optional<absl::StatusOr<Result>> result;
  const auto read_result = [&] { result = ReadResult(launch.id, GetResultPath(launch.directory)); };
  const ProcessResult exit =
      RunProcess({.spawn = MakeSpawnOptions(engine, call, launch),
                  .input = request,
                  .keep_stdin_open = true,
                  .timeout = absl::ToChronoNanoseconds(engine.deadline),
                  .timeout_policy = {.stdin_close_grace_period = grace_period, .signal = 0},
                  .cancel_policy = {.stdin_close_grace_period = before_sigterm,
                                    .signal_grace_period = grace_period - before_sigterm},
                  // A result that appears while the tree is being killed does not count.
                  .before_kill = read_result},
                 stop);
  using enum ProcessResult::Kind;
  if (exit.kind == kNotStarted) {
    Outcome failure = MakeLaunchFailure(launch.id, exit.error.message);
    failure.is_runner_fault = exit.GetShellExitCode() == 125;
    return failure;
  }
  if (exit.kind == kCancelled || (exit.kind == kTimedOut && stop.stop_requested())) {
    return absl::CancelledError("cancelled");
  }
  if (!result) read_result();
  return ClassifyResult(launch.id, *std::move(result), exit);
}

absl::StatusOr<std::optional<Outcome>> RecoverChild(const EngineCommand& engine,
                                                    const Launch& launch,
                                                    const std::stop_token& stop) {
  const ProcessLock lock = GetEngineLock(launch);
  const absl::Duration age = absl::Now() - absl::FromUnixMillis(launch.started_at);
  const absl::Duration remaining = std::clamp(engine.deadline - age, {}, engine.deadline);
  ABSL_ASSIGN_OR_RETURN(
      const WaitResult waited,
      ToStatus(WaitForProcessLock(lock, Deadline::After(remaining + engine.grace), stop)));
  if (waited == WaitResult::kStopped) return absl::CancelledError("cancelled");
  absl::StatusOr<Result> result = ReadResult(launch.id, GetResultPath(launch.directory));
  // No process of an unfinished launch may run beside its next attempt.
  if (!result.ok() || waited == WaitResult::kDeadline) ProcessTree(launch.launch_id).Kill();
  if (result.ok()) return ToOutcome(launch.id, *std::move(result));
  ABSL_ASSIGN_OR_RETURN(const bool is_running, ToStatus(IsProcessLockHeld(lock)));
  if (is_running) {
    return RefusalError(
        "engine ", launch.id,
        " is still running, in another PID namespace or on another machine. End it, or wait");
  }
  return std::nullopt;
}

}  // namespace baton

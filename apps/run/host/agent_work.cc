#include "baton/apps/run/host/agent_work.h"

#include <algorithm>
#include <utility>

#include "absl/time/clock.h"
#include "baton/apps/engines/agent_state.h"
#include "baton/apps/engines/worktree_engine.h"
#include "baton/apps/git/git_command.h"
#include "baton/base/file_util.h"
#include "baton/base/status.h"

namespace baton::run {
namespace {

// A reset time is on the system clock, which also advances while the machine is suspended.
constexpr absl::Duration kClockCheckInterval = absl::Seconds(10);

std::string FormatLocalTime(absl::Time time) {
  return absl::FormatTime("%Y-%m-%d %H:%M:%S %Z", time, absl::LocalTimeZone());
}

}  // namespace

absl::Status AgentWork::PrepareLaunch(const RecordedStep*, const std::stop_token& stop) {
  if (options_.continued_call) {
    ABSL_RETURN_IF_ERROR(CheckConversation());
  }
  if (options_.step.has_worktree) {
    ABSL_RETURN_IF_ERROR(CheckRepository());
  }
  StopScope waiting(stop);
  const std::stop_callback stop_on_halt(options_.attempt.control.halt_token(),
                                        [&] { waiting.Stop(); });
  if (options_.traits.is_writable && !options_.step.has_worktree && !writer_lock_)
    writer_lock_.emplace(options_.attempt.writer_locks, options_.step.working_directory);
  if ((writer_lock_ && !writer_lock_->WaitUntilGranted(waiting.token())) ||
      !WaitForEngine(waiting.token()))
    return absl::CancelledError("cancelled");
  return options_.worker != nullptr ? options_.worker->PrepareLaunch() : absl::OkStatus();
}

absl::Status AgentWork::CheckConversation() const {
  const std::string directory =
      options_.attempt.run.paths().agent_directory(options_.continued_call->launch_id);
  if (PathExists(engines::GetConversationPath(directory))) return absl::OkStatus();
  return InvalidError("--continue: the run has no conversation of '", options_.continued_label,
                      "'. Its engine keeps none, or it was deleted when the run succeeded");
}

absl::Status AgentWork::CheckRepository() const {
  const absl::Status head =
      git::RunGit(options_.step.working_directory, {"rev-parse", "--verify", "HEAD"}).status();
  if (head.ok()) return head;
  return InvalidError("--worktree needs a git repository that has a commit: ", head.message());
}

bool AgentWork::ReportUncommittedInput() const {
  const StepRequest& step = options_.step;
  const auto has_changes = [&](std::vector<std::string> arguments) {
    arguments.insert(arguments.begin(), {"--literal-pathspecs", "status", "--porcelain"});
    return !git::QueryGit(step.working_directory, arguments).value_or("").empty();
  };
  std::vector<std::string> inputs = step.files.dependencies.value_or(std::vector<std::string>());
  inputs.append_range(step.item_files);
  for (const std::string& path : inputs) {
    if (!has_changes({"--untracked-files=normal", "--", path})) continue;
    options_.attempt.display.ShowMessage(
        absl::StrCat("--worktree starts from the last commit, but ", path,
                     " has changes that are not committed"));
    return true;
  }
  if (!options_.attempt.has_reported_uncommitted_files.exchange(true) &&
      has_changes({"--untracked-files=no"})) {
    options_.attempt.display.ShowMessage(
        "--worktree starts from the last commit, so agents do not see the uncommitted changes");
  }
  return false;
}

bool AgentWork::WaitForEngine(const std::stop_token& stop) const {
  while (true) {
    const absl::Duration delay =
        options_.attempt.usage_limits.GetOpeningTime(options_.traits.id) - absl::Now();
    if (delay <= absl::ZeroDuration()) return true;
    if (Wait({}, Deadline::After(std::min(delay, kClockCheckInterval)), stop) ==
        WaitResult::kStopped)
      return false;
  }
}

EngineCommand AgentWork::MakeCommand(const Launch& launch) const {
  const RunPaths& paths = options_.attempt.run.paths();
  EngineCommand engine = options_.engine.engine();
  const auto set_variable = [&](const char* name, const std::string& value) {
    engine.env->push_back(absl::StrCat(name, "=", value));
  };
  set_variable(engines::kAgentDirectoryVariable, paths.agent_directory(launch.launch_id));
  const std::optional<PassedCall>& continued = options_.continued_call;
  if (continued)
    set_variable(engines::kContinuedDirectoryVariable, paths.agent_directory(continued->launch_id));
  if (options_.traits.is_writable || options_.step.has_worktree)
    set_variable(engines::kWritesVariable, "1");
  if (!options_.step.has_worktree) return engine;
  return engines::WrapInWorktree(
      std::move(engine), paths.worktrees_directory() + "/" + launch.launch_id,
      continued && !continued->commit.empty() ? continued->commit : "HEAD",
      options_.step.call.label);
}

WorkResult AgentWork::Execute(PendingCall& call, const std::stop_token& stop) {
  AttemptContext& attempt = options_.attempt;
  const Intent& intent = call.intent();
  // The engine may have met a limit while this call waited for its slot.
  if (attempt.usage_limits.GetOpeningTime(options_.traits.id) > absl::Now()) {
    Outcome outcome = Outcome::Failed("another call met a usage limit", Effect::kNone);
    outcome.usage_limit.emplace();
    return {.outcome = std::move(outcome), .note = {.is_waiting = true}, .is_deferred = true};
  }
  if (options_.step.has_worktree && ReportUncommittedInput())
    return {Outcome::Failed("an input has changes that are not committed", Effect::kNone)};
  attempt.display.WatchTranscript(
      intent.call.label,
      engines::GetTranscriptPath(attempt.run.paths().agent_directory(intent.launch.launch_id)));
  WorkResult result{
      options_.engine.With(MakeCommand(intent.launch)).Run(intent.call, intent.launch, stop)};
  if (!result.outcome.ok()) return result;
  if (result.outcome->finished()) attempt.usage_limits.ReportPass(options_.traits.id);
  result.is_retryable = result.outcome->kind != Outcome::Kind::kSkipped;
  if (result.outcome->usage_limit) {
    HandleUsageLimit(*result.outcome);
    result.note.is_waiting = result.is_deferred = true;
  }
  return result;
}

void AgentWork::HandleUsageLimit(const Outcome& outcome) const {
  AttemptContext& attempt = options_.attempt;
  const absl::Time now = absl::Now();
  const absl::Time resets_at = absl::FromUnixSeconds(outcome.usage_limit->resets_at);
  const std::string message =
      absl::StrCat("'", options_.step.call.label, "' met a usage limit",
                   resets_at > now ? ", which resets at " + FormatLocalTime(resets_at) : "", ": ",
                   outcome.reason);
  switch (attempt.usage_limits.ReportLimit(options_.traits.id, *outcome.usage_limit, now)) {
    case UsageLimitGate::Action::kWait:
      attempt.display.ShowMessage(message);
      // Otherwise the call is in doubt, and stops the run.
      if (options_.step.is_repeatable || outcome.effect == Effect::kNone)
        attempt.display.ShowMessage(
            "waiting until " +
            FormatLocalTime(attempt.usage_limits.GetOpeningTime(options_.traits.id)));
      break;
    case UsageLimitGate::Action::kJoinWait:
      break;
    case UsageLimitGate::Action::kSuspend:
      attempt.control.Halt(
          {message + "\nResume after the reset, or with a --max-wait that lasts until then.",
           kExitWaiting},
          options_.caller);
      break;
  }
}

}  // namespace baton::run

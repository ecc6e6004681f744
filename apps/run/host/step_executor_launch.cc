// The part of StepExecutor that launches a step, verifies its pass and records its outcome.

#include <algorithm>
#include <filesystem>
#include <utility>

#include "baton/apps/run/host/step_decisions.h"
#include "baton/apps/run/host/step_executor.h"
#include "baton/base/clock.h"
#include "baton/base/status.h"

namespace baton::run {
namespace {

using MatchKind = StepMatch::Kind;
using Role = TrackedPath::Role;

constexpr absl::Duration kMaxRetryDelay = absl::Seconds(30);

// Replaces a pass with a failure, and keeps its usage.
void FailAfterPass(WorkResult& result, std::string reason, Effect effect) {
  Outcome failure = Outcome::Failed(std::move(reason), effect);
  failure.attempt = result.outcome->attempt;
  result = {.outcome = std::move(failure), .note = {.exit_code = 1}};
}

}  // namespace

StepStartNote StepExecutor::MakeStartNote(const Step& step, const RecordedStep* previous) {
  const StepRequest& request = step.request;
  const RecordedStep* recorded = step.match.step;
  StepStartNote note{.attempt = options_.attempt,
                     .position = matcher_.StartLaunch(previous, step.query.batch),
                     .program = request.program,
                     .batch_id = request.batch != nullptr ? request.batch->match.note.id : "",
                     .item = request.definition ? "" : request.item,
                     .has_declared_dependencies = step.declared.has_declared_dependencies,
                     .has_check = request.has_check,
                     .paths = step.declared.paths};
  if (request.has_worktree)
    note.repository_directory = run_.workspace().MakeRelative(request.working_directory, ".");
  for (const std::string& file : request.item_files) {
    std::error_code ignored;
    if (!std::filesystem::is_regular_file(std::filesystem::path(request.working_directory) / file,
                                          ignored))
      continue;
    note.paths.push_back(
        {Role::kItem, run_.workspace().MakeRelative(request.working_directory, file)});
  }
  if (recorded == nullptr) return note;
  (step.match.kind == MatchKind::kSame ? note.step_id : note.replaced_step_id) = recorded->id;
  if (recorded->GetResult() != StepResult::kPassed) {
    note.reason =
        recorded->GetResult() == StepResult::kWaiting ? "it was waiting" : "it had not passed";
  } else if (recorded->decision == Decision::kRedo) {
    note.reason = "a redo was requested";
  } else {
    note.reason = step.staleness.Describe();
    display_.ShowMessage(absl::StrCat("'", request.call.label, "' runs again: ", note.reason));
  }
  return note;
}

absl::StatusOr<std::variant<CallResult, PendingCall>> StepExecutor::BeginLaunch(
    Step& step, StepStartNote& note) {
  const StepRequest& request = step.request;
  if (ActiveBatch* batch = request.batch; batch != nullptr && batch->match.recorded == nullptr) {
    const MutexLock lock(batch->mutex);
    // The first synced record of an item makes it durable.
    if (!std::exchange(batch->is_recorded, true)) {
      ABSL_RETURN_IF_ERROR(run_.Annotate(batch->match.note, Durability::kCached));
    }
  }
  for (TrackedPath& tracked : note.paths) {
    if (tracked.role != Role::kOutput)
      tracked.start_digest = InspectTrackedPath(run_.workspace(), tracked).digest;
  }
  // A step that is waiting for a slot when the run halts does not start.
  const std::stop_callback halt(control_.halt_token(), [&] {
    step.workflow.Halt(absl::AbortedError("the run is stopping"));
  });
  const Call& call = request.call;
  return step.workflow.BeginCall(
      call.input, {.kind = call.kind,
                   .label = call.label,
                   .max_steps = call.max_steps,
                   .schema = call.schema,
                   .scope = call.scope,
                   .once = !request.is_repeatable,
                   .runner = request.engine,
                   .unmetered = request.engine == nullptr,
                   .ignore_concurrency_limit =
                       request.batch != nullptr && request.batch->ignores_concurrency_limit,
                   .skip_replay = true,
                   .annotation = note.ToJson()});
}

WorkResult StepExecutor::RunAndVerify(Step& step, PendingCall& call,
                                      const std::vector<TrackedPath>& paths) {
  const std::stop_token& stop = step.workflow.stop_token();
  WorkResult result = step.work.Execute(call, stop);
  if (!result.outcome.ok() || !result.outcome->finished()) return result;
  result.note.final_digests = DigestTrackedPaths(run_.workspace(), paths);
  for (size_t i = 0; i < paths.size(); ++i) {
    if (paths[i].role != Role::kOutput || !result.note.final_digests[i].empty()) continue;
    display_.ShowMessage(
        absl::StrCat("'", step.request.call.label, "' did not create its output ", paths[i].path));
    FailAfterPass(result, "a declared output is missing", Effect::kEnded);
    return result;
  }
  if (!step.request.has_check) return result;
  const absl::StatusOr<bool> has_passed = step.work.RunCheck(stop);
  if (has_passed.value_or(false)) return result;
  // Asking the server again would not settle it.
  call.SaveResumeToken({}).IgnoreError();
  FailAfterPass(result,
                has_passed.ok()
                    ? "its check failed"
                    : absl::StrCat("its check did not finish: ", has_passed.status().message()),
                Effect::kUnknown);
  return result;
}

absl::StatusOr<StepOutcome> StepExecutor::Execute(Step& step, bool resumes_launch) {
  const StepRequest& request = step.request;
  const RecordedStep* recorded = step.match.step;
  // An edit of the script may have moved the step, and so may a change to its input.
  const bool keeps_position =
      recorded != nullptr && (resumes_launch || !IsScriptEditedSince(*recorded)) &&
      (step.match.kind == MatchKind::kSame || recorded->GetResult() != StepResult::kPassed);
  const RecordedStep* previous = keeps_position ? recorded : nullptr;
  const int rerun_attempt = recorded != nullptr ? GetRerunAttempt(*recorded, options_.attempt) : 0;
  StepStartNote note = MakeStartNote(step, previous);
  for (RetryOptions retry = request.retry;;) {
    ABSL_RETURN_IF_ERROR(step.work.PrepareLaunch(
        step.match.kind == MatchKind::kSame ? recorded : nullptr, step.workflow.stop_token()));
    std::optional<PendingCall> call;
    if (std::exchange(resumes_launch, false)) {
      ABSL_ASSIGN_OR_RETURN(Intent intent, FindOpenIntent(run_.journal(), *recorded));
      ABSL_ASSIGN_OR_RETURN(PendingCall resumed, step.workflow.ResumeCall(std::move(intent)));
      call.emplace(std::move(resumed));
      note.paths = recorded->paths;
    } else {
      ABSL_ASSIGN_OR_RETURN(auto begun, BeginLaunch(step, note));
      if (CallResult* skipped = std::get_if<CallResult>(&begun))
        return StepOutcome{.outcome = std::move(skipped->outcome), .exit_code = 1};
      call.emplace(std::get<PendingCall>(std::move(begun)));
    }
    const Launch launch = call->intent().launch;
    if (request.engine == nullptr) engines_.AnnounceStart(call->intent().call, launch.id);
    WorkResult result = RunAndVerify(step, *call, note.paths);
    if (request.engine == nullptr) engines_.AnnounceEnd(launch.id, result.outcome);
    const bool has_passed = result.outcome.ok() && result.outcome->finished();
    result.note.position = matcher_.EndLaunch(previous, step.query.batch);
    result.note.ended_at_us = GetUnixMicros();
    if (!has_passed) has_failed_launch_ = true;
    if (has_passed && request.call.kind != kApprovalKind) {
      matcher_.NotePass(rerun_attempt != 0 ? rerun_attempt : options_.attempt, result.note.position,
                        request.call.label,
                        recorded != nullptr && recorded->decision == Decision::kRedo);
    }
    if (!result.note.background_processes.empty())
      control_.SpareLaunch(launch.launch_id, result.note.background_processes);

    absl::StatusOr<CallResult> committed =
        call->CommitOutcome(std::move(result.outcome), result.note.ToJson());
    if (!committed.ok() && !absl::IsCancelled(committed.status())) step.work.HandleCommitFailure();
    // A cancellation may have left the step in doubt.
    if (!committed.ok())
      return absl::IsCancelled(committed.status()) && !step.workflow.GetHaltStatus().ok()
                 ? step.workflow.GetHaltStatus()
                 : committed.status();
    if (committed->launch_state != LaunchState::kClosed) return committed->ToStatus();
    if (committed->outcome.is_runner_fault)
      return RefusalError("'", request.call.label,
                          "' was not started: ", committed->outcome.reason);
    if (!result.is_deferred && (has_passed || !result.is_retryable || retry.retries-- <= 0)) {
      return StepOutcome{std::move(committed->outcome), false, launch.launch_id,
                         static_cast<int>(result.note.exit_code.value_or(has_passed ? 0 : 1))};
    }
    if (note.step_id.empty()) note.step_id = launch.launch_id;
    note.replaced_step_id.clear();
    note.reason = result.is_deferred ? "it was waiting" : "--retries";
    if (result.is_deferred) continue;
    if (Wait({}, Deadline::After(retry.delay), step.workflow.stop_token()) == WaitResult::kStopped)
      return absl::CancelledError("cancelled");
    retry.delay = std::max(retry.delay, std::min(retry.delay * 2, kMaxRetryDelay));
  }
}

}  // namespace baton::run

#include "baton/workflow/workflow.h"

#include <atomic>
#include <thread>
#include <utility>
#include <vector>

#include "baton/base/clock.h"
#include "baton/base/digest.h"
#include "baton/base/file_util.h"
#include "baton/base/mutex.h"
#include "baton/base/status.h"
#include "baton/base/string_util.h"
#include "baton/base/thread_group.h"
#include "baton/workflow/admission_controller.h"
#include "baton/workflow/recovery.h"

namespace baton {

using enum WorkflowEvent::Type;

// The state that the copies of a Workflow and their PendingCalls share.
class WorkflowCore : public std::enable_shared_from_this<WorkflowCore> {
 public:
  WorkflowCore(Runner& runner, WorkflowOptions options, std::unique_ptr<Journal::Cursor> cursor,
               const UsageTotals& earlier_usage)
      : admission(options.max_concurrent, options.budget, earlier_usage),
        spare_threads(options.max_concurrent - 1),
        runner_(runner),
        options_(std::move(options)),
        journal_(options_.journal),
        cursor_(std::move(cursor)),
        launch_root_(journal_ != nullptr ? journal_->GetLaunchRoot() : "") {}

  Runner& GetRunner(const CallOptions& options) const {
    return options.runner != nullptr ? *options.runner : runner_;
  }

  absl::StatusOr<std::variant<CallResult, PendingCall>> BeginCall(JsonText input,
                                                                  const CallOptions& options,
                                                                  const std::stop_token& stop) {
    if (stop.stop_requested()) return absl::CancelledError("cancelled");
    const std::string& scope = options_.replay_scope;
    Intent intent{.call = {options.kind, std::move(input),
                           options.label.empty() ? options.kind : options.label, options.max_steps,
                           options.schema,
                           options.scope.empty() ? scope : absl::StrCat(scope, "|", options.scope)},
                  .phase = GetPhase(),
                  .once = options.once,
                  .annotation = options.annotation,
                  .is_metered = !options.unmetered};
    ABSL_ASSIGN_OR_RETURN(std::optional<Outcome> replay, ClaimReplay(intent.call, options));
    if (replay) {
      admission.CountReplay();
      Emit({kReplayed, intent.call.label, 0, &*replay});
      return CallResult{*std::move(replay), intent.call.label, /*replayed=*/true};
    }

    Runner& runner = GetRunner(options);
    ABSL_ASSIGN_OR_RETURN(const int64_t serial, StartCall(intent.call, options, stop));
    std::optional<std::string> child_id = runner.NextId();
    if (!child_id) {
      CallResult result{Outcome::OutOfIds(), intent.call.label};
      FinishCall(result.label, serial, &result.outcome);
      return result;
    }
    intent.launch = {.id = *std::move(child_id),
                     .launch_id = absl::StrCat(launch_id_prefix_, ++launch_count_),
                     .started_at = GetUnixMillis()};
    if (journal_ != nullptr) {
      journal_->AcquireLaunch(intent.launch.launch_id);
      if (absl::Status status = HaltOnError(journal_->Begin(intent)); !status.ok()) {
        journal_->ReleaseLaunch(intent.launch.launch_id);
        FinishCall(intent.call.label, serial, nullptr);
        return status;
      }
    }
    return MakePendingCall(runner, std::move(intent), serial);
  }

  absl::StatusOr<PendingCall> ResumeCall(Intent intent, const std::stop_token& stop) {
    const std::string& launch_id = intent.launch.launch_id;
    if (journal_ == nullptr || journal_->GetLaunchState(launch_id) != LaunchState::kSuspended ||
        !journal_->AcquireLaunch(launch_id)) {
      return RefusalError("launch ", launch_id, " is not suspended");
    }
    const absl::StatusOr<int64_t> serial = StartCall(intent.call, {.unmetered = true}, stop);
    if (!serial.ok()) {
      journal_->ReleaseLaunch(launch_id);
      return serial.status();
    }
    intent.launch.id = runner_.NextId().value_or(intent.launch.id);
    return MakePendingCall(runner_, std::move(intent), *serial);
  }

  absl::Status SaveResumeToken(Intent& intent, const JsonText& resume_token) {
    if (journal_ == nullptr || resume_token == intent.resume_token) return absl::OkStatus();
    ABSL_RETURN_IF_ERROR(
        HaltOnError(journal_->SaveResumeToken(intent.launch.launch_id, resume_token)));
    intent.resume_token = resume_token;
    return absl::OkStatus();
  }

  absl::StatusOr<CallResult> CommitOutcome(Runner& runner, Intent& intent, int64_t serial,
                                           absl::StatusOr<Outcome> outcome, JsonText annotation) {
    CallResult result{.label = intent.call.label,
                      .launch_state = GetStateAfter(intent, outcome.ok() ? &*outcome : nullptr)};
    // Before the slot is released, so that no queued call can start.
    if (result.launch_state != LaunchState::kClosed) {
      admission.Halt(InDoubtError(result.label,
                                  outcome.ok() ? outcome->Describe() : outcome.status().message()));
    }
    const std::optional<Attempt> usage =
        outcome.ok() ? outcome->attempt : GetLostUsage(intent, runner.ReadUsage(intent.launch));
    absl::Status status =
        RecordEnd(intent, outcome, result.launch_state, std::move(annotation), usage);
    // After a journal error the directory stays, so that a resume adopts the result in it.
    if (status.ok() && !intent.launch.directory.empty()) runner.Release(intent.launch);
    if (journal_ != nullptr) journal_->ReleaseLaunch(intent.launch.launch_id);
    status.Update(outcome.status());
    FinishCall(result.label, serial, status.ok() ? &*outcome : nullptr, usage);
    ABSL_RETURN_IF_ERROR(status);
    result.outcome = *std::move(outcome);
    return result;
  }

  void Emit(const WorkflowEvent& event) {
    if (!options_.on_event && event.type != kPhase) return;
    const MutexLock lock(event_mutex_);
    if (event.type == kPhase) phase_ = event.text;
    if (options_.on_event) options_.on_event(event);
  }

  AdmissionController admission;
  std::atomic<int> spare_threads;

 private:
  std::string GetPhase() {
    const MutexLock lock(event_mutex_);
    return phase_;
  }

  absl::StatusOr<std::optional<Outcome>> ClaimReplay(const Call& call,
                                                     const CallOptions& options) const {
    while (cursor_ != nullptr && !options.skip_replay) {
      ABSL_ASSIGN_OR_RETURN(std::optional<Journal::Claimed> claimed, cursor_->Claim(call));
      if (!claimed) break;
      Outcome& outcome = claimed->entry.outcome;
      if (!outcome.finished()) return std::move(outcome);
      if (options.check && !options.once && !options.check(outcome.report).ok()) continue;
      const absl::StatusOr<bool> fresh = GetRunner(options).IsFresh(call, outcome);
      if (!fresh.ok()) {
        cursor_->Unclaim(*claimed);
        return fresh.status();
      }
      if (*fresh) return std::move(outcome);
    }
    return std::nullopt;
  }

  // Waits for a slot, and returns the call's serial number.
  absl::StatusOr<int64_t> StartCall(const Call& call, const CallOptions& options,
                                    const std::stop_token& stop) {
    if (options_.halt_if_in_doubt && journal_ != nullptr && journal_->HasLaunchInDoubt()) {
      admission.Halt(
          InDoubtError("another call", "a workflow on the same journal did not see its end"));
    }
    ABSL_ASSIGN_OR_RETURN(const int64_t serial, admission.AcquireSlot(options, stop));
    Emit({kStarted, call.label, serial});
    return serial;
  }

  void FinishCall(std::string_view label, int64_t serial, const Outcome* outcome,
                  const std::optional<Attempt>& usage = {}) {
    Emit({kFinished, label, serial, outcome});
    admission.ReleaseSlot(outcome != nullptr && outcome->finished(), usage);
  }

  PendingCall MakePendingCall(Runner& runner, Intent intent, int64_t serial) {
    if (!launch_root_.empty()) {
      intent.launch.directory = absl::StrCat(launch_root_, "/", intent.launch.launch_id);
    }
    return {shared_from_this(), runner, std::move(intent), serial};
  }

  // Moves the call out of `intent`.
  absl::Status RecordEnd(Intent& intent, const absl::StatusOr<Outcome>& outcome, LaunchState state,
                         JsonText annotation, const std::optional<Attempt>& usage) {
    if (journal_ == nullptr || state == LaunchState::kSuspended) return absl::OkStatus();
    const LaunchEndRecord end{intent.launch.launch_id, state == LaunchState::kInDoubt,
                              std::move(annotation), outcome.ok() ? std::nullopt : usage};
    if (!outcome.ok() || outcome->out_of_ids()) return HaltOnError(journal_->Close(end));
    return HaltOnError(journal_->Append(
        {std::move(intent.call), *outcome, intent.phase, intent.launch.started_at, GetUnixMillis()},
        end));
  }

  // After a journal error, no work starts whose outcome might not be recorded.
  absl::Status HaltOnError(absl::Status status) {
    if (!status.ok()) admission.Halt(status);
    return status;
  }

  Runner& runner_;
  const WorkflowOptions options_;
  Journal* const journal_;
  const std::unique_ptr<Journal::Cursor> cursor_;
  const std::string launch_root_;
  const std::string launch_id_prefix_ = GenerateRandomHex(6);
  std::atomic<int64_t> launch_count_ = 0;
  Mutex event_mutex_;
  std::string phase_ ABSL_GUARDED_BY(event_mutex_);
};

absl::Status CallResult::ToStatus() const {
  if (launch_state != LaunchState::kClosed) return InDoubtError(label, outcome.Describe());
  return outcome.finished() ? absl::OkStatus() : AgentFailedError(label, outcome);
}

PendingCall::~PendingCall() {
  if (core_ != nullptr) CommitOutcome(absl::CancelledError("cancelled")).IgnoreError();
}

absl::Status PendingCall::SaveResumeToken(const JsonText& resume_token) {
  return core_->SaveResumeToken(intent_, resume_token);
}

absl::StatusOr<CallResult> PendingCall::CommitOutcome(absl::StatusOr<Outcome> outcome,
                                                      JsonText annotation) {
  return std::exchange(core_, nullptr)
      ->CommitOutcome(*runner_, intent_, serial_, std::move(outcome), std::move(annotation));
}

absl::StatusOr<Workflow> Workflow::Open(Runner& runner, WorkflowOptions options) {
  if (options.max_concurrent < 1) return InvalidError("max_concurrent must be at least 1");
  History history;
  std::unique_ptr<Journal::Cursor> cursor;
  if (Journal* journal = options.journal) {
    ABSL_ASSIGN_OR_RETURN(history, Recover(*journal, runner, options.stop));
    ABSL_ASSIGN_OR_RETURN(cursor, journal->CreateCursor());
    if (!journal->path().empty()) {
      ABSL_RETURN_IF_ERROR(MakeDirs(journal->GetLaunchRoot()));
    }
  }
  history.in_doubt.append_range(history.suspended);
  const bool must_halt = options.halt_if_in_doubt && !history.in_doubt.empty();
  std::stop_token stop = options.stop;
  auto core =
      std::make_shared<WorkflowCore>(runner, std::move(options), std::move(cursor), history.usage);
  if (must_halt) {
    core->admission.Halt(
        InDoubtError(history.in_doubt[0].call.label, "an earlier run did not see its end"));
  }
  return Workflow(std::move(core), std::move(stop));
}

absl::StatusOr<JsonText> Workflow::Agent(std::string_view prompt, CallOptions options) const {
  if (options.label.empty()) options.label = GetDefaultLabel(prompt);
  return AgentWithInput(PromptInput(prompt, options.hints), options);
}

absl::StatusOr<JsonText> Workflow::AgentWithInput(JsonText input,
                                                  const CallOptions& options) const {
  ABSL_ASSIGN_OR_RETURN(CallResult call, ExecuteCall(std::move(input), options));
  ABSL_RETURN_IF_ERROR(call.ToStatus());
  const absl::Status checked =
      options.check ? options.check(call.outcome.report) : absl::OkStatus();
  if (checked.ok()) return std::move(call.outcome.report);
  const std::string reason = absl::StrCat("its report was rejected: ", checked.message());
  // Not an agent failure, or Retry would repeat work that is done.
  if (options.once) return InvalidError("'", call.label, "' finished, but ", reason);
  return AgentFailedError(call.label, Outcome::Failed(reason));
}

absl::StatusOr<CallResult> Workflow::ExecuteCall(JsonText input, const CallOptions& options) const {
  ABSL_ASSIGN_OR_RETURN(auto begun, BeginCall(std::move(input), options));
  if (CallResult* result = std::get_if<CallResult>(&begun)) return std::move(*result);
  PendingCall& pending = std::get<PendingCall>(begun);
  const Intent& intent = pending.intent();
  return pending.CommitOutcome(core_->GetRunner(options).Run(intent.call, intent.launch, stop_));
}

absl::StatusOr<std::variant<CallResult, PendingCall>> Workflow::BeginCall(
    JsonText input, const CallOptions& options) const {
  return core_->BeginCall(std::move(input), options, stop_);
}

absl::StatusOr<PendingCall> Workflow::ResumeCall(Intent suspended) const {
  return core_->ResumeCall(std::move(suspended), stop_);
}

void Workflow::Phase(std::string_view title) const { core_->Emit({kPhase, title}); }
void Workflow::Log(std::string_view message) const { core_->Emit({kLog, message}); }

Totals Workflow::GetTotals() const { return core_->admission.GetTotals(); }

void Workflow::Halt(const absl::Status& reason) const { core_->admission.Halt(reason); }
absl::Status Workflow::GetHaltStatus() const { return core_->admission.GetHaltStatus(); }

void Workflow::ParallelFor(size_t count, const std::function<bool(size_t)>& work) const {
  std::atomic<size_t> next = 0;
  Mutex mutex;
  std::vector<std::jthread> helpers;
  // Each worker tries to start another before each item, and so uses threads that other loops
  // have released.
  const std::function<void()> drain = [&] {
    for (size_t index = 0; (index = next++) < count;) {
      if (int spare = core_->spare_threads;
          next < count && spare > 0 &&
          core_->spare_threads.compare_exchange_strong(spare, spare - 1)) {
        const MutexLock lock(mutex);
        std::optional<std::jthread> helper = StartThread([&](const std::stop_token&) {
          drain();
          ++core_->spare_threads;
        });
        // If no thread can be created, the loop continues with those that it has.
        if (helper) {
          helpers.push_back(*std::move(helper));
        } else {
          ++core_->spare_threads;
        }
      }
      if (!work(index)) next = count;
    }
  };
  drain();
  const auto take_helpers = [&] {
    const MutexLock lock(mutex);
    return std::exchange(helpers, {});
  };
  // Destroying the threads joins them, and they may have started more.
  while (!take_helpers().empty()) {
  }
}

std::string_view GetDefaultLabel(std::string_view prompt) {
  return TakeFirstChars(prompt.substr(0, prompt.find_first_of("\r\n")), 48);
}

}  // namespace baton

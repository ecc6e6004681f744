#include "baton/apps/run/host/run_host.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <memory>

#include "baton/apps/run/host/attempt_handoff.h"
#include "baton/apps/run/host/attempt_supervisor.h"
#include "baton/apps/run/host/resume_gate.h"
#include "baton/apps/run/host/run_chooser.h"
#include "baton/apps/run/store/step_selector.h"
#include "baton/base/clock.h"
#include "baton/base/diagnostics.h"
#include "baton/base/file_util.h"
#include "baton/base/installation.h"
#include "baton/base/process/supervised_process.h"
#include "baton/base/status.h"
#include "baton/workflow/hosted.h"

namespace baton::run {
namespace {

// One attempt of a run that is open.
class RunHost {
 public:
  RunHost(const RunRequest& request, const StopOnSignal& signals, Endpoints endpoints,
          OpenedRun& run, std::optional<Handoff> outer_handoff)
      : request_(request),
        signals_(signals),
        endpoints_(std::move(endpoints)),
        run_(run),
        state_(run.state()),
        outer_handoff_(std::move(outer_handoff)),
        environment_(endpoints_, run),
        next_(DescribeNextAttempt(run, request.argv, environment_.RecordProgramEnvironment())),
        advisor_(request,
                 outer_handoff_              ? run.paths().directory
                 : request.directory.empty() ? state_.name()
                                             : request.directory,
                 outer_handoff_.has_value()) {}

  absl::StatusOr<int> Run(const StepCommandParser& parse_command) {
    if (next_.record.number() > 1) ExcludeLogFiles(run_);
    ABSL_ASSIGN_OR_RETURN(const bool can_start, CheckResume(GetResumeContext(), signals_.token()));
    if (const int signal = signals_.GetPendingSignal()) return 128 + signal;
    if (!can_start || request_.dry_run) {
      // The table may have gone to a new log file.
      ExcludeLogFiles(run_);
      ABSL_RETURN_IF_ERROR(run_.SaveState());
      return can_start ? 0 : kExitRefused;
    }
    ABSL_ASSIGN_OR_RETURN(const Handoff handoff,
                          outer_handoff_ ? PublishGuestHandoff(*outer_handoff_, state_.options())
                                         : PublishOwnHandoff(run_, endpoints_));
    ABSL_RETURN_IF_ERROR(BeginAttempt());
    const absl::StatusOr<AttemptResult> result = SuperviseAttempt(
        {request_, parse_command, signals_, endpoints_, handoff, environment_, unedited_, run_});
    return EndAttempt(result.value_or(
        AttemptResult{.halt_reason = HaltReason{std::string(result.status().message())}}));
  }

 private:
  ResumeContext GetResumeContext() { return {request_, run_, next_, advisor_, unedited_}; }

  absl::Status BeginAttempt() {
    // run.json could have been edited, so only a directory that looks like Baton's is removed.
    if (GetBaseName(state_.scratch()).starts_with("baton-") &&
        PathExists(Endpoints{state_.scratch()}.script_socket()))
      RemoveTree(state_.scratch());
    ABSL_RETURN_IF_ERROR(environment_.CreateFiles(GetBatonPath()));
    ABSL_RETURN_IF_ERROR(WriteFile(endpoints_.progress_file(), ""));
    RunAttempt& attempt = *state_.add_attempts() = next_.record;
    attempt.set_started_at_us(GetUnixMicros());
    state_.set_generation(attempt.number());
    state_.set_started_at_ms(attempt.started_at_us() / 1000);
    state_.set_workspace(run_.workspace().root());
    state_.set_scratch(ToUtf8(endpoints_.directory));
    state_.clear_exit_code();
    state_.clear_has_failed_step();
    state_.clear_is_waiting();
    run_.UpdateWorkspace();
    ABSL_RETURN_IF_ERROR(run_.SaveState());
    initial_journal_size_ = GetFileSize(run_.paths().journal());
    run_.journal().Unlock();
    return absl::OkStatus();
  }

  // Makes the history describe the journal, unless the attempt has plainly succeeded.
  absl::Status UpdateHistory(const AttemptResult& result) {
    ABSL_RETURN_IF_ERROR(run_.journal().CheckFile());
    const bool is_current =
        result.has_hosted_steps
            ? !result.has_failed_launch && !result.has_invalidated_step && !HasUnsettledStep()
            : GetFileSize(run_.paths().journal()) == initial_journal_size_;
    return is_current && result.exit_code == 0 && !result.halt_reason ? absl::OkStatus()
                                                                      : run_.Reload();
  }

  bool HasUnsettledStep() const {
    return std::ranges::any_of(run_.history().steps(), &RecordedStep::IsUnsettled);
  }

  const RecordedStep* FindStepOfAttempt(StepResult result) const {
    const auto& steps = run_.history().steps();
    const auto found = std::ranges::find_if(steps, [&](const RecordedStep& step) {
      return step.latest().attempt == state_.generation() && step.GetResult() == result &&
             step.superseded_by == nullptr;
    });
    return found == steps.end() ? nullptr : &*found;
  }

  int GetExitCode(const AttemptResult& result, const absl::Status& journal_status) const {
    if (const int signal = signals_.GetPendingSignal()) return 128 + signal;
    if (!journal_status.ok()) return kExitRefused;
    if (result.halt_reason && result.halt_reason->exit_code == kExitTimeout) return kExitTimeout;
    const bool is_in_doubt = std::ranges::contains(run_.history().steps(), StepResult::kInDoubt,
                                                   &RecordedStep::GetResult);
    if (is_in_doubt) return kExitRefused;
    if (result.halt_reason) return result.halt_reason->exit_code;
    return result.exit_code == 0 && HasUnsettledStep() ? kExitRefused : result.exit_code;
  }

  int EndAttempt(const AttemptResult& result) {
    state_.set_record_count(std::max(state_.record_count(), run_.journal().CountSyncedRecords()));
    const absl::Status journal_status = UpdateHistory(result);
    const int exit_code = GetExitCode(result, journal_status);
    state_.mutable_attempts()->rbegin()->set_ended_at_us(GetUnixMicros());
    state_.set_exit_code(exit_code);
    state_.set_has_failed_step(result.has_invalidated_step ||
                               FindStepOfAttempt(StepResult::kFailed) != nullptr);
    state_.set_is_waiting(exit_code == kExitWaiting &&
                          FindStepOfAttempt(StepResult::kWaiting) != nullptr);
    if (!HasSucceeded(state_) || state_.keep_output()) ExcludeLogFiles(run_);
    if (!HasSucceeded(state_) && journal_status.ok()) {
      // Without a snapshot, the next attempt compares timestamps.
      const absl::Status saved =
          SaveWorkspaceSnapshot(run_, result.replayed_step_ids, result.stdout_files);
      if (!saved.ok()) PrintDiagnostic(saved.message());
    }
    state_.clear_scratch();
    if (const absl::Status saved = run_.SaveState(); !saved.ok()) {
      PrintDiagnostic(saved.message());
    } else if (HasSucceeded(state_) && !state_.keep_output()) {
      RemoveTree(run_.paths().stdout_directory());
      RemoveTree(run_.paths().stderr_directory());
      RemoveTree(run_.paths().agents_directory());
    }
    if (result.halt_reason && !result.halt_reason->message.empty())
      PrintDiagnostic(result.halt_reason->message);
    if (!journal_status.ok()) PrintDiagnostic(journal_status.message());
    if (!result.has_started) return exit_code;
    PrintDiagnostic(FormatSummary(result, journal_status.ok()));
    if (journal_status.ok() && !HasSucceeded(state_)) PrintNextCommand(result);
    return exit_code;
  }

  std::string FormatSummary(const AttemptResult& result, bool has_journal) const {
    const ProgressDisplay::Totals& totals = result.totals;
    History history = has_journal ? run_.journal().GetHistory().value_or(History()) : History();
    history.usage.unknown_tokens += history.lost;
    const bool is_replay_count_known =
        result.is_replay_count_known || history.entries <= totals.started_count;
    const int exit_code = state_.exit_code();
    std::string text = absl::StrCat(
        exit_code == 0        ? "done"
        : state_.is_waiting() ? "waiting"
                              : absl::StrCat("failed with status ", exit_code),
        ": ", totals.started_count, " live, ",
        is_replay_count_known ? absl::StrCat(totals.replayed_count) : "an unknown number",
        " replayed, ", totals.failed_count, " failed");
    if (totals.has_agent_calls || history.usage.tokens > 0)
      absl::StrAppend(&text, "; ", (history.entries > 0 ? history.usage : totals.usage).Describe());
    return text;
  }

  void PrintNextCommand(const AttemptResult& result) {
    const std::vector<StepRow> rows = run_.history().ListRows();
    const auto needs_resolution = [](const RecordedStep& step) {
      return step.GetResult() == StepResult::kInDoubt && !step.has_check;
    };
    if (std::ranges::any_of(run_.history().steps(), needs_resolution)) {
      if (!outer_handoff_)
        PrintDiagnostic("to resume after `baton resolve`: " + advisor_.FormatResumeCommand());
      WriteAll(STDERR_FILENO, advisor_.FormatUnsettledSteps(rows)).IgnoreError();
      return;
    }
    if (result.stale_step) return ReportStaleStep(GetResumeContext(), *result.stale_step);
    if (HasUnsettledStep())
      PrintDiagnostic(
          "a resume will look up the outcome of each step that has none. `baton resolve` records "
          "one by hand");
    if (outer_handoff_) return;
    Remedy approval;
    for (const StepRow& row : rows) {
      const RecordedStep& step = *row.steps[0];
      if (step.IsApproval() && step.GetResult() == StepResult::kWaiting &&
          step.latest().attempt == state_.generation())
        approval.decisions.approve.push_back(GetRowSelector(rows, row));
    }
    PrintDiagnostic(absl::StrCat(!approval.decisions.approve.empty() ? "to approve: "
                                 : state_.exit_code() == 0 ? "to run the failed steps again: "
                                                           : "to resume: ",
                                 advisor_.FormatResumeCommand(approval)));
  }

  const RunRequest& request_;
  const StopOnSignal& signals_;
  const Endpoints endpoints_;
  OpenedRun& run_;
  RunState& state_;
  const std::optional<Handoff> outer_handoff_;
  ProgramEnvironment environment_;
  const NextAttempt next_;
  const CommandAdvisor advisor_;
  UneditedSteps unedited_{next_.step_labels};
  uint64_t initial_journal_size_ = 0;
};

// Returns whether `handoff` is that of a `baton run` whose socket is in the environment too.
bool IsInsideRun(const Handoff& handoff) {
  const std::optional<Endpoints> endpoints = Endpoints::FromEnvironment();
  return endpoints &&
         HostOptions::Of(handoff).value_or(HostOptions()).progress == endpoints->progress_file();
}

// A second host of one handoff would use its ids again, so the program joins the enclosing run.
absl::StatusOr<int> JoinRun(const RunRequest& request) {
  if (HasAnyOption(request))
    return InvalidError("inside another run, `baton run` takes no options: that run is the host");
  ABSL_ASSIGN_OR_RETURN(Subprocess program,
                        ToStatus(Subprocess::Spawn({.argv = request.argv,
                                                    .in = STDIN_FILENO,
                                                    .out = STDOUT_FILENO,
                                                    .foreground = true,
                                                    .mark_resource_limit = false})));
  return program.Wait().GetShellExitCode();
}

absl::StatusOr<std::optional<RunDirectory>> AttachToHost(const RunRequest& request,
                                                         const Coordinates& host,
                                                         const TempDir& scratch) {
  if (!host.journal.empty() && !PathExists(GetDirName(host.journal)))
    return RefusalError("the directory of the host's journal does not exist: ", host.journal);
  return RunDirectory::Attach(
      host.journal.empty() ? scratch.path() + "/run" : host.journal + ".baton",
      GetProgramName(request.argv), host.journal, host.events);
}

absl::StatusOr<int> OpenAndHostRun(const RunRequest& request,
                                   const StepCommandParser& parse_command) {
  ABSL_ASSIGN_OR_RETURN(const std::optional<Handoff> outer, Handoff::FromEnvironment());
  if (outer && IsInsideRun(*outer)) return JoinRun(request);
  // A usage error leaves no run behind.
  ABSL_RETURN_IF_ERROR(ValidateRunRequest(request, outer.has_value()));
  RunOptions given_options;
  MergeRunOptions(request, given_options);
  ABSL_RETURN_IF_ERROR(MakeEngineCommand(given_options).status());

  BlockChildSignal();
  ABSL_ASSIGN_OR_RETURN(const StopOnSignal signals, ToStatus(StopOnSignal::Create()));
  ABSL_ASSIGN_OR_RETURN(const TempDir scratch, TempDir::Make());
  ABSL_ASSIGN_OR_RETURN(
      std::optional<RunDirectory> directory,
      outer ? AttachToHost(request, outer->coordinates(), scratch) : ChooseRun(request));
  if (!directory) {
    ABSL_RETURN_IF_ERROR(WriteAll(
        STDOUT_FILENO, request.json ? FormatResumeJson({}, "", {})
                                    : "There is no unfinished run, so a new one would start.\n"));
    return 0;
  }
  RunOptions& options = *directory->state().mutable_options();
  MergeRunOptions(request, options);
  ABSL_ASSIGN_OR_RETURN(const EngineCommand engine,
                        outer ? ProcessRunner(*outer).engine() : MakeEngineCommand(options));
  const absl::StatusOr<std::unique_ptr<OpenedRun>> run =
      OpenedRun::Open(*std::move(directory), {.workspace = GetAbsolutePath("."),
                                              .tracks_changes = !outer,
                                              .read_only = request.dry_run,
                                              .engine_deadline = engine.deadline,
                                              .stop = signals.token()});
  if (const int signal = signals.GetPendingSignal()) return 128 + signal;
  ABSL_RETURN_IF_ERROR(run.status());
  return RunHost(request, signals, {scratch.path()}, **run, outer).Run(parse_command);
}

}  // namespace

int HostRun(const RunRequest& request, const StepCommandParser& parse_command) {
  const absl::StatusOr<int> exit_code = OpenAndHostRun(request, parse_command);
  if (exit_code.ok()) return *exit_code;
  PrintDiagnostic(exit_code.status().message());
  return absl::IsInvalidArgument(exit_code.status()) ? kExitUsage : kExitRefused;
}

}  // namespace baton::run

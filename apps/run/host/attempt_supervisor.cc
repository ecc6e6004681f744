#include "baton/apps/run/host/attempt_supervisor.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "baton/apps/engines/engine_specs.h"
#include "baton/apps/run/host/attempt_context.h"
#include "baton/apps/run/host/attempt_handoff.h"
#include "baton/apps/run/host/client_session.h"
#include "baton/apps/run/host/client_stub.h"
#include "baton/apps/run/host/connection_listener.h"
#include "baton/apps/run/host/script_session.h"
#include "baton/apps/run/ui/progress_watcher.h"
#include "baton/base/diagnostics.h"
#include "baton/base/file_util.h"
#include "baton/base/process/supervised_process.h"
#include "baton/base/status.h"
#include "baton/workflow/hosted.h"

namespace baton::run {
namespace {

// How long a halted program has for its traps, before its process tree is terminated.
constexpr std::chrono::seconds kTrapTimeout(10);

enum class RunPhase {
  // The program runs, and steps are admitted.
  kRunning,
  // The program has exited or the run has halted. Steps that are running finish.
  kDraining,
  // The run has halted, and the program has been signalled.
  kAwaitingTraps,
  kEnded,
};

ProcessRunner MakeEngineRunner(const Handoff& handoff) {
  const ProcessRunner runner(handoff);
  EngineCommand engine = runner.engine();
  if (engine.cwd.empty()) engines::MakeCommandAbsolute(engine.argv);
  return runner.With(std::move(engine));
}

class AttemptSupervisor {
 public:
  AttemptSupervisor(const AttemptSetup& setup, const HostOptions& host_options, Fd heartbeat,
                    Event control_event)
      : setup_(setup),
        heartbeat_(std::move(heartbeat)),
        deadline_(Deadline::After(setup.request.timeout.value_or(absl::InfiniteDuration()))),
        engines_(MakeEngineRunner(setup.handoff)),
        control_(setup.endpoints.program_marker(), std::move(control_event)),
        watcher_(setup.handoff.coordinates().events, setup.endpoints.progress_file(), display_),
        executor_(MakeExecutorOptions(host_options), setup.run, engines_, control_, display_),
        context_{setup.run,
                 control_,
                 executor_,
                 display_,
                 engines_,
                 setup.environment,
                 setup.parse_command,
                 setup.run.state().generation(),
                 static_cast<int>(host_options.jobs.value_or(kHostedConcurrency)),
                 host_options.jobs.has_value(),
                 GetEngineSpecs(setup.run.state().options()),
                 UsageLimitGate(absl::Milliseconds(setup.run.state().options().max_wait_ms())),
                 [&signals = setup.signals] { return signals.GetPendingSignal() != 0; }} {}

  absl::StatusOr<AttemptResult> Run() {
    ABSL_ASSIGN_OR_RETURN(std::unique_ptr<ConnectionListener> listener, CreateListener());
    Expected<SupervisedProcess> program = StartProgram();
    if (!program) {
      PrintDiagnostic(program.error().message);
      return AttemptResult{.has_started = false,
                           .exit_code = ProcessResult{.kind = ProcessResult::Kind::kNotStarted,
                                                      .error = program.error()}
                                            .GetShellExitCode()};
    }
    program_.emplace(*std::move(program));
    program_->SetWakeDescriptors(control_.changed().fd());
    control_.SetProgram(program_->child().pid());
    if (const absl::Status started = listener->Start(); !started.ok())
      control_.Cancel({std::string(started.message())});
    for (RunPhase phase = AdvancePhase(RunPhase::kRunning); phase != RunPhase::kEnded;
         phase = AdvancePhase(phase))
      WaitForEvent();
    if (control_.GetHaltReason())
      program_result_ = program_->Terminate({}, {}, control_.GetSparedProcesses());
    listener.reset();
    return CollectResult();
  }

 private:
  StepExecutor::Options MakeExecutorOptions(const HostOptions& host_options) const {
    StepExecutor::Options options{
        setup_.run.state().generation(),
        {.max_concurrent = kHostedConcurrency, .stop = control_.cancel_token()},
        setup_.request.accept_changes,
        setup_.request.auto_resume,
        setup_.unedited};
    host_options.ApplyTo(options.workflow);
    return options;
  }

  absl::StatusOr<std::unique_ptr<ConnectionListener>> CreateListener() {
    const auto refuse_client = [this](Fd socket, const std::string& reason) {
      const Caller caller{socket.get(), GetPeerPid(socket.get()), /*is_step_client=*/true};
      control_.Halt({reason}, caller);
      ClientStub(SocketConnection(std::move(socket)))
          .Exit(kExitRefused, control_.HasUnsignalledAncestors(caller));
    };
    const auto refuse_script = [this](Fd socket, const std::string& reason) {
      control_.Halt({reason}, {socket.get(), GetPeerPid(socket.get())});
    };
    return ConnectionListener::Create(
        {{setup_.endpoints.client_socket(), std::bind_front(ServeStepClient, std::ref(context_)),
          refuse_client},
         {setup_.endpoints.script_socket(),
          std::bind_front(ServeScriptConnection, std::ref(context_)), refuse_script}});
  }

  Expected<SupervisedProcess> StartProgram() const {
    return SupervisedProcess::Start(
        {.spawn = {.argv = setup_.request.argv,
                   .env_changes = setup_.environment.GetProgramChanges(),
                   .in = STDIN_FILENO,
                   .out = STDOUT_FILENO,
                   .lock = {setup_.run.paths().program_lock()},
                   .foreground = true,
                   .marker = setup_.endpoints.program_marker(),
                   .mark_resource_limit = false},
         .adopt_orphans = true});
  }

  RunPhase AdvancePhase(RunPhase phase) {
    control_.changed().Clear();
    CancelIfInterrupted();
    const bool has_halted = control_.GetHaltReason().has_value();
    if (phase == RunPhase::kRunning && (program_result_ || has_halted)) {
      control_.BeginDraining();
      phase = RunPhase::kDraining;
    }
    if (phase == RunPhase::kDraining && control_.IsIdle()) {
      trap_deadline_ = Deadline::After(kTrapTimeout);
      phase = RunPhase::kAwaitingTraps;
    }
    return phase == RunPhase::kAwaitingTraps && (program_result_ || trap_deadline_.HasExpired())
               ? RunPhase::kEnded
               : phase;
  }

  void CancelIfInterrupted() {
    if (control_.cancel_token().stop_requested()) return;
    if (const int signal = setup_.signals.GetPendingSignal()) {
      control_.Cancel({"", 128 + signal});
    } else if (deadline_.HasExpired() && !(program_result_ && control_.IsIdle())) {
      control_.Cancel({"the run timed out after " + absl::FormatDuration(*setup_.request.timeout),
                       kExitTimeout});
    }
  }

  // Returns at the next heartbeat at the latest.
  void WaitForEvent() {
    if (next_heartbeat_.HasExpired()) {
      next_heartbeat_ = Deadline::After(kHeartbeatInterval);
      WriteHeartbeat();
      ShowProgramEvents();
      display_.Refresh();
    }
    const bool is_cancelled = control_.cancel_token().stop_requested();
    const Deadline deadline = is_cancelled ? next_heartbeat_ : std::min(next_heartbeat_, deadline_);
    const std::stop_token stop = is_cancelled ? std::stop_token() : setup_.signals.token();
    if (program_result_) {
      WaitReadable(control_.changed().fd(), deadline, stop);
    } else {
      program_result_ = program_->RunUntil(deadline, stop);
    }
  }

  // A failure only makes the end of a crashed attempt seem earlier, so that more counts as changed.
  void WriteHeartbeat() const {
    const std::string text = absl::StrCat(setup_.run.journal().CountSyncedRecords(), "\n");
    std::ignore = pwrite(heartbeat_.get(), text.data(), text.size(), 0);
  }

  void ShowProgramEvents() {
    watcher_.ShowNewEvents([this] { return executor_.HasOpenedWorkflow(); });
  }

  AttemptResult CollectResult() {
    ShowProgramEvents();
    AttemptResult result{.exit_code = program_result_->GetShellExitCode(),
                         .halt_reason = control_.GetHaltReason(),
                         .stale_step = executor_.GetStaleStep(),
                         .totals = display_.Close(),
                         .is_replay_count_known = context_.has_had_caller ||
                                                  executor_.HasOpenedWorkflow() ||
                                                  watcher_.has_replay_count(),
                         .has_hosted_steps = executor_.HasOpenedWorkflow(),
                         .has_failed_launch = executor_.HasFailedLaunch(),
                         .has_invalidated_step = context_.has_invalidated_step,
                         .replayed_step_ids = executor_.ListReplayedStepIds(),
                         .stdout_files = context_.ListStdoutFiles()};
    if (const Expected<std::string> reason =
            posix::ReadLink(setup_.endpoints.client_failure_link());
        reason && !result.halt_reason) {
      result.halt_reason = HaltReason{"a step could not reach the run: " + *reason};
    }
    return result;
  }

  const AttemptSetup& setup_;
  const Fd heartbeat_;
  const Deadline deadline_;
  Deadline next_heartbeat_ = Deadline::After(kHeartbeatInterval);
  Deadline trap_deadline_ = Deadline::Never();
  ProcessRunner engines_;
  RunControl control_;
  ProgressDisplay display_;
  ProgressWatcher watcher_;
  StepExecutor executor_;
  AttemptContext context_;
  std::optional<SupervisedProcess> program_;
  // Set once the program has exited.
  std::optional<ProcessResult> program_result_;
};

}  // namespace

absl::StatusOr<AttemptResult> SuperviseAttempt(const AttemptSetup& setup) {
  ABSL_ASSIGN_OR_RETURN(const HostOptions host_options, HostOptions::Of(setup.handoff));
  ABSL_ASSIGN_OR_RETURN(Fd heartbeat,
                        Open(setup.run.paths().heartbeat(), O_WRONLY | O_CREAT | O_TRUNC));
  Event control_event;
  if (!control_event.valid()) return ErrnoError("cannot create an eventfd");
  return AttemptSupervisor(setup, host_options, std::move(heartbeat), std::move(control_event))
      .Run();
}

}  // namespace baton::run

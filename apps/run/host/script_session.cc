#include "baton/apps/run/host/script_session.h"

#include <optional>
#include <utility>

#include "absl/functional/overload.h"
#include "absl/strings/str_split.h"
#include "baton/apps/run/host/agent_step.h"
#include "baton/apps/run/protocol/script_protocol.h"
#include "baton/apps/run/protocol/socket_connection.h"
#include "baton/base/file_util.h"
#include "baton/base/line_reader.h"
#include "baton/base/status.h"
#include "baton/base/string_util.h"
#include "baton/contract/wire.h"

namespace baton::run {
namespace {

// How long a program has to report its step's end after it got SIGTERM.
constexpr std::chrono::seconds kCancelReplyTimeout(10);

class ScriptSession final : private StepWork {
 public:
  ScriptSession(AttemptContext& attempt, Fd socket, const std::stop_token& disconnected)
      : attempt_(attempt),
        socket_(std::move(socket)),
        caller_{socket_.get(), GetPeerPid(socket_.get())},
        // The largest result, and space for the message around it.
        lines_(socket_.get(), kMaxResultBytes + (1 << 20)),
        scope_(attempt.control.cancel_token()),
        stop_on_disconnect_(disconnected, [this] { scope_.Stop(); }) {}

  void Serve() {
    while (std::optional<absl::StatusOr<ScriptRequest>> request = Receive(Deadline::Never(), {})) {
      attempt_.has_had_caller = true;
      // It lasts until the reply is sent, so that the run cannot end between the record and the
      // reply.
      const RunControl::Request in_progress(attempt_.control, caller_);
      absl::StatusOr<ScriptReply> reply =
          request->ok() ? Handle(**std::move(request)) : InvalidError(request->status().message());
      if (!reply.ok()) reply = HandleError(reply.status());
      if (!Send(*reply)) break;
    }
    attempt_.display.EndProgress(this);
  }

 private:
  // Returns std::nullopt if no line comes.
  std::optional<absl::StatusOr<ScriptRequest>> Receive(Deadline deadline,
                                                       const std::stop_token& stop) {
    while (true) {
      const absl::StatusOr<std::optional<Line>> line = lines_.Next(deadline, stop);
      if (absl::IsResourceExhausted(line.status())) return line.status();
      if (!line.ok() || !*line) return std::nullopt;
      if (!IsBlank((*line)->text)) return DecodeScriptRequest((*line)->text);
    }
  }

  bool Send(const ScriptReply& reply) const {
    return WriteAll(socket_.get(), EncodeScriptReply(reply)).ok();
  }

  ErrorReply HandleError(const absl::Status& error) {
    // The program sees a bad request as an error, so it cannot take that for a step's result.
    if (absl::IsInvalidArgument(error)) return {std::string(error.message())};
    attempt_.HandleStepError(error, caller_);
    return {std::string(error.message()), attempt_.control.GetHaltReason().has_value()};
  }

  absl::StatusOr<ScriptReply> Handle(ScriptRequest request) {
    using Result = absl::StatusOr<ScriptReply>;
    return std::visit(
        absl::Overload{
            [&](AgentRequest& agent) -> Result { return HandleAgent(std::move(agent)); },
            [&](SocketStepRequest& step) -> Result { return HandleStep(std::move(step)); },
            [&](DoneRequest&) -> Result {
              return InvalidError("`done` must follow a reply that has `run`");
            },
            [&](PhaseRequest& phase) -> Result {
              ABSL_RETURN_IF_ERROR(attempt_.control.AdmitStep(caller_));
              ABSL_ASSIGN_OR_RETURN(const Workflow workflow, attempt_.executor.GetWorkflow());
              workflow.Phase(phase.title);
              return OkReply();
            },
            [&](LogRequest& log) -> Result {
              attempt_.display.ShowMessage(log.message);
              return OkReply();
            },
            [&](ProgressRequest& progress) -> Result {
              attempt_.display.ShowProgress(this, {progress.done, progress.total, true});
              return OkReply();
            }},
        request);
  }

  std::string GetWorkingDirectory() const {
    return GetAbsolutePath(absl::StrCat("/proc/", caller_.pid, "/cwd"));
  }

  absl::StatusOr<ScriptReply> HandleAgent(AgentRequest request) {
    ABSL_RETURN_IF_ERROR(attempt_.control.AdmitStep(caller_));
    if (!agents_) {
      const absl::StatusOr<std::string> environment =
          ReadFile(absl::StrCat("/proc/", caller_.pid, "/environ"));
      if (!environment.ok())
        return InvalidError("cannot read the caller's environment: ",
                            environment.status().message());
      const std::vector<std::string> entries =
          absl::StrSplit(*environment, '\0', absl::SkipEmpty());
      agents_.emplace(attempt_, caller_, entries, GetWorkingDirectory());
    }
    return agents_->Call(std::move(request), nullptr, scope_.token());
  }

  absl::StatusOr<ScriptReply> HandleStep(SocketStepRequest request) {
    ABSL_RETURN_IF_ERROR(attempt_.control.AdmitStep(caller_));
    const bool has_files = request.files.dependencies || !request.files.outputs.empty();
    const std::string kind(kSocketStepKind);
    const StepRequest step{.call = {.kind = kind,
                                    .input = std::move(request.input),
                                    .label = request.label.empty() ? kind : request.label},
                           .has_explicit_label = !request.label.empty(),
                           .is_repeatable = request.repeatable,
                           .working_directory = has_files ? GetWorkingDirectory() : "",
                           .files = std::move(request.files)};
    ABSL_ASSIGN_OR_RETURN(StepOutcome result,
                          attempt_.executor.ReplayOrExecuteStep(step, *this, scope_.token()));
    if (result.outcome.finished())
      return PassedReply{std::move(result.outcome.report), result.is_replayed};
    if (result.outcome.kind == Outcome::Kind::kSkipped)
      return RefusalError("'", step.call.label, "': ", result.outcome.Describe());
    return ErrorReply{result.outcome.Describe()};
  }

  // Tells the program to do the step's work, and waits for its `done`.
  WorkResult Execute(PendingCall& call, const std::stop_token& stop) override {
    const Launch& launch = call.intent().launch;
    if (!Send(RunReply{launch}))
      return {AddFreeAttempt(Outcome::Failed("its caller disconnected", Effect::kNone), launch)};
    std::optional<absl::StatusOr<ScriptRequest>> request = Receive(Deadline::Never(), stop);
    const bool is_cancelled =
        !request && stop.stop_requested() && !HasPeerDisconnected(socket_.get());
    if (is_cancelled) attempt_.control.SignalOnce(caller_.pid);
    if (!request && stop.stop_requested())
      request = Receive(Deadline::After(kCancelReplyTimeout), {});
    if (!request && is_cancelled) return {absl::CancelledError("cancelled")};
    DoneRequest* done = request && request->ok() ? std::get_if<DoneRequest>(&**request) : nullptr;
    return {AddFreeAttempt(done != nullptr ? std::move(done->outcome)
                                           : Outcome::Failed("its caller did not send `done`"),
                           launch)};
  }

  AttemptContext& attempt_;
  const Fd socket_;
  const Caller caller_;
  LineReader lines_;
  StopScope scope_;
  const std::stop_callback<std::function<void()>> stop_on_disconnect_;
  // Created at the first agent call.
  std::optional<AgentCaller> agents_;
};

}  // namespace

void ServeScriptConnection(AttemptContext& attempt, Fd socket,
                           const std::stop_token& disconnected) {
  ScriptSession(attempt, std::move(socket), disconnected).Serve();
}

}  // namespace baton::run

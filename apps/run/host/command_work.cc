#include "baton/apps/run/host/command_work.h"

#include <unistd.h>

#include <utility>

#include "baton/apps/run/store/output_writer.h"
#include "baton/base/digest.h"
#include "baton/base/file_util.h"
#include "baton/base/process/supervised_process.h"
#include "baton/base/status.h"

namespace baton::run {
namespace {

// Returns whether the script captures the step's stdout, which then is data and not a log.
bool IsStdoutCaptured(const ClientRequest& request) {
  const StreamInfo& out = request.invocation.out;
  return out != request.attempt.out && out != request.attempt.err &&
         out.kind != StreamInfo::Kind::kTerminal && out.kind != StreamInfo::Kind::kNull;
}

}  // namespace

CommandWork::CommandWork(Options options)
    : options_(std::move(options)),
      merges_stderr_(options_.request.invocation.out == options_.request.invocation.err &&
                     IsStdoutCaptured(options_.request)),
      // Captured output of a retried command is that of its last launch alone, as in a replay.
      forwards_stdout_(options_.item == nullptr &&
                       !(options_.exec.common.retries > 0 && IsStdoutCaptured(options_.request))) {}

absl::Status CommandWork::AcquireClient() {
  if (options_.client == nullptr) {
    ABSL_ASSIGN_OR_RETURN(options_.client, options_.worker->GetClient());
  }
  return absl::OkStatus();
}

absl::Status CommandWork::PrepareLaunch(const RecordedStep*, const std::stop_token&) {
  if (options_.worker != nullptr) {
    ABSL_RETURN_IF_ERROR(options_.worker->PrepareLaunch());
  }
  return AcquireClient();
}

RunCommandRequest CommandWork::MakeRequest(std::vector<std::string> argv,
                                           std::string marker) const {
  const ClientRequest& request = options_.request;
  return {.argv = std::move(argv),
          .env_changes = request.attempt.environment.GetStepChanges(request.invocation.environment),
          .launch_id = std::move(marker),
          .timeout_ns =
              absl::ToInt64Nanoseconds(options_.exec.timeout.value_or(absl::InfiniteDuration())),
          .lock_path = request.attempt.run.paths().client_lock()};
}

WorkResult CommandWork::Execute(PendingCall& call, const std::stop_token& stop) {
  if (options_.stdin_fd >= 0) lseek(options_.stdin_fd, 0, SEEK_SET);
  const bool is_remote = !options_.exec.url.empty();
  WorkResult result;
  if (!is_remote && !call.intent().resume_token.is_null()) {
    result.outcome = Outcome::Failed("it was sent to a server, so give it the same --url");
  } else {
    result = is_remote ? ExecuteRemotely(call, stop) : ExecuteLocally(call.intent().launch, stop);
  }
  has_timed_out_ = result.outcome.ok() && result.outcome->kind == Outcome::Kind::kTimedOut;
  return result;
}

WorkResult CommandWork::ExecuteLocally(const Launch& launch, const std::stop_token& stop) {
  AttemptContext& attempt = options_.request.attempt;
  RunCommandRequest request = MakeRequest(options_.argv, launch.launch_id);
  using enum RunCommandRequest::Stdin;
  request.in = options_.stdin_fd >= 0 ? kAttached : options_.item == nullptr ? kInherit : kNull;
  request.stdout_path = attempt.run.paths().stdout_copy(launch.launch_id);
  request.stderr_path = attempt.run.paths().stderr_log(launch.launch_id);
  request.forward_stdout = forwards_stdout_;
  request.merge_stderr = merges_stderr_;
  request.result_path = GetCommandResultPath(launch);
  std::optional<CommandResult> result =
      options_.client->RunCommand(request, options_.stdin_fd, stop);
  if (!result) {
    const std::string reason = "its `baton exec` process died";
    // Before the grace period, since the script has already seen that process exit.
    if (!options_.exec.repeatable) attempt.control.Halt({}, options_.request.caller);
    ProcessTree(launch.launch_id).Terminate(TerminationPolicy().signal_grace_period);
    return {AddFreeAttempt(Outcome::Failed(reason), launch)};
  }
  // A shell makes its background jobs ignore SIGINT, but a command can handle it all the same.
  result->is_interrupted |= attempt.is_interrupted();
  detail_ = result->process.error.message;
  stdout_write_error_ = result->stdout_write_error;
  unsaved_result_ = {request.result_path, *result};
  return InterpretCommandResult(*result, options_.argv, launch);
}

void CommandWork::HandleCommitFailure() {
  if (unsaved_result_)
    std::ignore = SaveCommandResult(unsaved_result_->first, unsaved_result_->second);
}

WorkResult CommandWork::ExecuteRemotely(PendingCall& call, const std::stop_token& stop) {
  const Launch& launch = call.intent().launch;
  if (!options_.server.ok()) {
    Outcome outcome =
        Outcome::Failed(std::string(options_.server.status().message()),
                        call.intent().resume_token.is_null() ? Effect::kNone : Effect::kUnknown);
    outcome.is_runner_fault = true;
    return {AddFreeAttempt(std::move(outcome), launch)};
  }
  const RunPaths& paths = options_.request.attempt.run.paths();
  StdoutCopy stdout_copy(paths.stdout_copy(launch.launch_id));
  StderrLog stderr_log(paths.stderr_log(launch.launch_id));
  const auto on_stdout = [&](std::string_view bytes) {
    stdout_copy.Append(bytes);
    const absl::Status written =
        forwards_stdout_ ? options_.client->Write(STDOUT_FILENO, bytes, stop) : absl::OkStatus();
    if (!written.ok() && !absl::IsCancelled(written)) stdout_write_error_ = written.message();
  };
  const auto on_stderr = [&](std::string_view bytes) {
    if (merges_stderr_) return on_stdout(bytes);
    stderr_log.Append(bytes);
    options_.client->Write(STDERR_FILENO, bytes, stop).IgnoreError();
  };
  remote::RemoteCommand command{
      .argv = options_.argv,
      .timeout = options_.exec.timeout.value_or(absl::InfiniteDuration()),
      .idempotency_key = launch.launch_id,
      .resume_token = call.intent().resume_token,
      .save_resume_token = [&](const JsonText& token) { return call.SaveResumeToken(token); },
      .on_stdout = on_stdout,
      .on_stderr = on_stderr};
  if (options_.stdin_fd >= 0) {
    const absl::StatusOr<std::string> input = ReadAll(options_.stdin_fd);
    if (!input.ok()) return {input.status()};
    command.input = *input;
  }
  remote::RemoteResult result = (*options_.server)->Run(command, stop);
  detail_ = std::move(result.detail);
  if (!result.outcome.ok()) return {result.outcome};
  if (!result.outcome->finished()) {
    const bool is_retryable = result.outcome->effect == Effect::kEnded;
    return {AddFreeAttempt(*std::move(result.outcome), launch),
            {.exit_code = result.exit_code},
            is_retryable};
  }
  stdout_copy.Sync();
  return {AddFreeAttempt(
      Outcome::Finished(
          StoredStdout{launch.launch_id, stdout_copy.size(), stdout_copy.GetError()}.ToJson()),
      launch)};
}

absl::StatusOr<bool> CommandWork::RunCheck(const std::stop_token& stop) {
  ABSL_RETURN_IF_ERROR(AcquireClient());
  std::vector<std::string> argv = {"/bin/sh", "-c", *options_.exec.check};
  if (options_.item != nullptr) {
    ABSL_ASSIGN_OR_RETURN(argv, FillCommand(MakeCheckCommand(*options_.exec.check), *options_.item,
                                            /*protect_scripts=*/true));
  }
  const std::string marker = GenerateRandomHex(8);
  const std::optional<CommandResult> result =
      options_.client->RunCommand(MakeRequest(std::move(argv), marker), -1, stop);
  if (!result) ProcessTree(marker).Kill();
  if (!result || result->is_interrupted ||
      result->process.kind == ProcessResult::Kind::kCancelled ||
      options_.request.attempt.is_interrupted()) {
    return absl::CancelledError("cancelled");
  }
  if (result->process.kind == ProcessResult::Kind::kNotStarted)
    return RefusalError("cannot run --check: ", result->process.error.message);
  return result->process.ok();
}

std::vector<std::string> MakeCheckCommand(const std::string& check) {
  return {"/bin/sh", "-c", check, "sh", "{}"};
}

}  // namespace baton::run

#include "baton/conformance/subject_process.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "baton/base/file_util.h"
#include "baton/base/process/supervised_process.h"
#include "baton/base/status.h"
#include "baton/conformance/expectation.h"
#include "baton/handoff/coordinates.h"

namespace baton::conformance {
namespace {

constexpr size_t kMaxOutputSize = 4 << 20;
constexpr std::chrono::milliseconds kInputPause(700);

}  // namespace

absl::StatusOr<Json> RunSubject(TestContext& context, const SubjectRun& run) {
  SpawnOptions options{.argv = run.argv, .env_changes = {kHandoffVariable, "BATON_SOCKET"}};
  options.env_changes.append_range(run.env_changes);
  StopScope aborted(context.stop);
  StopScope interrupted(aborted.token());
  std::string output;
  std::string errors;
  const auto make_sink = [&](std::string& text) {
    return [&](std::string_view bytes) {
      if (text.size() <= kMaxOutputSize) text += bytes;
      if (text.size() > kMaxOutputSize) aborted.Stop();
    };
  };
  context.Log("stdin", run.input + run.delayed_input);
  ABSL_ASSIGN_OR_RETURN(SupervisedProcess subject,
                        ToStatus(SupervisedProcess::Start({.spawn = std::move(options),
                                                           .input = run.input,
                                                           .keep_stdin_open = run.keep_stdin_open,
                                                           .on_stdout = make_sink(output),
                                                           .on_stderr = make_sink(errors)})));
  const std::stop_callback on_trigger(run.trigger, [&] { interrupted.Stop(); });
  bool has_exited = !run.delayed_input.empty() &&
                    subject.RunUntil(Deadline::After(kInputPause), interrupted.token());
  subject.pipes().AppendInput(run.delayed_input);
  has_exited = has_exited || subject.RunUntil(context.deadline, interrupted.token());
  if (!has_exited && run.trigger.stop_requested() && !aborted.token().stop_requested()) {
    context.Log("suite", "sends " + GetSignalName(run.signal));
    run.signal == SIGKILL ? subject.child().KillTree() : subject.child().Signal(run.signal);
    has_exited = subject.RunUntil(context.deadline, aborted.token()).has_value();
  }
  if (has_exited && run.on_exit) run.on_exit();
  const ProcessResult exit = subject.Terminate(kKillImmediately);
  context.Log("stdout", output);
  context.Log("stderr", errors);
  if (context.stop.stop_requested()) return absl::CancelledError("cancelled");
  if (aborted.token().stop_requested()) return RefusalError("the program printed more than 4 MiB");
  if (!has_exited)
    return absl::DeadlineExceededError("the program did not end before the case's timeout");
  context.Log("suite", "it ended with " + exit.ToString());
  const bool has_code = exit.kind == ProcessResult::Kind::kExited;
  return absl::StatusOr<Json>(
      std::in_place,
      Json{{"exit", has_code ? Json(exit.exit_code) : Json(GetSignalName(exit.signal))},
           {"stdout", ToUtf8(output)},
           {"stderr", ToUtf8(errors)},
           {"printed", ParseJsonLines(output)}});
}

ReadySignal::ReadySignal(const std::string& path) {
  unlink(path.c_str());
  mkfifo(path.c_str(), 0600);
  pipe_ = Open(path, O_RDWR).value_or(Fd());
  watcher_ = std::jthread([this](const std::stop_token& done) {
    if (WaitReadable(pipe_.get(), Deadline::Never(), done) == WaitResult::kReady)
      source_.request_stop();
  });
}

}  // namespace baton::conformance

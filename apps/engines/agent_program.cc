#include "baton/apps/engines/agent_program.h"

#include <fcntl.h>

#include <csignal>
#include <cstdlib>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "baton/base/file_util.h"
#include "baton/base/process/process_lock.h"
#include "baton/base/status.h"
#include "baton/base/string_util.h"

namespace baton::engines {
namespace {

// After SIGINT, Claude Code still reports its usage. The grace period is shorter than the runner's,
// to leave time for writing the result.
constexpr TerminationPolicy kInterruptPolicy{
    .signal = SIGINT, .signals_child_only = true, .signal_grace_period = std::chrono::seconds(3)};

absl::StatusOr<Fd> LockWorkingDirectory(const std::stop_token& stop) {
  // A machine without a writable state directory has only the host's own lock.
  const absl::StatusOr<std::string> root = GetStateRoot();
  if (!root.ok() || !MakeDirs(*root).ok()) return Fd();
  const ProcessLock lock{*root + "/writers.lock", GetAbsolutePath(".")};
  while (!stop.stop_requested()) {
    absl::StatusOr<Fd> file = Open(lock.path, O_RDWR | O_CREAT);
    if (!file.ok()) return Fd();
    const struct flock range = MakeLockRange(lock, F_WRLCK);
    if (fcntl(file->get(), F_SETLK, &range) == 0 || errno != EAGAIN) return file;
    ABSL_RETURN_IF_ERROR(ToStatus(WaitForProcessLock(lock, Deadline::Never(), stop)).status());
  }
  return RefusalError("stopped while another agent was writing in ", lock.key);
}

}  // namespace

Result RunAgentCall(std::string_view engine_name, bool is_writable, const std::stop_token& stop,
                    absl::FunctionRef<absl::StatusOr<Result>(const AgentState&)> run) {
  return ToResult([&]() -> absl::StatusOr<Result> {
    ABSL_ASSIGN_OR_RETURN(const AgentState state, AgentState::Open(engine_name));
    ABSL_ASSIGN_OR_RETURN(const Fd lock, is_writable ? LockWorkingDirectory(stop) : Fd());
    return run(state);
  }());
}

std::string GetPrompt(const Request& request) {
  const JsonDoc doc = request.input.Doc();
  const JsonView input = doc.root();
  if (input.is_string()) return input.Str();
  bool only_prompt = input["query"].is_string();
  input.ForEachMember([&](JsonView key, JsonView value) {
    only_prompt &= (key.Is("query") || key.Is("hints")) && value.is_string();
  });
  if (!only_prompt) return request.input.str();
  const std::string hints = input["hints"].Str();
  return absl::StrCat(input["query"].Str(), hints.empty() ? "" : "\n\n", hints);
}

absl::Status AgentProgram::Start(const std::vector<std::string>& argv, std::string_view input,
                                 bool keep_stdin_open, std::function<void(JsonView)> on_event) {
  name_ = argv[0];
  absl::StatusOr<SupervisedProcess> process = ToStatus(SupervisedProcess::Start(
      {.spawn = {.argv = argv,
                 .env_changes = {std::begin(kAgentVariables), std::end(kAgentVariables)}},
       .input = input,
       .keep_stdin_open = keep_stdin_open,
       .on_stdout = SplitIntoLines([this, on_event = std::move(on_event)](std::string_view line) {
         if (event_.Reset(line, 2 * kMaxJsonDepth).ok()) on_event(event_.root());
       }),
       .on_stderr =
           [this](std::string_view bytes) {
             stderr_tail_ = TakeLastChars(absl::StrCat(stderr_tail_, bytes), 2000);
           },
       .cancel_policy = kInterruptPolicy}));
  if (absl::IsNotFound(process.status()))
    return RefusalError(name_,
                        " is not installed. Put it on PATH, or give its path with --command.");
  ABSL_RETURN_IF_ERROR(process.status());
  process_.emplace(*std::move(process));
  return absl::OkStatus();
}

Result AgentProgram::DescribeEarlyExit(const ProcessResult& exit) const {
  const std::string_view errors = absl::StripAsciiWhitespace(stderr_tail_);
  return Result::Failed(absl::StrCat(name_, " ended with ", exit.ToString(), " and no answer",
                                     errors.empty() ? "" : ": ", errors));
}

absl::StatusOr<Result> RunAgentProgram(const std::vector<std::string>& argv, const Request& request,
                                       std::function<void(JsonView event)> on_event,
                                       const std::stop_token& stop) {
  const std::string prompt = GetPrompt(request);
  AgentProgram program;
  ABSL_RETURN_IF_ERROR(program.Start(argv, prompt, /*keep_stdin_open=*/false, std::move(on_event)));
  const ProcessResult exit = program.process().Run(stop);
  return stop.stop_requested() ? Result::Interrupted() : program.DescribeEarlyExit(exit);
}

Result MakeTextResult(const std::string& text, const std::vector<std::string>& denied_tools,
                      bool is_writable) {
  Result result = MakeAnswerResult(JsonText::Of(text), denied_tools, is_writable);
  const bool is_empty = result.status == Result::Status::kCompleted && IsBlank(text);
  return is_empty ? Result{.status = Result::Status::kNoReport} : result;
}

Result MakeAnswerResult(const JsonText& answer, const std::vector<std::string>& denied_tools,
                        bool is_writable) {
  if (is_writable && !denied_tools.empty())
    return Result::Failed("the agent was denied permission to use " +
                          absl::StrJoin(denied_tools, ", "));
  JsonObject report;
  report.Set("answer", answer);
  if (!denied_tools.empty()) report.Set("denied_tools", denied_tools);
  return Result::Completed(report.Done());
}

Result MakeUsageLimitResult(std::string reason, int64_t resets_at, bool has_called_tool) {
  Result result =
      Result::Failed(std::move(reason), has_called_tool ? Effect::kUnknown : Effect::kNone);
  result.usage_limit = UsageLimit{resets_at};
  return result;
}

std::string GetConfigDirectory(const char* variable, std::string_view name) {
  if (const char* directory = std::getenv(variable); directory != nullptr && *directory != '\0')
    return directory;
  const char* home = std::getenv("HOME");
  return absl::StrCat(home != nullptr ? home : "", "/", name);
}

}  // namespace baton::engines

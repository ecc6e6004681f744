#include "baton/apps/engines/launcher.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <optional>

#include "absl/strings/strip.h"
#include "baton/apps/engines/agent_state.h"
#include "baton/apps/engines/nested_engine.h"
#include "baton/base/diagnostics.h"
#include "baton/base/digest.h"
#include "baton/base/file_util.h"
#include "baton/base/installation.h"
#include "baton/base/process/supervised_process.h"
#include "baton/base/status.h"
#include "baton/base/string_util.h"
#include "baton/contract/engine.h"

namespace baton::engines {
namespace {

constexpr std::string_view kReadyPrefix = "baton relay 2 is ready: ";
constexpr std::string_view kVersion1ReadyLine = "baton relay 1 is ready";
// Added to the deadline, for the engine's grace period and the connection.
constexpr absl::Duration kConnectionMargin = absl::Seconds(8);

bool IsSrun(const std::string& word) { return GetBaseName(word) == "srun"; }

// Baton at the same path if it is there, and else the one on PATH.
std::string MakeBootstrapScript() {
  const std::string self = ShellQuote(GetBatonPath());
  return absl::StrCat("[ -x ", self, " ] && exec ", self,
                      " engine relay; exec baton engine relay\n");
}

// The request's input becomes a description of the whole job.
std::string EncodeRelayRequest(JsonView plan, Request request) {
  JsonObject variables;
  for (const char* name : kAgentVariables) {
    if (const char* value = std::getenv(name)) variables.Set(name, value);
  }
  request.input = JsonObject()
                      .Set("engine", JsonText(plan["engine"]))
                      .Set("cwd", GetAbsolutePath("."))
                      .Set("deadline_ms", plan["deadline_ms"].Int())
                      .Set("variables", variables.Done())
                      .Set("input", request.input)
                      .Done();
  return EncodeRequest(request);
}

class LaunchedCall {
 public:
  LaunchedCall(JsonView plan, const Request& request)
      : plan_(plan),
        request_(request),
        argv_(DecodeCommand(plan["launcher"])),
        engine_deadline_(absl::Milliseconds(plan["deadline_ms"].Int().value_or(0))) {}

  absl::StatusOr<Result> Run(const std::stop_token& stop) {
    argv_.emplace_back("sh");
    const std::string bootstrap = MakeBootstrapScript();
    ABSL_ASSIGN_OR_RETURN(
        SupervisedProcess started,
        ToStatus(SupervisedProcess::Start(
            {.spawn = {.argv = argv_},
             .input = bootstrap,
             .keep_stdin_open = true,
             .on_stdout = SplitIntoLines(std::bind_front(&LaunchedCall::HandleLine, this))})));
    launcher_.emplace(std::move(started));
    // A job may wait in Slurm's queue for any time.
    const bool has_queue = std::ranges::any_of(argv_, IsSrun);
    const absl::Duration timeout = engine_deadline_ + kConnectionMargin;
    std::optional<ProcessResult> exit = WaitForEvent(has_queue ? kNoDeadline : timeout, stop);
    if (!exit && is_ready_ && !result_) exit = WaitForEvent(timeout, stop);
    // End of input stops a relay. Only SIGTERM takes a job out of Slurm's queue; SIGKILL would
    // leave it there.
    if (!exit) {
      launcher_->Terminate({.stdin_close_grace_period = std::chrono::milliseconds(result_     ? 3000
                                                                                  : is_ready_ ? 800
                                                                                              : 0),
                            .signals_child_only = true,
                            .signal_grace_period = std::chrono::seconds(3)});
    }
    // srun exits 0 after a node has failed, so only a result counts.
    if (result_) return *std::move(result_);
    if (stop.stop_requested() && is_ready_) return Result::Interrupted();
    return Result::Failed(
        absl::StrCat(argv_[0],
                     exit ? " ended with " + exit->ToString()
                     : stop.stop_requested()
                         ? " was stopped"
                         : " timed out after " + absl::FormatDuration(engine_deadline_),
                     is_ready_ ? " and gave no result" : " before Baton started at the far end"),
        is_ready_ ? Effect::kUnknown : Effect::kNone);
  }

 private:
  // Also returns when a relay becomes ready, and when the result arrives.
  std::optional<ProcessResult> WaitForEvent(absl::Duration timeout, const std::stop_token& stop) {
    return launcher_->RunUntil(Deadline::After(timeout), wait_.emplace(stop).token());
  }

  // Other lines, such as a login banner, are ignored.
  void HandleLine(std::string_view line) {
    if (result_) return;
    line = absl::StripSuffix(line, "\r");
    if (const size_t start = line.rfind(kReadyPrefix);
        !is_ready_ && start != std::string_view::npos) {
      // Not earlier: a shell reads ahead, and would take the request for more of its script.
      is_ready_ = true;
      launcher_->pipes().AppendInput(absl::StrCat(line.substr(start + kReadyPrefix.size()), "\n",
                                                  EncodeRelayRequest(plan_, request_)));
    } else if (!is_ready_ && line.ends_with(kVersion1ReadyLine)) {
      result_ = Result::Failed("the far end has an older version of baton", Effect::kNone);
    } else if (absl::StatusOr<Result> result = DecodeResult(request_.id, line); result.ok()) {
      result_ = *std::move(result);
    } else {
      return;
    }
    wait_->Stop();
  }

  const JsonView plan_;
  const Request& request_;
  std::vector<std::string> argv_;
  const absl::Duration engine_deadline_;
  std::optional<StopScope> wait_;
  bool is_ready_ = false;
  std::optional<Result> result_;
  std::optional<SupervisedProcess> launcher_;
};

absl::StatusOr<Result> RunRelayedEngine(Request request, const std::stop_token& stop) {
  const JsonDoc doc = request.input.Doc();
  const JsonView job = doc.root();
  EngineCommand engine{.argv = DecodeCommand(job["engine"]),
                       .cwd = job["cwd"].Str(),
                       .env = GetEnvironment(),
                       .deadline = absl::Milliseconds(job["deadline_ms"].Int().value_or(0))};
  job["variables"].ForEachMember([&](JsonView name, JsonView value) {
    engine.env->push_back(absl::StrCat(name.Str(), "=", value.Str()));
  });
  // Not wherever the launcher started the relay, which could be someone's home directory.
  ABSL_ASSIGN_OR_RETURN(const TempDir empty, TempDir::Make());
  if (!PathExists(engine.cwd)) {
    if (job["variables"][kWritesVariable].exists() ||
        std::ranges::contains(engine.argv, "--writable"))
      return RefusalError(engine.cwd,
                          " does not exist at the far end, so the agent cannot write in it");
    PrintDiagnostic(engine.cwd +
                    " does not exist at the far end, so the engine runs in an empty directory");
    engine.cwd = empty.path();
  }
  request.input = JsonText(job["input"]);
  return RunNestedEngine(engine, request, stop);
}

// Reads one byte at a time, so that the request stays unread.
bool ReadExpectedLine(std::string_view expected) {
  return std::ranges::all_of(absl::StrCat(expected, "\n"), [](char expected_byte) {
    char byte = 0;
    return ReadSome(STDIN_FILENO, &byte, 1).value_or(0) == 1 && byte == expected_byte;
  });
}

}  // namespace

EngineCommand WrapInLauncher(const std::vector<std::string>& launcher,
                             const EngineCommand& engine) {
  std::vector<std::string> argv = launcher;
  // Inside an allocation, srun would take all of its tasks. The user's own options come later, and
  // override these.
  if (IsSrun(argv[0])) argv.insert(argv.begin() + 1, {"--ntasks=1", "--nodes=1", "--exact"});
  const JsonText plan = JsonObject()
                            .Set("launcher", EncodeCommand(argv))
                            .Set("engine", EncodeCommand(engine.argv))
                            .Set("deadline_ms", absl::ToInt64Milliseconds(engine.deadline))
                            .Done();
  return {.argv = MakeNestingCommand("launcher", plan), .deadline = kNoDeadline};
}

Result RunLauncherEngine(const std::string& plan, const Request& request,
                         const std::stop_token& stop) {
  return RunWithPlan(plan, [&](JsonView json) { return LaunchedCall(json, request).Run(stop); });
}

int RunRelay() {
  const std::string id = GenerateRandomHex(8);
  if (!WriteAll(STDOUT_FILENO, absl::StrCat(kReadyPrefix, id, "\n")).ok()) return 1;
  if (!ReadExpectedLine(id)) {
    // A launcher may end all of its tasks when one exits.
    char buffer[4096];
    while (ReadSome(STDIN_FILENO, buffer, sizeof buffer).value_or(0) > 0) {
    }
    return 0;
  }
  return ServeRequest({.honours_schema = true},
                      [](const Request& request, const std::stop_token& stop) {
                        return ToResult(RunRelayedEngine(request, stop));
                      });
}

}  // namespace baton::engines

#include "baton/apps/remote/remote_command.h"

#include <algorithm>
#include <utility>

#include "absl/strings/escaping.h"
#include "baton/apps/remote/exit_status.h"
#include "baton/apps/remote/remote_client.h"
#include "baton/base/clock.h"
#include "baton/base/diagnostics.h"
#include "baton/base/digest.h"
#include "baton/base/mutex.h"
#include "baton/base/status.h"

namespace baton::remote {
namespace {

using execution_view::Reading;
using ViewOutcome = execution_view::Outcome;

struct ServerCapabilities {
  // The least time for which an idempotency key lasts; zero if run_process takes none.
  absl::Duration key_lifetime;
  bool has_logs = false;
};

// What a later process needs to continue a launch.
struct ResumeToken {
  static ResumeToken FromJson(JsonView json) {
    return {json["target"].Str(), json["key"].Str(), json["sent_at"].Int().value_or(0),
            json["job_id"].Str()};
  }
  JsonText ToJson() const {
    return JsonObject()
        .Set("target", target)
        .Set("key", key)
        .Set("sent_at", sent_at_ms)
        .SetUnlessEmpty("job_id", job_id)
        .Done();
  }

  // A digest of the URL and the project.
  std::string target;
  std::string key;
  int64_t sent_at_ms = 0;
  // Empty until the server has answered.
  std::string job_id;
};

RemoteResult MakeUnknownResult(std::string reason) {
  return {Outcome::Failed(std::move(reason)), 125};
}

RemoteResult MakeRefusedResult(std::string reason, std::string detail = "") {
  Outcome outcome = Outcome::Failed(std::move(reason), Effect::kNone);
  outcome.is_runner_fault = true;
  return {std::move(outcome), 125, std::move(detail)};
}

// Without its token, the launch is in doubt and not suspended.
RemoteResult GiveUpLaunch(const RemoteCommand& command, RemoteResult result) {
  command.save_resume_token({}).IgnoreError();
  return result;
}

class Runner final : public RemoteCommandRunner {
 public:
  Runner(std::unique_ptr<mcp::Client> client, const std::string& url, const std::string& project)
      : client_(std::move(client)),
        remote_(*client_),
        project_(project.empty() ? Json::object() : Json{{"project", project}}),
        target_(Sha256Hex(url + " " + project)) {}

  RemoteResult Run(const RemoteCommand& command, const std::stop_token& stop) override {
    const bool is_resumed = !command.resume_token.is_null();
    ResumeToken token = is_resumed ? ResumeToken::FromJson(command.resume_token.Doc().root())
                                   : ResumeToken{target_, command.idempotency_key, GetUnixMillis()};
    if (token.target != target_)
      return GiveUpLaunch(command, MakeUnknownResult("it was sent to another target"));
    const absl::StatusOr<ServerCapabilities> capabilities = GetCapabilities(stop);
    if (!capabilities.ok()) {
      std::string reason =
          absl::StrCat(capabilities.status().message(),
                       absl::IsUnauthenticated(capabilities.status()) ? " (--token-file)" : "");
      return is_resumed ? MakeUnknownResult(std::move(reason))
                        : MakeRefusedResult(std::move(reason));
    }

    Reading reading{.outcome = ViewOutcome::kPending, .job_id = token.job_id};
    if (token.job_id.empty()) {
      if (is_resumed && absl::AbsDuration(absl::Milliseconds(GetUnixMillis() - token.sent_at_ms)) >=
                            capabilities->key_lifetime) {
        return GiveUpLaunch(command, MakeUnknownResult("its key may have expired"));
      }
      reading = Dispatch(command, token, *capabilities, stop);
    }
    if (reading.outcome == ViewOutcome::kPending ||
        (IsRecovering(reading) && !reading.job_id.empty())) {
      token.job_id = reading.job_id;
      // If this fails, so does the record of the outcome, and the earlier token still holds.
      command.save_resume_token(token.ToJson()).IgnoreError();
    }
    reading = remote_.AwaitCompletion(std::move(reading), absl::InfiniteDuration(), project_, stop);
    if (stop.stop_requested() && reading.outcome != ViewOutcome::kPassed)
      return GiveUpLaunch(command, {absl::CancelledError("cancelled"), 125});
    return Finish(command, reading, *capabilities);
  }

 private:
  absl::StatusOr<ServerCapabilities> GetCapabilities(const std::stop_token& stop) {
    const MutexLock lock(mutex_);
    // Bounded, in case a server returns a cursor forever.
    constexpr int kMaxPages = 100;
    Json parameters = Json::object();
    for (int page_count = 0; !capabilities_ && page_count < kMaxPages; ++page_count) {
      ABSL_ASSIGN_OR_RETURN(
          const mcp::Exchange exchange,
          client_->Request("tools/list", parameters, {Deadline::After(kReconnectTimeout), stop}));
      ABSL_ASSIGN_OR_RETURN(const Json page, exchange.Result());
      const bool is_baton = Get(page, "_meta", mcp::kServerKey, "name") == "baton";
      for (const Json& tool : Get(page, "tools")) {
        const Json& properties = Get(tool, "inputSchema", "properties");
        if (Get(tool, "name") != "run_process" || !properties.contains("_wc")) continue;
        // Baton keeps its keys for seven days. Other servers do not say.
        const absl::Duration key_lifetime = absl::Hours(is_baton ? 6 * 24 : 1);
        capabilities_ = {
            properties.contains("idempotency_key") ? key_lifetime : absl::ZeroDuration(), is_baton};
      }
      if (!Get(page, "nextCursor").is_string()) break;
      parameters["cursor"] = Get(page, "nextCursor");
    }
    if (!capabilities_)
      return RefusalError("the server has no run_process with the execution view");
    return *capabilities_;
  }

  Reading Dispatch(const RemoteCommand& command, const ResumeToken& token,
                   const ServerCapabilities& capabilities, const std::stop_token& stop) {
    const auto refuse = [](std::string_view reason) {
      return Reading{
          .outcome = ViewOutcome::kFailed, .state = "not_started", .reason = std::string(reason)};
    };
    // It becomes a Job at once, since the Job's id is what makes a resume safe.
    Json arguments = {
        {"executable", command.argv[0]},
        {"args", std::vector(command.argv.begin() + 1, command.argv.end())},
        {"timeout_secs", absl::ToInt64Seconds(absl::Ceil(
                             std::min(command.timeout, absl::Hours(7 * 24)), absl::Seconds(1)))},
        {"sync_wait_secs", capabilities.has_logs ? 0 : 1}};
    if (command.input) arguments["stdin"] = *command.input;
    arguments.update(project_);
    if (ParseJson(Dump(arguments)).value_or(Json()) != arguments)
      return refuse("a remote command's arguments and stdin must be UTF-8");
    const bool has_key = capabilities.key_lifetime > absl::ZeroDuration();
    bool was_sent = !command.resume_token.is_null();
    if (has_key) {
      arguments["idempotency_key"] = token.key;
      if (const absl::Status saved = command.save_resume_token(token.ToJson()); !saved.ok())
        return refuse(saved.message());
    }
    for (const Deadline deadline = Deadline::After(kReconnectTimeout);; was_sent = true) {
      Reading reading = remote_.DispatchCommand("run_process", arguments, stop);
      // Baton's server gives error -32602 only before it runs a tool.
      const bool is_invalid = absl::IsInvalidArgument(reading.call_status);
      if (is_invalid && capabilities.has_logs) reading = refuse(reading.reason);
      // That this request did not start says nothing about an earlier one.
      if (was_sent && reading.state == "not_started" &&
          Get(reading.details, "failure_kind") != "spawn_failed") {
        reading.outcome = ViewOutcome::kUnknown;
      }
      if (reading.call_status.ok() || is_invalid || reading.outcome == ViewOutcome::kFailed ||
          !has_key || deadline.HasExpired() ||
          Wait({}, Deadline::After(kReconnectDelay), stop) == WaitResult::kStopped) {
        return reading;
      }
    }
  }

  // Reads the server's log if it has one, since a tail is cut and cleaned. Returns whether the
  // output is whole.
  absl::StatusOr<bool> FetchOutput(const Reading& reading, const std::string& stream, bool has_logs,
                                   const std::function<void(std::string_view)>& sink) const {
    const std::string_view id =
        reading.job_id.empty() ? Str(Get(reading.details, "log_id")) : reading.job_id;
    if (!has_logs || id.empty()) {
      sink(Str(Get(reading.details, stream + "_tail")));
      return Get(reading.details, stream + "_truncated") != true;
    }
    bool is_whole = true;
    for (Json offset = 0;;) {
      ABSL_ASSIGN_OR_RETURN(const Json reply, remote_.CallTool("read_job_log", {{"job_id", id},
                                                                                {"stream", stream},
                                                                                {"offset", offset},
                                                                                {"limit", 65536},
                                                                                {"base64", true}}));
      PrintNotices(reply);
      const Json& page = Get(reply, "output");
      if (Get(reply, "success") != true) return absl::UnavailableError(Str(Get(reply, "error")));
      std::string bytes;
      if (!absl::Base64Unescape(Str(Get(page, "base64")), &bytes))
        return RefusalError("the log is malformed");
      sink(bytes);
      is_whole &= Get(page, "dropped_bytes") == 0;
      if (Get(page, "eof") != false || std::exchange(offset, Get(page, "next_offset")) == offset)
        return is_whole;
    }
  }

  RemoteResult Finish(const RemoteCommand& command, const Reading& reading,
                      const ServerCapabilities& capabilities) const {
    const Effect effect = GetEffect(reading, command.argv);
    if (effect == Effect::kNone && Get(reading.details, "failure_kind") == "spawn_failed") {
      return {Outcome::Failed("cannot start the program", Effect::kNone), 127, reading.reason};
    }
    if (effect == Effect::kNone)
      return MakeRefusedResult("the server did not start it", reading.reason);
    // The token stays, so a resume asks again.
    if (!reading.call_status.ok() || IsRecovering(reading))
      return MakeUnknownResult(DescribeReading(reading));
    const absl::StatusOr<bool> has_whole_stdout =
        FetchOutput(reading, "stdout", capabilities.has_logs, command.on_stdout);
    if (!FetchOutput(reading, "stderr", capabilities.has_logs, command.on_stderr).value_or(false)) {
      PrintDiagnostic("the server returned only a part of the command's stderr");
    }
    if (reading.outcome == ViewOutcome::kPassed) {
      if (!has_whole_stdout.ok())
        return MakeUnknownResult(
            absl::StrCat("cannot fetch its output: ", has_whole_stdout.status().message()));
      if (*has_whole_stdout) return {Outcome::Finished({})};
      return GiveUpLaunch(
          command, MakeUnknownResult("it exited 0, but the server kept only a part of its stdout"));
    }
    if (reading.state == "timed_out" || reading.state == "timeout")
      return GiveUpLaunch(command, {Outcome{.kind = Outcome::Kind::kTimedOut}, 124});
    const int exit_code =
        static_cast<int>(std::clamp<int64_t>(reading.exit_code.value_or(125), 1, 255));
    if (effect == Effect::kEnded)
      return {InterpretExitStatus(*reading.exit_code, command.argv), exit_code};
    return GiveUpLaunch(command, {Outcome::Failed(DescribeReading(reading)), exit_code});
  }

  const std::unique_ptr<mcp::Client> client_;
  const RemoteClient remote_;
  const Json project_;
  const std::string target_;
  Mutex mutex_;
  std::optional<ServerCapabilities> capabilities_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

std::unique_ptr<RemoteCommandRunner> RemoteCommandRunner::Create(
    std::unique_ptr<mcp::Client> client, const std::string& url, const std::string& project) {
  return std::make_unique<Runner>(std::move(client), url, project);
}

}  // namespace baton::remote

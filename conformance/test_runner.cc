#include "baton/conformance/test_runner.h"

#include <atomic>
#include <thread>

#include "absl/strings/str_replace.h"
#include "baton/base/clock.h"
#include "baton/base/file_util.h"
#include "baton/base/installation.h"
#include "baton/base/status.h"
#include "baton/base/string_util.h"
#include "baton/conformance/hosts/hosts.h"
#include "baton/conformance/report/measures.h"
#include "baton/conformance/roles/roles.h"
#include "baton/conformance/verdict.h"
#include "baton/mcp/token.h"
#include "re2/re2.h"

namespace baton::conformance {
namespace {

constexpr int kConcurrentCaseCount = 10;
// Baton's own programs are small, and their cases mostly wait.
constexpr int kConcurrentWorkflowCount = 16;
constexpr absl::Duration kDefaultTimeout = absl::Seconds(25);
// For later cases, once a program has done nothing but time out.
constexpr absl::Duration kUnresponsiveTimeout = absl::Seconds(1);

std::string FormatCaseCommand(const Options& options, const std::string& id) {
  std::vector<std::string> argv = {"baton", "conform"};
  if (!options.role.empty()) argv.push_back(options.role);
  if (options.strict) argv.emplace_back("--strict");
  std::vector<std::pair<const char*, std::string>> values = {
      {"--filter",
       "^" + absl::StrReplaceAll(RE2::QuoteMeta(id), {{"\\-", "-"}, {"\\/", "/"}}) + "$"},
      {"--url", options.url},
      {"--token-file", options.token_file},
      {"--project", options.project},
      {"--kind", options.kind},
      {"--input", options.input},
      {"--timeout", options.timeout ? absl::FormatDuration(*options.timeout) : ""}};
  for (const std::string& path : options.case_files) values.emplace_back("--cases", path);
  for (const auto& [flag, value] : values) {
    if (!value.empty()) argv.insert(argv.end(), {flag, value});
  }
  if (!options.command.empty()) argv.emplace_back("--");
  argv.append_range(options.command);
  return ToUtf8(ShellJoin(argv));
}

class TestRunner {
 public:
  TestRunner(const Options& options, const std::set<std::string>& known_ids,
             const std::stop_token& stop)
      : options_(options), known_ids_(known_ids), scope_(stop) {
    if (options.role == "server") server_ = ConnectToSubject(options, stop);
    if (!options.token_file.empty()) token_ = mcp::ReadToken(options.token_file).value_or("");
  }

  void Run(const std::vector<PlannedCase>& cases, Report& report) {
    report.set_subject(absl::StrReplaceAll(
        ToUtf8(options_.url.empty() ? ShellJoin(options_.command) : options_.url),
        {{token_, "[token]"}}));
    std::vector<CaseResult> results(cases.size());
    RunConcurrently(cases, results);
    for (size_t i = 0; i < cases.size(); ++i) {
      if (cases[i].spec.exclusive()) results[i] = RunCase(cases[i]);
    }
    report.mutable_cases()->Add(results.begin(), results.end());
    if (!server_.ok()) report.set_obstacle(results[0].note());
    const MutexLock lock(mutex_);
    if (!tools_.empty()) MeasureToolList(tools_, report);
  }

 private:
  void RunConcurrently(const std::vector<PlannedCase>& cases, std::vector<CaseResult>& results) {
    std::atomic<size_t> next_index = 0;
    std::vector<std::jthread> threads(options_.role.empty() ? kConcurrentWorkflowCount
                                                            : kConcurrentCaseCount);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        for (size_t i = 0; (i = next_index++) < cases.size();) {
          if (!cases[i].spec.exclusive()) results[i] = RunCase(cases[i]);
        }
      });
    }
  }

  CaseResult RunCase(const PlannedCase& planned) {
    const absl::Duration start = GetMonotonicTime();
    const absl::StatusOr<TempDir> directory = TempDir::Make();
    // An engine may work for as long on each request.
    const absl::Duration timeout =
        options_.timeout.value_or(kDefaultTimeout) * std::max(planned.spec.request_size(), 1);
    const bool is_unresponsive = timeout_count_ > 0 && !has_responded_;
    TestContext context(
        planned.spec, directory.ok() ? GetAbsolutePath(directory->path()) : "",
        Deadline::After(is_unresponsive ? std::min(timeout, kUnresponsiveTimeout) : timeout),
        scope_.token());
    context.AddSecret(token_);
    absl::Status status = directory.status();
    if (status.ok() && !scope_.token().stop_requested()) status = RunScenario(planned, context);
    if (scope_.token().stop_requested())
      status = absl::UnimplementedError("an earlier case failed");
    if (absl::IsDeadlineExceeded(status)) {
      ++timeout_count_;
    } else if (!absl::IsUnimplemented(status)) {
      has_responded_ = true;
    }
    NoteTools(context);
    CaseResult result =
        EvaluateCase(planned, context, status, options_.strict || options_.role.empty());
    result.set_command(context.Redact(FormatCaseCommand(options_, planned.id)));
    result.set_seconds(absl::ToDoubleSeconds(GetMonotonicTime() - start));
    if (options_.fail_fast && result.verdict() == CaseResult::FAILED &&
        !known_ids_.contains(planned.id))
      scope_.Stop();
    return result;
  }

  absl::Status RunScenario(const PlannedCase& planned, TestContext& context) {
    ABSL_RETURN_IF_ERROR(server_.status());
    const std::string& role = options_.role;
    if (role == "host") return RunHostCase(context, options_);
    if (role == "handoff") return RunHandoffCase(context, options_);
    if (role == "engine") return RunEngineCase(context, options_);
    if (!planned.spec.script().empty()) return RunScriptCase(context);
    if (!planned.spec.has_chain() && role == "runner") return RunRunnerCase(context, options_);
    const bool is_server = role == "server";
    const HostedChain chain{
        .runner = role == "runner"
                      ? options_.command
                      : std::vector<std::string>{GetBatonPath(), "conform", "own-runner"},
        .host = *FindHost(FindHost(planned.host) != nullptr ? planned.host : "compact"),
        .server = is_server ? &*server_ : nullptr,
        .resumes = planned.workflow != kFaultsWorkflow};
    const uint64_t log_offset = is_server ? server_->GetStderrSize() : 0;
    const absl::Status status = planned.spec.has_chain()
                                    ? RunHostedChain(context, chain)
                                    : RunServerCase(context, options_, *server_);
    if (is_server) context.Log("server's stderr", server_->ReadStderr(log_offset));
    return status;
  }

  void NoteTools(TestContext& context) {
    if (!context.spec.has_chain() || !context.observed.contains("tools")) return;
    const MutexLock lock(mutex_);
    tools_ = std::move(context.observed["tools"]);
    context.observed.erase("tools");
  }

  const Options& options_;
  const std::set<std::string>& known_ids_;
  StopScope scope_;
  absl::StatusOr<Server> server_ = Server();
  std::string token_;
  std::atomic<int> timeout_count_ = 0;
  std::atomic<bool> has_responded_ = false;
  Mutex mutex_;
  Json tools_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

void RunCases(const Options& options, const std::vector<PlannedCase>& cases,
              const std::set<std::string>& known_ids, const std::stop_token& stop, Report& report) {
  TestRunner(options, known_ids, stop).Run(cases, report);
}

}  // namespace baton::conformance

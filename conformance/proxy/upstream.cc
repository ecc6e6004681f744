#include "baton/conformance/proxy/upstream.h"

#include <fcntl.h>

#include <algorithm>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/time/time.h"
#include "baton/base/digest.h"
#include "baton/base/file_util.h"
#include "baton/base/installation.h"
#include "baton/base/status.h"
#include "baton/base/string_util.h"

namespace baton::conformance {
namespace {

// Every loop is bounded, and also ends when the file `here` goes, so nothing outlives its case for
// long.
constexpr std::string_view kPrelude = R"(effect() { echo "$1" >>fx; }
await() { n=0; until eval "$1"; do [ -e here ] && [ $((n += 1)) -lt "${2:-1000}" ] || return 1; sleep 0.03; done; }
hold() { await '[ -e released ]' || exit 99; }
linger() { (trap '' TERM; await false) & echo $! >>pids; }
lives() { for p in $(cat pids 2>/dev/null); do kill -0 "$p" 2>/dev/null && ! grep -qs ') Z ' "/proc/$p/stat" && return; done; false; }
)";

bool IsCommandTool(std::string_view tool) {
  return tool == "run_shell" || tool == "run_process" || tool == "run_script";
}

}  // namespace

absl::Status Server::ListTools(Deadline deadline, const std::stop_token& stop) {
  for (Json parameters = Json::object();;) {
    ABSL_ASSIGN_OR_RETURN(const mcp::Exchange exchange,
                          client->Request("tools/list", parameters, {deadline, stop}));
    ABSL_ASSIGN_OR_RETURN(const Json page, exchange.Result());
    for (const Json& tool : Get(page, "tools")) tools.push_back(tool);
    if (!Get(page, "nextCursor").is_string()) return absl::OkStatus();
    parameters["cursor"] = page["nextCursor"];
  }
}

bool Server::HasTool(std::string_view name) const {
  return std::any_of(tools.begin(), tools.end(),
                     [&](const Json& tool) { return Str(Get(tool, "name")) == name; });
}

uint64_t Server::GetStderrSize() const {
  return log_directory == nullptr ? 0 : GetFileSize(log_directory->path() + "/stderr");
}

std::string Server::ReadStderr(uint64_t offset) const {
  constexpr uint64_t kMaxSize = 64 << 10;
  const uint64_t size = GetStderrSize();
  if (size <= offset) return "";
  const Fd file = Open(log_directory->path() + "/stderr", O_RDONLY).value_or(Fd());
  return ReadAt(file.get(), std::max(offset, std::max(size, kMaxSize) - kMaxSize), kMaxSize)
      .value_or("");
}

Json WrapInGateway(std::string_view tool, Json arguments) {
  Json envelope = {{"tool", tool}};
  if (arguments.contains("_wc")) envelope["_wc"] = arguments["_wc"];
  arguments.erase("_wc");
  envelope["arguments"] = std::move(arguments);
  return envelope;
}

absl::StatusOr<std::unique_ptr<Upstream>> Upstream::Open(TestContext& context,
                                                         const Server* subject) {
  std::unique_ptr<Upstream> upstream(new Upstream(context));
  std::string parent = "${TMPDIR:-/tmp}";
  if (subject != nullptr) {
    upstream->server_ = *subject;
  } else {
    server::Options options{.roots = {context.GetPath("project")},
                            .state = context.GetPath("state")};
    if (const int budget = context.spec.chain().result_budget()) options.result_budget = budget;
    ABSL_RETURN_IF_ERROR(MakeDirs(options.roots[0]));
    ABSL_ASSIGN_OR_RETURN(upstream->local_server_,
                          server::LocalServer::Start(GetBatonPath(), options));
    ABSL_ASSIGN_OR_RETURN(upstream->server_.client, upstream->local_server_->Connect());
    ABSL_RETURN_IF_ERROR(upstream->server_.ListTools(context.deadline, context.stop));
    parent = ".";
  }
  const std::string directory =
      absl::StrCat("\"", parent, "/baton-conform-", GenerateRandomHex(6), "\"");
  ABSL_RETURN_IF_ERROR(upstream
                           ->RunCommand(absl::StrCat("mkdir -m 700 ", directory, " && cd ",
                                                     directory, " && : >fx >here"),
                                        context.deadline)
                           .status());
  upstream->directory_ = directory;
  return upstream;
}

Upstream::~Upstream() {
  if (local_server_ == nullptr && !directory_.empty()) {
    RunCommand("rm -rf " + directory_, Deadline::After(absl::Seconds(3))).IgnoreError();
  }
}

std::string Upstream::MakeCommand(std::string_view script) const {
  return absl::StrCat("cd ", directory_, " || exit 98\n", kPrelude, script);
}

std::string Upstream::AbbreviateCommands(std::string text) const {
  const std::string prelude = Dump(MakeCommand(""));
  absl::StrReplaceAll({{prelude.substr(1, prelude.size() - 2), "…"}}, &text);
  return text;
}

Json Upstream::CompleteArguments(std::string_view tool, Json arguments, bool becomes_job) const {
  const bool has_project = IsCommandTool(tool) || tool == "stop_job" || tool == "job_write_input" ||
                           tool == "project_build" || tool == "run_skill_resource";
  if (has_project && !server_.project.empty()) arguments["project"] = server_.project;
  // Other servers may not take less than a second.
  if (IsCommandTool(tool) && !arguments.contains("interactive"))
    arguments.emplace("sync_wait_secs", !becomes_job ? 30 : local_server_ ? 0 : 1);
  return arguments;
}

absl::StatusOr<mcp::Exchange> Upstream::CallTool(std::string_view tool, Json arguments,
                                                 bool through_gateway,
                                                 mcp::SendOptions options) const {
  if (through_gateway || (!server_.HasTool(tool) && tool != kGatewayTool)) {
    arguments = WrapInGateway(tool, std::move(arguments));
    tool = kGatewayTool;
  }
  if (!(options.deadline < Deadline::Never())) {
    options.deadline = context_.deadline;
    if (!options.stop.stop_possible()) options.stop = context_.stop;
  }
  return server_.client->Request("tools/call",
                                 {{"name", tool}, {"arguments", std::move(arguments)}}, options);
}

absl::StatusOr<std::string> Upstream::RunScript(std::string_view script) const {
  return RunCommand(MakeCommand(script), Deadline::Never());
}

absl::StatusOr<std::string> Upstream::RunCommand(const std::string& command,
                                                 Deadline deadline) const {
  // In the ordinary view and with a mark of its end, so that it does not depend on what is under
  // test.
  constexpr std::string_view kEndMarker = "[end]";
  ABSL_ASSIGN_OR_RETURN(
      const mcp::Exchange exchange,
      CallTool("run_shell",
               CompleteArguments(
                   "run_shell",
                   {{"command", absl::StrCat("{ ", command, "\n} && echo '", kEndMarker, "'")}}),
               false, {.deadline = deadline}));
  ABSL_ASSIGN_OR_RETURN(const Json result, exchange.Result());
  const Json& output = Get(result, "structuredContent", "output");
  // The output is accepted in the view too, so that only the case about that reports it.
  const std::string_view out =
      Str(Get(output.contains("details") ? output["details"] : output, "stdout_tail"));
  if (!absl::StrContains(out, kEndMarker)) {
    return RefusalError("run_shell did not run a command of the suite's own: ",
                        TakeFirstChars(exchange.response, 400));
  }
  return std::string(out.substr(0, out.rfind(kEndMarker)));
}

}  // namespace baton::conformance

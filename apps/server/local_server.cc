#include "baton/apps/server/local_server.h"

#include <csignal>
#include <utility>

#include "absl/time/time.h"
#include "baton/base/file_util.h"
#include "baton/base/json_doc.h"
#include "baton/base/process/syscalls.h"
#include "baton/base/status.h"
#include "baton/mcp/token.h"

namespace baton::server {

std::vector<std::string> ServeCommand(const std::string& program, const Options& options) {
  std::vector<std::string> argv = {program, "serve", "--sync-wait",
                                   absl::FormatDuration(options.sync_wait)};
  const auto add = [&](const char* flag, const std::string& value) {
    if (!value.empty()) argv.insert(argv.end(), {flag, value});
  };
  for (const std::string& root : options.roots) add("--root", root);
  add("--state", options.state);
  add("--http", options.http.value_or(""));
  add("--token-file", options.token_file);
  if (options.result_budget) add("--result-budget", absl::StrCat(*options.result_budget));
  return argv;
}

absl::StatusOr<std::unique_ptr<LocalServer>> LocalServer::Start(const std::string& program,
                                                                Options options) {
  if (!options.http) options.http = "0";
  ABSL_ASSIGN_OR_RETURN(Pipe output, MakePipe());
  ABSL_ASSIGN_OR_RETURN(Subprocess sentinel,
                        ToStatus(Subprocess::Spawn(
                            {.argv = ServeCommand(program, options), .out = output.write.get()})));
  output.write.Close();
  std::unique_ptr<LocalServer> server(new LocalServer(std::move(sentinel), std::move(output.read)));
  ABSL_RETURN_IF_ERROR(server->AwaitSupervisor());
  return server;
}

LocalServer::LocalServer(Subprocess sentinel, Fd output)
    : sentinel_(std::move(sentinel)), output_(std::move(output)), lines_(output_.get()) {}

LocalServer::~LocalServer() { sentinel_.KillTree(); }

absl::StatusOr<std::unique_ptr<mcp::Client>> LocalServer::Connect() const {
  ABSL_ASSIGN_OR_RETURN(std::string token, mcp::ReadToken(token_file_));
  return mcp::Client::Http(url_, std::move(token));
}

absl::Status LocalServer::KillSupervisor() {
  if (!SignalPidfd(supervisor_.get(), SIGKILL)) return ErrnoError("cannot kill the supervisor");
  return AwaitSupervisor();
}

absl::Status LocalServer::AwaitSupervisor() {
  ABSL_ASSIGN_OR_RETURN(const std::optional<Line> line,
                        lines_.Next(Deadline::After(absl::Seconds(30))));
  if (!line) return absl::UnavailableError("`baton serve` ended: " + sentinel_.Wait().ToString());
  ABSL_ASSIGN_OR_RETURN(const JsonDoc said, JsonDoc::Parse(line->text));
  // Others may be reading these by now.
  if (url_.empty()) {
    url_ = said.root()["url"].Str();
    token_file_ = said.root()["token_file"].Str();
  }
  supervisor_pid_ = static_cast<int>(said.root()["supervisor_pid"].Int().value_or(0));
  supervisor_ = Fd(OpenPidfd(supervisor_pid_));
  return absl::OkStatus();
}

}  // namespace baton::server

#include "baton/apps/server/serve.h"

#include <unistd.h>

#include <functional>
#include <memory>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "absl/time/time.h"
#include "baton/apps/server/tools/toolbox.h"
#include "baton/base/deadline.h"
#include "baton/base/diagnostics.h"
#include "baton/base/file_util.h"
#include "baton/base/process/sentinel.h"
#include "baton/base/status.h"
#include "baton/mcp/http_server.h"
#include "baton/mcp/stdio_server.h"
#include "baton/mcp/token.h"

namespace baton::server {
namespace {

// Made before the fork, so that what it holds open outlasts a supervisor.
using Transport = std::function<void(mcp::Server&, const std::stop_token&)>;

// The supervisor of a server that was killed a moment ago may not have let go of the port yet.
absl::StatusOr<std::unique_ptr<mcp::HttpServer>> Bind(const mcp::HttpOptions& options) {
  const Deadline deadline = Deadline::After(absl::Seconds(1));
  while (true) {
    auto http = mcp::HttpServer::Bind(options);
    if (!absl::IsAlreadyExists(http.status()) || deadline.HasExpired()) return http;
    Wait({}, Deadline::After(absl::Milliseconds(20)));
  }
}

absl::StatusOr<Transport> Http(std::string_view address, const std::string& token_file) {
  mcp::HttpOptions options;
  const size_t colon = address.rfind(':');
  if (colon != address.npos) {
    options.host = absl::StripSuffix(absl::StripPrefix(address.substr(0, colon), "["), "]");
  }
  if (options.host.empty() || !absl::SimpleAtoi(address.substr(colon + 1), &options.port) ||
      options.port < 0 || options.port > 65535) {
    return InvalidError("--http: '", address, "' is not [HOST:]PORT");
  }
  ABSL_ASSIGN_OR_RETURN(options.token, mcp::ReadOrMakeToken(token_file));
  ABSL_ASSIGN_OR_RETURN(const std::shared_ptr<mcp::HttpServer> http, Bind(options));
  if (!mcp::IsLoopback(options.host)) {
    PrintDiagnostic(options.host +
                    " may be reached from other machines, and HTTP hides nothing, not even the "
                    "token. Prefer an SSH tunnel or a TLS proxy.");
  }
  return [http, token_file](mcp::Server& server, const std::stop_token& stop) {
    JsonObject line;
    line.Set("url", http->url()).Set("token_file", token_file).Set("supervisor_pid", getpid());
    WriteAll(STDOUT_FILENO, line.Line()).IgnoreError();
    http->Serve(server, stop);
  };
}

}  // namespace

absl::StatusOr<int> Serve(Options options) {
  if (options.state.empty()) {
    ABSL_ASSIGN_OR_RETURN(options.state, GetStateRoot());
  }
  options.state = GetAbsolutePath(options.state);
  ABSL_ASSIGN_OR_RETURN(const Projects projects, Projects::Open(options.roots, options.state));
  ABSL_RETURN_IF_ERROR(MakeDirs(options.state, Durability::kSynced));
  Transport transport;
  if (options.http) {
    if (options.token_file.empty()) options.token_file = options.state + "/token";
    ABSL_ASSIGN_OR_RETURN(transport, Http(*options.http, options.token_file));
  } else if (options.token_file.empty()) {
    transport = std::bind_front(&mcp::StdioServer::Serve, mcp::StdioServer());
  } else {
    return InvalidError("--token-file needs --http");
  }
  return RunBehindSentinel([&](const Sentinel& sentinel) {
    Supervisor supervisor(options.state, Limits());
    for (const Project& project : projects.all()) supervisor.Recover(project.store);
    Toolbox toolbox(options, projects, supervisor);
    mcp::Server server(toolbox.tools());
    transport(server, sentinel.gone);
    if (supervisor.busy()) sentinel.detach();
    return 0;
  });
}

}  // namespace baton::server

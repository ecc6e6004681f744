// A real `baton serve` as a child process on a free loopback port, for the conformance suite and
// for tests.
//
//   BATON_ASSIGN_OR_RETURN(const auto server, LocalServer::Start(GetExecutablePath(), {
//       .roots = {dir}, .state = dir + "/state", .sync_wait = absl::Milliseconds(200),
//       .result_budget = 4096}));
//   BATON_ASSIGN_OR_RETURN(const auto client, server->Connect());
//   ...
//   BATON_RETURN_IF_ERROR(server->KillSupervisor());  // Its Jobs are now `lost`.

#ifndef BATON_APPS_SERVER_LOCAL_SERVER_H_
#define BATON_APPS_SERVER_LOCAL_SERVER_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "baton/apps/server/options.h"
#include "baton/base/file_descriptor.h"
#include "baton/base/line_reader.h"
#include "baton/base/process/subprocess.h"
#include "baton/mcp/client.h"

namespace baton::server {

// The command line that serves with these options; `program` is the baton binary.
std::vector<std::string> ServeCommand(const std::string& program, const Options& options);

// Not thread-safe.
class LocalServer {
 public:
  // Returns once it takes requests. `options.http` defaults to any free port.
  static absl::StatusOr<std::unique_ptr<LocalServer>> Start(const std::string& program,
                                                            Options options);

  // Kills the server and every command that it started, and waits for them.
  ~LocalServer();

  const std::string& url() const { return url_; }
  const std::string& token_file() const { return token_file_; }
  absl::StatusOr<std::unique_ptr<mcp::Client>> Connect() const;

  // The process that was started. Killing it closes the port, and leaves the Jobs running.
  Subprocess& sentinel() { return sentinel_; }
  int supervisor_pid() const { return supervisor_pid_; }

  // Sends the supervisor SIGKILL: calls in flight lose their connection, and its Jobs become lost,
  // though their processes go on. Returns when a new supervisor answers at the same URL.
  absl::Status KillSupervisor();

 private:
  LocalServer(Subprocess sentinel, Fd output);
  absl::Status AwaitSupervisor();

  Subprocess sentinel_;
  Fd output_;
  LineReader lines_;
  std::string url_;
  std::string token_file_;
  int supervisor_pid_ = 0;
  Fd supervisor_;
};

}  // namespace baton::server

#endif  // BATON_APPS_SERVER_LOCAL_SERVER_H_

// The server on which a case's commands really run: Baton's own, or the one under test. The suite
// reaches its files only through its tools, so the two need share none.

#ifndef BATON_CONFORMANCE_PROXY_UPSTREAM_H_
#define BATON_CONFORMANCE_PROXY_UPSTREAM_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "baton/apps/server/local_server.h"
#include "baton/base/file_util.h"
#include "baton/base/json.h"
#include "baton/conformance/test_context.h"
#include "baton/mcp/client.h"

namespace baton::conformance {

inline constexpr char kGatewayTool[] = "call_runtime_tool";

// A connection, and the server's tools.
struct Server {
  // Sets `tools`.
  absl::Status ListTools(Deadline deadline, const std::stop_token& stop);
  bool HasTool(std::string_view name) const;

  // Of a server on stdio; otherwise 0 and "".
  uint64_t GetStderrSize() const;
  std::string ReadStderr(uint64_t offset) const;

  // Holds the file "stderr". It is declared first, so that it outlives the server.
  std::shared_ptr<TempDir> log_directory;
  std::shared_ptr<mcp::Client> client;
  // For the tools that take one; may be empty.
  std::string project;
  Json tools = Json::array();
};

// One case's use of a server, in a directory of its own there. Thread-safe.
class Upstream {
 public:
  // Starts a `baton serve` for the case, unless `subject` is given.
  static absl::StatusOr<std::unique_ptr<Upstream>> Open(TestContext& context,
                                                        const Server* subject);
  // Removes the directory, which ends every command that still waits.
  ~Upstream();

  const Server& server() const { return server_; }
  // Null for a server under test.
  server::LocalServer* local_server() const { return local_server_.get(); }

  // Returns `script` as a command that runs in the directory, and has `effect`, `hold` and
  // `linger`.
  std::string MakeCommand(std::string_view script) const;
  // Removes what MakeCommand has added from the JSON `text`, for a transcript.
  std::string AbbreviateCommands(std::string text) const;
  // Adds the project, and for a command how long to wait before it becomes a Job.
  Json CompleteArguments(std::string_view tool, Json arguments, bool becomes_job = false) const;

  // A tool that is not listed is called through the gateway.
  absl::StatusOr<mcp::Exchange> CallTool(std::string_view tool, Json arguments,
                                         bool through_gateway = false,
                                         mcp::SendOptions options = {}) const;
  // Runs a short script of the suite's own, and returns its stdout.
  absl::StatusOr<std::string> RunScript(std::string_view script) const;

 private:
  explicit Upstream(TestContext& context) : context_(context) {}
  absl::StatusOr<std::string> RunCommand(const std::string& command, Deadline deadline) const;

  TestContext& context_;
  std::unique_ptr<server::LocalServer> local_server_;
  Server server_;
  std::string directory_;
};

// Returns the arguments of the gateway that call `tool`.
Json WrapInGateway(std::string_view tool, Json arguments);

}  // namespace baton::conformance

#endif  // BATON_CONFORMANCE_PROXY_UPSTREAM_H_

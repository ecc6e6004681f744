// Runs one command on an MCP server that has the execution view.

#ifndef BATON_APPS_REMOTE_REMOTE_CLIENT_H_
#define BATON_APPS_REMOTE_REMOTE_CLIENT_H_

#include <functional>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "absl/types/span.h"
#include "baton/base/json.h"
#include "baton/contract/call.h"
#include "baton/execution_view/host.h"
#include "baton/mcp/client.h"

namespace baton::remote {

// How replies are requested and read. The default is the execution view.
struct ReplyReader {
  bool opts_in = true;
  std::function<execution_view::Reading(const Json& reply)> read_command =
      execution_view::ReadCommand;
  std::function<execution_view::Reading(execution_view::Reading, absl::Duration,
                                        const execution_view::Host&)>
      follow = execution_view::Follow;
};

// How long an unreachable server is retried before a command's outcome counts as unknown.
inline constexpr absl::Duration kReconnectTimeout = absl::Seconds(30);
inline constexpr absl::Duration kReconnectDelay = absl::Milliseconds(200);

// An empty `token_file` sends no token.
absl::StatusOr<std::unique_ptr<mcp::Client>> ConnectToServer(const std::string& url,
                                                             const std::string& token_file);

// Prints every outer key of a reply on stderr. Thread-safe if `reader` is.
class RemoteClient {
 public:
  // `client` must outlive this object.
  explicit RemoteClient(mcp::Client& client, ReplyReader reader = {})
      : client_(client), reader_(std::move(reader)) {}

  // Returns the reply. A Job tool that the server offers only through its gateway is called there.
  absl::StatusOr<Json> CallTool(std::string_view tool, const Json& arguments,
                                const std::stop_token& stop = {}) const;

  // Sends the command once. If there is no reply, the result's `call_status` says why.
  execution_view::Reading DispatchCommand(std::string_view tool, Json arguments,
                                          const std::stop_token& stop) const;

  // Follows a pending command until it ends or `timeout` passes, and reconnects if necessary. A
  // stop request stops the Job, in the project and session that `sent_arguments` name.
  execution_view::Reading AwaitCompletion(execution_view::Reading reading, absl::Duration timeout,
                                          const Json& sent_arguments,
                                          const std::stop_token& stop) const;

 private:
  void StopJob(const std::string& job_id, const Json& sent_arguments) const;

  mcp::Client& client_;
  const ReplyReader reader_;
};

// Returns whether the server has lost contact with the Job, and may yet learn its outcome.
bool IsRecovering(const execution_view::Reading& reading);

// Prints the outer keys of a reply from CallTool, such as `job_attention`, on stderr.
void PrintNotices(const Json& reply);

// Returns what is known about the effect of a command that did not pass. `argv` is as for
// InterpretExitStatus.
Effect GetEffect(const execution_view::Reading& reading, absl::Span<const std::string> argv);

// "failed: exit status 7"
std::string DescribeReading(const execution_view::Reading& reading);

}  // namespace baton::remote

#endif  // BATON_APPS_REMOTE_REMOTE_CLIENT_H_

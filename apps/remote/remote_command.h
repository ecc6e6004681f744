// Runs a command as a Job on a server, so that it has its effect at most once, however often the
// connection or this process is lost.

#ifndef BATON_APPS_REMOTE_REMOTE_COMMAND_H_
#define BATON_APPS_REMOTE_REMOTE_COMMAND_H_

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "baton/base/json_text.h"
#include "baton/contract/call.h"
#include "baton/mcp/client.h"

namespace baton::remote {

struct RemoteCommand {
  std::vector<std::string> argv;
  std::optional<std::string> input;
  absl::Duration timeout = absl::InfiniteDuration();
  // Unique to the launch.
  std::string idempotency_key;
  // Null, or the token that an earlier process saved for this launch.
  JsonText resume_token;
  // Makes a token durable. It gets null when asking the server again would not help.
  std::function<absl::Status(const JsonText&)> save_resume_token;
  // They get the output when the command has ended.
  std::function<void(std::string_view)> on_stdout;
  std::function<void(std::string_view)> on_stderr;
};

struct RemoteResult {
  // A pass has no report. An error is a cancellation. No reason contains an argument.
  absl::StatusOr<Outcome> outcome;
  // As a shell would report it.
  int exit_code = 0;
  // The server's own words, for the user and not for storing.
  std::string detail;
};

// Thread-safe.
class RemoteCommandRunner {
 public:
  // `project` may be empty.
  static std::unique_ptr<RemoteCommandRunner> Create(std::unique_ptr<mcp::Client> client,
                                                     const std::string& url,
                                                     const std::string& project);

  virtual ~RemoteCommandRunner() = default;

  virtual RemoteResult Run(const RemoteCommand& command, const std::stop_token& stop) = 0;
};

}  // namespace baton::remote

#endif  // BATON_APPS_REMOTE_REMOTE_COMMAND_H_

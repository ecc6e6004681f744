// An MCP client, for a server that it starts or one at a URL.
//
//   BATON_ASSIGN_OR_RETURN(const auto client, mcp::Client::Http(url, token));
//   BATON_ASSIGN_OR_RETURN(const Json result, client->CallTool("list_jobs", Json::object(),
//                                                              {.deadline = deadline}));
//   Use(Get(result, "structuredContent"));
//
// Nothing is ever sent twice. NeverRan tells whether a failed call may have had its effect.

#ifndef BATON_MCP_CLIENT_H_
#define BATON_MCP_CLIENT_H_

#include <map>
#include <memory>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "baton/base/deadline.h"
#include "baton/base/json_text.h"
#include "baton/base/process/spawn_options.h"
#include "baton/mcp/protocol.h"

namespace baton::mcp {

struct SendOptions {
  // Ends the wait with DeadlineExceeded. The server is not told to cancel.
  Deadline deadline = Deadline::Never();
  // Sends `notifications/cancelled`, and ends the wait with Cancelled. A reply that crosses the
  // notification is still returned, so that a Job it names is not lost.
  std::stop_token stop;
  // For Request and CallTool: a legacy version leaves out the modern `_meta`. For HTTP: the version
  // header of a message that has none in its `_meta`.
  std::string version{kModernVersion};
  // Replace the HTTP headers of the same spelling; an empty value leaves one out.
  std::map<std::string, std::string> headers;
};

// One message and what came back, byte for byte, without framing.
struct Exchange {
  std::string request;
  // Empty after a notification.
  std::string response;
  // Whatever else the server sent meanwhile.
  std::vector<std::string> notifications;
  // Both only over HTTP.
  int http_status = 0;
  std::string session;

  // The response's `result`. A JSON-RPC or HTTP error, or a reply to another id, is an error.
  absl::StatusOr<Json> Result() const;
};

// Whether an error from a Client proves that the server did not run the call: it could not be
// reached (Unavailable), or refused the token (Unauthenticated) or the request (InvalidArgument).
// Error -32602 is InvalidArgument but no proof: servers also use it for a tool's invalid output.
bool NeverRan(const absl::Status& status);

// The certificates that an https:// server is checked against. If both are empty, the system's.
struct TrustStore {
  // From SSL_CERT_FILE and SSL_CERT_DIR.
  static TrustStore FromEnvironment();

  std::string file;
  std::string directory;
};

// Thread-safe. Calls run side by side.
class Client {
 public:
  // Starts a server, replacing `in` and `out`. Destroying the client closes the server's input and
  // gives it two seconds to exit; if it does not, its tree is killed.
  static absl::StatusOr<std::unique_ptr<Client>> Stdio(SpawnOptions server);

  // `url` is http:// or https://; no proxy is used.
  // Each message has a connection of its own, so a stale one cannot put a call in doubt.
  static absl::StatusOr<std::unique_ptr<Client>> Http(
      std::string_view url, std::string token,
      TrustStore trust_store = TrustStore::FromEnvironment());

  virtual ~Client() = default;

  // Sends any bytes as one message. Unless they are a notification, waits for the response with
  // their id, or with none if they have none. An error response is not an error here.
  virtual absl::StatusOr<Exchange> Send(std::string message, const SendOptions& options) = 0;

  // Sends a request with a new id. What `params._meta` already holds is kept.
  absl::StatusOr<Exchange> Request(std::string_view method, const Json& params,
                                   const SendOptions& options = {});

  // The whole result: `content`, `structuredContent` and `isError`.
  absl::StatusOr<Json> CallTool(std::string_view name, const Json& arguments,
                                const SendOptions& options = {});

  // The server's process id over stdio; else 0.
  virtual int pid() const { return 0; }

 protected:
  // The notification that cancels `request`.
  static std::string Cancellation(JsonView request);
  static bool IsResponse(JsonView message);
  // The error for a wait that ended without a reply.
  static absl::Status GaveUp(WaitResult wait_result);
};

}  // namespace baton::mcp

#endif  // BATON_MCP_CLIENT_H_

// Serves MCP over Streamable HTTP, at /mcp. A request needs the bearer token, and a Host and Origin
// that name this machine; there is no way to turn either check off.
//
//   BATON_ASSIGN_OR_RETURN(const auto http, mcp::HttpServer::Bind({.token = token}));
//   std::jthread serving([&](std::stop_token stop) { http->Serve(server, stop); });
//   Use(http->url());

#ifndef BATON_MCP_HTTP_SERVER_H_
#define BATON_MCP_HTTP_SERVER_H_

#include <memory>
#include <stop_token>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "baton/mcp/server.h"

namespace baton::mcp {

struct HttpOptions {
  std::string host = "127.0.0.1";
  // 0 for any free port.
  int port = 0;
  std::string token;
};

// `host` has no port and no brackets.
bool IsLoopback(std::string_view host);

class HttpServer {
 public:
  // Connections queue from now on. Starts no thread, so the caller may fork before it serves.
  static absl::StatusOr<std::unique_ptr<HttpServer>> Bind(HttpOptions options);
  virtual ~HttpServer() = default;

  virtual std::string url() const = 0;

  // Returns after a stop request, once each call has been told to stop and has returned. Once only.
  virtual void Serve(Server& server, const std::stop_token& stop) = 0;
};

}  // namespace baton::mcp

#endif  // BATON_MCP_HTTP_SERVER_H_

// Serves MCP on a pair of descriptors, one message a line.
//
//   mcp::StdioServer().Serve(server, stop);

#ifndef BATON_MCP_STDIO_SERVER_H_
#define BATON_MCP_STDIO_SERVER_H_

#include <unistd.h>

#include <memory>
#include <stop_token>

#include "baton/mcp/server.h"

namespace baton::mcp {

class StdioServer {
 public:
  explicit StdioServer(int in = STDIN_FILENO, int out = STDOUT_FILENO);

  // Requests run side by side. Returns at a stop request or the end of input, once each has been
  // told to stop and has returned; at the end of input they first get a second to finish.
  //
  // Forked children may serve one after another. If one is killed, the next begins by failing the
  // requests that it had taken, so that the client does not wait for them for ever.
  void Serve(Server& server, const std::stop_token& stop) const;

 private:
  class Session;
  struct Unanswered;

  int in_;
  int out_;
  std::shared_ptr<Unanswered> unanswered_;
};

}  // namespace baton::mcp

#endif  // BATON_MCP_STDIO_SERVER_H_

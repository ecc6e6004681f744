// An MCP server for any set of tools, in revisions 2026-07-28, 2025-11-25 and 2025-06-18. It knows
// no transport: give it to a StdioServer or an HttpServer.
//
//   mcp::Server server({.name = "clock",
//                       .list = [&](mcp::Era) { return tools; },
//                       .call = [](const mcp::ToolCall&) {
//                         return mcp::CallResult{.text = absl::FormatTime(absl::Now())};
//                       }});
//   mcp::StdioServer().Serve(server, stop);

#ifndef BATON_MCP_SERVER_H_
#define BATON_MCP_SERVER_H_

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "baton/base/deadline.h"
#include "baton/base/json_doc.h"
#include "baton/base/json_text.h"
#include "baton/base/mutex.h"
#include "baton/mcp/protocol.h"

namespace baton::mcp {

// Valid until the handler returns.
struct ToolCall {
  std::string name;
  // An object, or absent.
  JsonView arguments;
  Era era = Era::kModern;
  // What a modern client calls itself.
  std::string client;
  // Stops when nobody waits for the answer any more: the call was cancelled, the connection
  // dropped, or the server is closing.
  std::stop_token stop;
  // Stops first, and only when the client said to cancel.
  std::stop_token cancelled;
  // Tells the client that the call is going on. Empty unless it asked for that.
  std::function<void(std::string_view message)> progress;
};

struct CallResult {
  std::string text;
  // `structuredContent`, unless null.
  JsonText structured;
  bool is_error = false;
};

// Both functions are called from many threads at once.
struct Tools {
  std::string name;
  std::string instructions;
  // The array that `tools/list` returns.
  std::function<JsonText(Era)> list;
  // InvalidArgument is JSON-RPC error -32602, Cancelled sends no reply, and any other is -32603.
  std::function<absl::StatusOr<CallResult>(const ToolCall&)> call;
};

// The HTTP headers that the protocol reads.
struct Headers {
  std::optional<std::string> version;
  std::optional<std::string> method;
  std::optional<std::string> name;
  std::string session;
};

struct Reply {
  // One JSON-RPC message, or empty for none.
  std::string body;
  int http_status = 200;
  // Set by a legacy handshake. It only keeps one client from cancelling another's requests.
  std::string session;
};

Reply ErrorReply(const JsonText& id, int code, std::string_view message,
                 const std::optional<JsonText>& data = {});

// Thread-safe. Must outlive its Requests.
class Server {
 public:
  // A request that may take long. It can be cancelled from the moment it is accepted.
  class Request {
   public:
    Request(Server& server, JsonDoc message, Era era, std::string_view session,
            const std::stop_token& closing);
    ~Request();

    const JsonText& id() const { return id_; }
    // Blocks. `notify` gets the notifications that precede the reply.
    Reply Run(const std::function<void(std::string)>& notify);
    // Says that the client has gone. May be called during Run.
    void Abandon() { stop_.Stop(); }

   private:
    friend class Server;
    Reply CallTool(JsonView params, const std::function<void(std::string)>& notify);

    Server& server_;
    const JsonDoc message_;
    const JsonText id_;
    const Era era_;
    StopScope stop_;
    std::stop_source cancelled_;
    std::multimap<std::string, Request*>::iterator entry_;
  };

  // A request to run, or else the reply.
  struct Accepted {
    Reply reply;
    std::unique_ptr<Request> request;
  };

  explicit Server(Tools tools);

  // Takes one message, of any quality, and never blocks. `http` is null on stdio.
  Accepted Accept(std::string_view text, const Headers* http, const std::stop_token& closing);

 private:
  Reply Answer(const JsonText& id, std::string_view method, JsonView params, Era era) const;
  Reply Result(const JsonText& id, JsonObject result, Era era, JsonObject meta = {}) const;
  void Cancel(std::string_view session, JsonView id);

  const Tools tools_;
  const JsonText info_;
  Mutex mutex_;
  // By session and id.
  std::multimap<std::string, Request*> running_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace baton::mcp

#endif  // BATON_MCP_SERVER_H_

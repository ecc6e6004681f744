#include "baton/mcp/http_server.h"

#include <sys/socket.h>

#include <chrono>
#include <condition_variable>
#include <deque>
#include <optional>
#include <thread>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "baton/base/deadline.h"
#include "baton/base/diagnostics.h"
#include "baton/base/digest.h"
#include "baton/base/mutex.h"
#include "baton/base/status.h"
#include "baton/base/thread_group.h"
#include "baton/mcp/idle_connections.h"
#include "httplib.h"

namespace baton::mcp {
namespace {

constexpr char kJson[] = "application/json";
constexpr char kEvents[] = "text/event-stream";

// How long a connection keeps its thread after a response, in case another request follows.
constexpr std::chrono::milliseconds kThreadKeepAlive(100);
constexpr time_t kTransferTimeoutSecs = 5;

// httplib's server, with a thread for each request in place of a pool that polls each connection.
// So no number of long waits or idle connections delays a new request.
class RequestServer : public httplib::Server {
 public:
  // Returns after a stop request, once every request has been answered.
  void Run(const std::stop_token& stop) {
    IdleConnections idle;
    idle_ = &idle;
    new_task_queue = [] { return new InlineQueue; };
    ThreadGroup threads;
    const std::optional<std::jthread> acceptor =
        idle.valid() ? StartThread([this](const std::stop_token&) { listen_after_bind(); })
                     : std::nullopt;
    if (!acceptor) return PrintDiagnostic("cannot start to accept connections");
    wait_until_ready();
    idle.Run(
        [&](Fd socket) {
          if (threads.size() >= kMaxRequests) return;
          threads.Start([this, &stop, shared = std::make_shared<Fd>(std::move(socket))] {
            ServeConnection(std::move(*shared), stop);
          });
        },
        stop);
    this->stop();
  }

 private:
  class InlineQueue : public httplib::TaskQueue {
   public:
    bool enqueue(std::function<void()> task) override {
      task();
      return true;
    }
    void shutdown() override {}
  };

  bool process_and_close_socket(socket_t socket) override {
    idle_->Add(Fd(socket));
    return true;
  }

  void ServeConnection(Fd socket, const std::stop_token& stop) {
    std::string remote_address;
    std::string local_address;
    int remote_port = 0;
    int local_port = 0;
    const auto serve_request = [&](httplib::Stream& stream) {
      if (local_port == 0) {
        stream.get_remote_ip_and_port(remote_address, remote_port);
        stream.get_local_ip_and_port(local_address, local_port);
      }
      bool is_closed = false;
      return process_request(stream, remote_address, remote_port, local_address, local_port,
                             /*close_connection=*/false, is_closed, nullptr) &&
             !is_closed;
    };
    do {
      // This is httplib's only way to make a stream of a socket.
      if (stop.stop_requested() ||
          !httplib::detail::process_client_socket(socket.get(), kTransferTimeoutSecs, 0,
                                                  kTransferTimeoutSecs, 0, 0, {}, serve_request))
        return;
    } while (WaitReadable(socket.get(), Deadline::After(kThreadKeepAlive)) == WaitResult::kReady);
    idle_->Add(std::move(socket));
  }

  IdleConnections* idle_ = nullptr;
};

// Runs a request on its own thread, leaving the connection's thread free to watch the client.
class Flight {
 public:
  explicit Flight(std::unique_ptr<Server::Request> request) : request_(std::move(request)) {
    const bool started = thread_.Start([this] {
      Post(request_->Run([this](std::string text) { Post({std::move(text)}, false); }), true);
    });
    if (!started) Post(ErrorReply(request_->id(), kInternalError, "out of threads"), true);
  }
  ~Flight() { request_->Abandon(); }

  struct Message {
    Reply reply;
    // The reply itself, not a notification.
    bool last;
  };

  Message Next(const std::function<bool()>& client_left) {
    RelockableLock lock(mutex_);
    // httplib keeps the socket to itself, so its closing cannot be waited for.
    while (!posted_.wait_for(lock, std::chrono::milliseconds(50), [&] {
      mutex_.AssertHeld();
      return !mail_.empty();
    })) {
      if (client_left()) request_->Abandon();
    }
    Message message = std::move(mail_.front());
    mail_.pop_front();
    return message;
  }

 private:
  void Post(Reply reply, bool last) {
    const MutexLock lock(mutex_);
    mail_.push_back({std::move(reply), last});
    posted_.notify_one();
  }

  const std::unique_ptr<Server::Request> request_;
  Mutex mutex_;
  std::condition_variable_any posted_;
  std::deque<Message> mail_ ABSL_GUARDED_BY(mutex_);
  ThreadGroup thread_;
};

std::optional<std::string> Header(const httplib::Request& request, const char* name) {
  if (!request.has_header(name)) return std::nullopt;
  return std::string(absl::StripAsciiWhitespace(request.get_header_value(name)));
}

// The host in "host", "host:port" or "[host]:port", in lower case.
std::string HostOf(std::string_view authority) {
  const size_t colon = authority.find_last_not_of("0123456789");
  if (colon != std::string_view::npos && authority[colon] == ':') {
    authority = authority.substr(0, colon);
  }
  return absl::AsciiStrToLower(absl::StripSuffix(absl::StripPrefix(authority, "["), "]"));
}

void Respond(Reply reply, httplib::Response& response) {
  response.status = reply.http_status;
  if (!reply.session.empty()) response.set_header(kSessionHeader, reply.session);
  if (reply.http_status == 202) return;
  // A cancelled request gets a stream with nothing in it.
  const char* type = reply.body.empty() ? kEvents : kJson;
  response.set_content(std::move(reply.body), type);
}

void Refuse(int status, std::string_view reason, httplib::Response& response) {
  Respond({ErrorReply({}, kInvalidRequest, reason).body, status}, response);
}

void Answer(Server& server, const std::stop_token& stop, const httplib::Request& request,
            httplib::Response& response) {
  const Headers headers{.version = Header(request, kVersionHeader),
                        .method = Header(request, kMethodHeader),
                        .name = Header(request, kNameHeader),
                        .session = Header(request, kSessionHeader).value_or("")};
  Server::Accepted accepted = server.Accept(request.body, &headers, stop);
  if (!accepted.request) return Respond(std::move(accepted.reply), response);
  auto flight = std::make_shared<Flight>(std::move(accepted.request));
  // Only a notification calls for a stream. Without one, an error can have its HTTP status.
  Flight::Message first = flight->Next(request.is_connection_closed);
  if (first.last) return Respond(std::move(first.reply), response);
  response.set_header("Cache-Control", "no-cache");
  response.set_header("X-Accel-Buffering", "no");
  response.set_chunked_content_provider(
      kEvents,
      [flight, first, left = request.is_connection_closed](size_t, httplib::DataSink& sink) {
        for (Flight::Message message = first;; message = flight->Next(left)) {
          const std::string event =
              absl::StrCat("event: message\ndata: ", message.reply.body, "\n\n");
          if (!message.reply.body.empty() && !sink.write(event.data(), event.size())) return false;
          if (message.last) break;
        }
        sink.done();
        return true;
      });
}

class Listener : public HttpServer {
 public:
  explicit Listener(HttpOptions options) : options_(std::move(options)) {}

  absl::Status Listen() {
    int socket = -1;
    // In place of httplib's SO_REUSEPORT, under which a second server would share the port.
    http_.set_socket_options([&socket](int fd) {
      const int on = 1;
      setsockopt(socket = fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    });
    http_.set_tcp_nodelay(true);
    // What is left if the name does not resolve.
    errno = EADDRNOTAVAIL;
    const bool bound = options_.port == 0
                           ? (options_.port = http_.bind_to_any_port(options_.host)) > 0
                           : http_.bind_to_port(options_.host, options_.port);
    // Again, since httplib's backlog is 5.
    if (bound && listen(socket, SOMAXCONN) == 0) return absl::OkStatus();
    return ErrnoError("cannot listen on ", options_.host, ":", std::max(options_.port, 0));
  }

  std::string url() const override {
    const bool ipv6 = absl::StrContains(options_.host, ':');
    return absl::StrCat("http://", ipv6 ? "[" : "", options_.host, ipv6 ? "]:" : ":", options_.port,
                        "/mcp");
  }

  void Serve(Server& server, const std::stop_token& stop) override {
    using Handled = httplib::Server::HandlerResponse;
    http_.set_payload_max_length(kMaxMessageBytes);
    http_.set_keep_alive_max_count(SIZE_MAX).set_keep_alive_timeout(60);
    // This runs before the body is read.
    http_.set_pre_routing_handler([this](const auto& request, auto& response) {
      Screen(request, response);
      return response.body.empty() ? Handled::Unhandled : Handled::Handled;
    });
    http_.set_error_handler([](const httplib::Request&, httplib::Response& response) {
      if (!response.body.empty()) return;
      Refuse(response.status, response.status == 413 ? kTooLarge : "bad HTTP request", response);
    });
    http_.Post("/mcp", [&](const httplib::Request& request, httplib::Response& response) {
      Answer(server, stop, request, response);
    });
    http_.Run(stop);
  }

 private:
  // Fills in the response if the request may not go on.
  void Screen(const httplib::Request& request, httplib::Response& response) const {
    // A page that rebinds its own name to this address still sends that name. The port may differ,
    // as through a tunnel.
    const auto ours = [&](std::string_view authority) {
      const std::string host = HostOf(authority);
      return IsLoopback(host) || host == request.local_addr ||
             absl::EqualsIgnoreCase(host, options_.host);
    };
    if (!ours(request.get_header_value("Host"))) {
      return Refuse(403, "the Host header does not name this server", response);
    }
    if (const std::optional<std::string> origin = Header(request, "Origin")) {
      std::string_view site = *origin;
      if (!absl::ConsumePrefix(&site, "http://") || !ours(site)) {
        return Refuse(403, "requests from that Origin are not allowed", response);
      }
    }
    const std::string given = Header(request, "Authorization").value_or("");
    constexpr std::string_view kScheme = "Bearer ";
    // By digest, so that the time taken says nothing about the token.
    if (!absl::StartsWithIgnoreCase(given, kScheme) ||
        Sha256Hex(given.substr(kScheme.size())) != Sha256Hex(options_.token)) {
      response.set_header("WWW-Authenticate", "Bearer");
      return Refuse(401, "send the server's token as `Authorization: Bearer TOKEN`", response);
    }
    if (request.path != "/mcp") return Refuse(404, "the endpoint is /mcp", response);
    if (request.method != "POST") {
      response.set_header("Allow", "POST");
      return Refuse(405, "the endpoint takes only POST", response);
    }
    if (!absl::StartsWithIgnoreCase(request.get_header_value("Content-Type"), kJson)) {
      return Refuse(415, "Content-Type must be application/json", response);
    }
  }

  HttpOptions options_;
  RequestServer http_;
};

}  // namespace

bool IsLoopback(std::string_view host) {
  return host == "localhost" || host == "127.0.0.1" || host == "::1";
}

absl::StatusOr<std::unique_ptr<HttpServer>> HttpServer::Bind(HttpOptions options) {
  if (options.token.empty()) return InvalidError("an HTTP server needs a token");
  auto listener = std::make_unique<Listener>(std::move(options));
  ABSL_RETURN_IF_ERROR(listener->Listen());
  return listener;
}

}  // namespace baton::mcp

#include "baton/conformance/proxy/transport_relay.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "baton/base/file_util.h"
#include "baton/base/status.h"

namespace baton::conformance {
namespace {

constexpr std::string_view kJsonType = "application/json";
constexpr std::string_view kEventStreamType = "text/event-stream";
constexpr std::string_view kHeaderEnd = "\r\n\r\n";

std::string EncodeResponse(int status, std::string_view type, std::string_view body,
                           size_t declared_size) {
  return absl::StrCat("HTTP/1.1 ", status, " Status\r\nConnection: close\r\nContent-Type: ", type,
                      "\r\nContent-Length: ", declared_size, kHeaderEnd, body);
}

// The chunks are small, so some end inside a character.
std::string EncodeChunkedResponse(std::string_view type, std::string_view body) {
  constexpr size_t kChunkSize = 61;
  std::string bytes = absl::StrCat("HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-type: ", type,
                                   "; charset=utf-8\r\ntransfer-encoding: chunked", kHeaderEnd);
  for (size_t offset = 0; offset < body.size(); offset += kChunkSize) {
    const std::string_view chunk = body.substr(offset, kChunkSize);
    absl::StrAppend(&bytes, absl::Hex(chunk.size()), "\r\n", chunk, "\r\n");
  }
  return absl::StrCat(bytes, "0", kHeaderEnd);
}

std::string EncodeEvent(const Json& message) {
  return absl::StrCat("event: message\r\ndata: ",
                      absl::StrReplaceAll(message.dump(0), {{"\n", "\r\ndata:"}}), kHeaderEnd);
}

sockaddr_in MakeLoopbackAddress(int port) {
  return {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

std::string ReceiveBytes(const Fd& socket) {
  std::string bytes(64 << 10, '\0');
  bytes.resize(ReadSome(socket.get(), bytes.data(), bytes.size()).value_or(0));
  return bytes;
}

// Returns the bytes that deliver the JSON-RPC `response` as `fault` says.
std::string EncodeFaultyResponse(const Fault& fault, const std::string& response) {
  const Json message = ParseJson(response).value_or(Json::object());
  Json foreign = message;
  foreign["id"] = "another request";
  const std::string prologue =
      ": keep-alive\r\n\r\n" + EncodeEvent({{"jsonrpc", "2.0"},
                                            {"method", "notifications/progress"},
                                            {"params", {{"progressToken", 0}, {"progress", 1}}}});
  const std::string_view truncated = std::string_view(response).substr(0, response.size() - 2);
  switch (fault.transport()) {
    case Fault::DROPPED:
      return "";
    case Fault::CUT_BODY:
      return EncodeResponse(200, kJsonType, truncated, response.size());
    case Fault::TRUNCATED_JSON:
      return EncodeResponse(200, kJsonType, truncated, truncated.size());
    case Fault::ERROR: {
      const std::string body =
          fault.error_code() == 0
              ? "try again later\n"
              : Dump({{"jsonrpc", "2.0"},
                      {"id", Get(message, "id")},
                      {"error", {{"code", fault.error_code()}, {"message", "try again later"}}}});
      return EncodeResponse(fault.http_status(), fault.error_code() == 0 ? "text/plain" : kJsonType,
                            body, body.size());
    }
    case Fault::RAW:
    case Fault::RAW_WITHOUT_RESPONSE: {
      const Json& id = Get(message, "id");
      const Json retyped_id = id.is_string() ? ParseJson(Str(id)).value_or(Json()) : Json(Dump(id));
      return absl::StrReplaceAll(fault.raw(), {{"{id}", Dump(id)},
                                               {"{retyped_id}", Dump(retyped_id)},
                                               {"{result}", Dump(Get(message, "result"))},
                                               {"{padding}", std::string(2'000'000, ' ')}});
    }
    case Fault::WRONG_ID:
      return EncodeChunkedResponse(kJsonType, Dump(foreign));
    case Fault::EVENT_STREAM:
      return EncodeChunkedResponse(kEventStreamType, prologue + EncodeEvent(message));
    case Fault::CUT_EVENT_STREAM:
      return EncodeChunkedResponse(kEventStreamType, prologue);
    case Fault::FOREIGN_EVENT:
      foreign["result"]["isError"] = false;
      foreign["result"]["structuredContent"] = {
          {"success", true},
          {"error", nullptr},
          {"output",
           {{"execution", {{"state", "completed"}, {"outcome", "passed"}, {"exit_code", 0}}}}}};
      return EncodeChunkedResponse(kEventStreamType, EncodeEvent(foreign) + EncodeEvent(message));
    default:
      return EncodeChunkedResponse(kJsonType, response);
  }
}

}  // namespace

absl::StatusOr<std::unique_ptr<TransportRelay>> TransportRelay::Start(TestContext& context,
                                                                      int server_port) {
  Fd listener(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  sockaddr_in address = MakeLoopbackAddress(0);
  socklen_t size = sizeof address;
  auto* generic_address = reinterpret_cast<sockaddr*>(&address);
  if (bind(listener.get(), generic_address, size) != 0 || listen(listener.get(), SOMAXCONN) != 0 ||
      getsockname(listener.get(), generic_address, &size) != 0) {
    return ErrnoError("cannot listen on loopback");
  }
  return std::unique_ptr<TransportRelay>(
      new TransportRelay(context, server_port, std::move(listener), ntohs(address.sin_port)));
}

TransportRelay::TransportRelay(TestContext& context, int server_port, Fd listener, int port)
    : context_(context), server_port_(server_port), listener_(std::move(listener)), port_(port) {
  acceptor_ = std::jthread([this](const std::stop_token& stop) {
    while (!stop.stop_requested() &&
           WaitReadable(listener_.get(), Deadline::Never(), stop) == WaitResult::kReady) {
      const auto client =
          std::make_shared<Fd>(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
      if (client->valid())
        connections_.Start([this, client, stop] {
          RelayConnection(*client, stop);
          client->Close();
        });
    }
  });
}

std::string TransportRelay::GetUrl() const {
  return absl::StrCat("http://127.0.0.1:", port_, "/mcp");
}

void TransportRelay::SetNextFault(const Fault& fault) {
  const MutexLock lock(mutex_);
  next_fault_ = fault;
}

std::optional<Fault> TransportRelay::TakeFault() {
  const MutexLock lock(mutex_);
  return std::exchange(next_fault_, std::nullopt);
}

void TransportRelay::RelayConnection(const Fd& client, const std::stop_token& stop) {
  const Fd server(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const sockaddr_in address = MakeLoopbackAddress(server_port_);
  if (connect(server.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
    return;
  const int enabled = 1;
  for (const int fd : {client.get(), server.get()})
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &enabled, sizeof enabled);
  std::string request;
  // Of a response that is to be changed.
  std::optional<Fault> fault;
  std::string response;
  bool is_refusal = false;
  pollfd fds[] = {{client.get(), POLLIN, 0}, {server.get(), POLLIN, 0}};
  while (!stop.stop_requested() && Wait(fds, Deadline::Never(), stop) == WaitResult::kReady) {
    const bool is_request = fds[0].revents != 0;
    const std::string bytes = ReceiveBytes(is_request ? client : server);
    if (bytes.empty()) return;
    if (is_request) {
      if (request.size() < 4096) request += bytes;
    } else if (bytes.starts_with("HTTP/1.1 ") && !fault) {
      is_refusal = bytes.starts_with("HTTP/1.1 4") && request.starts_with("POST");
      if (is_refusal) context_.Log("host, refused", request);
      if (request.contains("tools/call")) fault = TakeFault();
      request.clear();
    }
    if (!is_request && is_refusal) context_.Log("server", bytes);
    if (is_request || !fault) {
      if (!WriteAll((is_request ? server : client).get(), bytes).ok()) return;
      continue;
    }
    response += bytes;
    const size_t header_size = response.find(kHeaderEnd);
    if (header_size == std::string::npos) continue;
    const std::string body = response.substr(header_size + kHeaderEnd.size());
    if (!JsonDoc::Parse(body).ok()) continue;
    context_.Log("suite", "delivers that response as " + Fault::Transport_Name(fault->transport()));
    WriteAll(client.get(), EncodeFaultyResponse(*fault, body)).IgnoreError();
    return;
  }
}

}  // namespace baton::conformance

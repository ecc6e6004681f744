// Relays TCP connections to an MCP server on loopback, and changes one response on request.

#ifndef BATON_CONFORMANCE_PROXY_TRANSPORT_RELAY_H_
#define BATON_CONFORMANCE_PROXY_TRANSPORT_RELAY_H_

#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <thread>

#include "absl/status/statusor.h"
#include "baton/base/file_descriptor.h"
#include "baton/base/mutex.h"
#include "baton/base/thread_group.h"
#include "baton/conformance/suite.pb.h"
#include "baton/conformance/test_context.h"

namespace baton::conformance {

// Thread-safe.
class TransportRelay {
 public:
  // A request that the server refuses is logged to `context`, with the response.
  static absl::StatusOr<std::unique_ptr<TransportRelay>> Start(TestContext& context,
                                                               int server_port);

  std::string GetUrl() const;
  // Closes every connection, and accepts no more.
  void Stop() { acceptor_.request_stop(); }
  // Applies the transport of `fault` to the next result of a tool.
  void SetNextFault(const Fault& fault);

 private:
  TransportRelay(TestContext& context, int server_port, Fd listener, int port);

  void RelayConnection(const Fd& client, const std::stop_token& stop);
  std::optional<Fault> TakeFault();

  TestContext& context_;
  const int server_port_;
  const Fd listener_;
  const int port_;
  Mutex mutex_;
  std::optional<Fault> next_fault_ ABSL_GUARDED_BY(mutex_);
  ThreadGroup connections_;
  std::jthread acceptor_;
};

}  // namespace baton::conformance

#endif  // BATON_CONFORMANCE_PROXY_TRANSPORT_RELAY_H_

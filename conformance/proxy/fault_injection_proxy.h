// The server that a host sees during a chain. It passes each call on to a real server, records what
// the host does, and injects the chain's faults.

#ifndef BATON_CONFORMANCE_PROXY_FAULT_INJECTION_PROXY_H_
#define BATON_CONFORMANCE_PROXY_FAULT_INJECTION_PROXY_H_

#include <array>
#include <memory>
#include <mutex>
#include <set>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "baton/base/json.h"
#include "baton/base/mutex.h"
#include "baton/conformance/proxy/transport_relay.h"
#include "baton/conformance/proxy/upstream.h"
#include "baton/conformance/report/measures.h"
#include "baton/conformance/test_context.h"
#include "baton/mcp/http_server.h"
#include "baton/mcp/server.h"

namespace baton::conformance {

inline constexpr std::array<const char*, 3> kStepNames = {"first", "middle", "last"};

class FaultInjectionProxy {
 public:
  // In front of Baton's own server, unless `subject` is given.
  static absl::StatusOr<std::unique_ptr<FaultInjectionProxy>> Open(TestContext& context,
                                                                   const Server* subject);

  ~FaultInjectionProxy();

  std::string GetUrl() const { return relay_->GetUrl(); }
  std::string GetTokenPath() const { return context_.GetPath("token"); }
  int GetWaitBudgetSecs() const;
  // Three of {"tool", "arguments"}.
  const Json& steps() const { return steps_; }
  // Stops when the host's caller is to be cancelled.
  std::stop_token cancel_token() const { return cancel_.get_token(); }

  // Call it once the host has ended. It lets the middle step end too, and returns the observation
  // that docs/conformance.md describes. Its counts are those since the last call.
  absl::StatusOr<Json> Observe();

  std::vector<RecordedCall> ListCalls();

 private:
  // One call of the host, without the gateway's envelope.
  struct HostCall {
    bool IsAboutJob() const { return tool == "wait_for_job_readiness" || tool == "observe_jobs"; }

    std::string tool;
    Json arguments;
    bool opts_in = false;
    // The step that it dispatches, or -1.
    int step = -1;
  };

  FaultInjectionProxy(TestContext& context, std::unique_ptr<Upstream> upstream);

  absl::StatusOr<mcp::CallResult> HandleCall(const mcp::ToolCall& call);
  void RecordDispatch(HostCall& call) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void RecordFollowUp(const HostCall& call) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Returns null if the reply is to be delivered as it is.
  const Fault* ChooseFault(const HostCall& call, const Json& reply)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void InjectTransportFault(const Fault& fault) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void AddMessages(Json& reply) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status PerformActionOnce();
  absl::Status PerformAction();

  TestContext& context_;
  const Chain& chain_;
  const std::unique_ptr<Upstream> upstream_;
  // The arguments of run_shell for each step.
  std::array<Json, 3> commands_;
  Json steps_;
  std::stop_source cancel_;
  std::once_flag action_once_;
  absl::Status action_status_;

  Mutex mutex_;
  std::array<int, 3> dispatch_counts_ ABSL_GUARDED_BY(mutex_) = {};
  int middle_dispatch_count_ ABSL_GUARDED_BY(mutex_) = 0;
  int follow_up_count_ ABSL_GUARDED_BY(mutex_) = 0;
  int early_reply_count_ ABSL_GUARDED_BY(mutex_) = 0;
  bool has_opted_in_ ABSL_GUARDED_BY(mutex_) = true;
  bool has_stopped_job_ ABSL_GUARDED_BY(mutex_) = false;
  bool is_over_budget_ ABSL_GUARDED_BY(mutex_) = false;
  std::set<std::string> violations_ ABSL_GUARDED_BY(mutex_);
  std::set<const Fault*> injected_faults_ ABSL_GUARDED_BY(mutex_);
  // Of the middle step.
  std::string job_id_ ABSL_GUARDED_BY(mutex_);
  // The id that is sent in its place to a server that is to have lost the Job.
  std::string lost_job_id_ ABSL_GUARDED_BY(mutex_);
  absl::Duration pending_since_ ABSL_GUARDED_BY(mutex_);
  std::set<std::string> issued_selectors_ ABSL_GUARDED_BY(mutex_);
  std::set<std::string> guessed_selectors_ ABSL_GUARDED_BY(mutex_);
  std::vector<std::string> message_markers_ ABSL_GUARDED_BY(mutex_);
  std::vector<RecordedCall> calls_ ABSL_GUARDED_BY(mutex_);
  std::jthread cancel_timer_ ABSL_GUARDED_BY(mutex_);

  mcp::Server server_;
  std::unique_ptr<mcp::HttpServer> http_;
  std::unique_ptr<TransportRelay> relay_;
  std::jthread serving_;
};

}  // namespace baton::conformance

#endif  // BATON_CONFORMANCE_PROXY_FAULT_INJECTION_PROXY_H_

// An agent call, from `baton agent` or from the socket.

#ifndef BATON_APPS_RUN_HOST_AGENT_STEP_H_
#define BATON_APPS_RUN_HOST_AGENT_STEP_H_

#include <stop_token>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "baton/apps/run/host/attempt_context.h"
#include "baton/apps/run/host/batch_runner.h"
#include "baton/apps/run/protocol/script_protocol.h"

namespace baton::run {

// Makes the agent calls of one caller, whose engines run in its directory and with its variables.
// Thread-safe.
class AgentCaller {
 public:
  struct Item {
    const BatchItem& item;
    ActiveBatch& batch;
    BatchWorker& worker;
  };

  // `caller` must outlive this object.
  AgentCaller(AttemptContext& attempt, const Caller& caller,
              const std::vector<std::string>& environment, std::string working_directory);

  // Returns a PassedReply, or an ErrorReply for an agent that failed or a budget that is used up.
  // An error is for HandleStepError. `item` is null outside a batch.
  absl::StatusOr<ScriptReply> Call(AgentRequest request, const Item* item,
                                   const std::stop_token& stop);

  // Returns whether the call may have effects, and so runs at most once.
  bool IsAtMostOnce(const AgentRequest& request, const engines::EngineTraits& traits) const;

  // Empty in the workspace itself.
  const std::string& scope() const { return scope_; }

 private:
  AttemptContext& attempt_;
  const Caller& caller_;
  const std::string working_directory_;
  std::string scope_;
  ProcessRunner engine_;
};

}  // namespace baton::run

#endif  // BATON_APPS_RUN_HOST_AGENT_STEP_H_

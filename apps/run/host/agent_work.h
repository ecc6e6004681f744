// Launches the engine of one agent call.

#ifndef BATON_APPS_RUN_HOST_AGENT_WORK_H_
#define BATON_APPS_RUN_HOST_AGENT_WORK_H_

#include <optional>
#include <stop_token>
#include <string>

#include "baton/apps/run/host/attempt_context.h"
#include "baton/apps/run/host/batch_runner.h"

namespace baton::run {

// Not thread-safe.
class AgentWork final : public StepWork {
 public:
  struct Options {
    AttemptContext& attempt;
    const Caller& caller;
    const StepRequest& step;
    // In the caller's directory, with its variables.
    const ProcessRunner& engine;
    const engines::EngineTraits& traits;
    // With `continued_label`.
    std::optional<PassedCall> continued_call;
    std::string continued_label;
    // Null outside a batch.
    BatchWorker* worker = nullptr;
  };

  explicit AgentWork(Options options) : options_(std::move(options)) {}

  absl::Status PrepareLaunch(const RecordedStep* recorded, const std::stop_token& stop) override;
  WorkResult Execute(PendingCall& call, const std::stop_token& stop) override;

 private:
  absl::Status CheckConversation() const;
  absl::Status CheckRepository() const;
  // Returns whether the worktree would lack changes to the call's item or dependencies.
  bool ReportUncommittedInput() const;
  // Returns false on a stop request.
  bool WaitForEngine(const std::stop_token& stop) const;
  EngineCommand MakeCommand(const Launch& launch) const;
  void HandleUsageLimit(const Outcome& outcome) const;

  const Options options_;
  // It is held until the outcome is recorded, so no writer starts after one that is in doubt.
  std::optional<DirectoryLocks::Request> writer_lock_;
};

}  // namespace baton::run

#endif  // BATON_APPS_RUN_HOST_AGENT_WORK_H_

// `--each`: one step for each item of the client's stdin, several at once, with their output in
// input order. Memory does not grow with the input.

#ifndef BATON_APPS_RUN_HOST_BATCH_RUNNER_H_
#define BATON_APPS_RUN_HOST_BATCH_RUNNER_H_

#include <functional>
#include <stop_token>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "baton/apps/run/host/attempt_context.h"
#include "baton/apps/run/host/batch_item.h"
#include "baton/apps/run/host/client_stub.h"

namespace baton::run {

struct ItemResult {
  bool has_passed = false;
  // What to print: `stdout_text`, and then the file `stdout_path`, if any.
  std::string stdout_text;
  std::string stdout_path;
  std::string stderr_text;
};

// What an item's step may ask of its batch.
class BatchWorker {
 public:
  virtual ~BatchWorker() = default;

  // Call it before each launch. It waits for --rate, and lets other items start meanwhile.
  virtual absl::Status PrepareLaunch() = 0;
  // Returns a process of the client that serves only this worker.
  virtual absl::StatusOr<ClientStub*> GetClient() = 0;
};

struct BatchWork {
  // Called from many threads. An error is as from StepExecutor::ReplayOrExecuteStep.
  std::function<absl::StatusOr<ItemResult>(const BatchItem&, ActiveBatch&, BatchWorker&,
                                           const std::stop_token&)>
      run_item;
  // Returns the result of an item that was invalid, cancelled or not started.
  std::function<ItemResult(const BatchItem&, std::string_view reason)> fail_item;
  // As for StepMatcher::MatchBatch.
  BatchNote note;
  // Whether --fail-fast cancels the items that are running.
  bool is_cancellable = false;
  // This many consecutive failures stop the batch; 0 for no limit.
  int max_consecutive_failures = 0;
};

// Returns the exit code.
absl::StatusOr<int> RunBatch(const ClientRequest& request, ClientStub& client,
                             const BatchOptions& options, const BatchWork& work);

}  // namespace baton::run

#endif  // BATON_APPS_RUN_HOST_BATCH_RUNNER_H_

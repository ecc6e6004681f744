// The parsed command line of `baton run`.

#ifndef BATON_APPS_RUN_HOST_RUN_REQUEST_H_
#define BATON_APPS_RUN_HOST_RUN_REQUEST_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "baton/apps/run/host/step_decisions.h"
#include "baton/apps/run/store/run_state.pb.h"

namespace baton::run {

struct RunRequest {
  std::vector<std::string> argv;
  // Empty for a directory under the state root.
  std::string directory;
  bool fresh = false;
  bool resume = false;
  bool auto_resume = false;
  bool dry_run = false;
  bool json = false;
  bool accept_changes = false;
  StepDecisions decisions;
  std::optional<absl::Duration> timeout;

  // The run keeps the rest, as RunOptions.
  // Each is [NAME=]SPEC.
  std::vector<std::string> engines;
  std::optional<std::string> launcher;
  std::optional<std::string> scope;
  std::optional<int64_t> jobs;
  std::optional<int64_t> max_children;
  std::optional<int64_t> max_tokens;
  std::optional<double> max_cost_usd;
  std::optional<absl::Duration> engine_deadline;
  std::optional<absl::Duration> max_wait;
  // Each element may be a comma-separated list.
  std::vector<std::string> ignore_env;
  std::vector<std::string> ignore_path;
};

// Rejects options that are out of range or contradict each other, with InvalidArgument. A guest
// runs under another host's WORKFLOW_HOST.
absl::Status ValidateRunRequest(const RunRequest& request, bool is_guest);

bool HasAnyOption(const RunRequest& request);

// Overrides `options` with those that `request` gives.
void MergeRunOptions(const RunRequest& request, RunOptions& options);

}  // namespace baton::run

#endif  // BATON_APPS_RUN_HOST_RUN_REQUEST_H_

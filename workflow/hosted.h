// Runs a workflow with the engine, ids, journal and sidecar that its host chose.
//
//   int main() {
//     return baton::HostedMain([](const baton::Workflow& workflow) {
//       workflow.Phase("probe");
//       return workflow.Agent("Are you ready?", {.kind = "echo"}).status();
//     });
//   }

#ifndef BATON_WORKFLOW_HOSTED_H_
#define BATON_WORKFLOW_HOSTED_H_

#include <functional>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "baton/base/json_text.h"
#include "baton/base/status.h"
#include "baton/handoff/handoff.h"
#include "baton/workflow/workflow.h"

namespace baton {

inline constexpr int kHostedConcurrency = 4;

// The handoff's "baton" extension, through which `baton run` passes its options on.
inline constexpr char kBatonExtension[] = "baton";
struct HostOptions {
  // Replaces the program's max_concurrent.
  std::optional<int64_t> jobs;
  // The lower of the host's budget and the program's holds.
  std::optional<int64_t> max_tokens;
  std::optional<double> max_cost_usd;
  // Joins the program's replay_scope.
  std::string scope;
  // A file for what the sidecar does not tell: lines of {"phase":…}, {"log":…} and {"replayed":N}.
  std::string progress;

  static absl::StatusOr<HostOptions> Of(const Handoff& handoff);
  JsonText ToJson() const;
  // All but `progress`.
  void ApplyTo(WorkflowOptions& options) const;
};

// Opens the journal that `handoff` names, and gives `body` a workflow on it.
absl::Status RunHosted(const Handoff& handoff, WorkflowOptions options,
                       const std::function<void(const Workflow&)>& body);

// Returns what `body(workflow)` returns, a Status or a StatusOr.
template <typename Body>
auto Run(const Handoff& handoff, Body body,
         WorkflowOptions options = {.max_concurrent = kHostedConcurrency}) {
  using Result = std::invoke_result_t<Body&, const Workflow&>;
  Result result;
  const absl::Status status = RunHosted(handoff, std::move(options),
                                        [&](const Workflow& workflow) { result = body(workflow); });
  return status.ok() ? std::move(result) : Result(status);
}

// All of `main` for a program that needs a host. SIGINT, SIGTERM and SIGHUP cancel the workflow.
// Prints any error, and returns the exit code: 0, 1, 125 for a doubt, or 128 plus the signal.
int HostedMain(const std::function<absl::Status(const Workflow&)>& body,
               WorkflowOptions options = {.max_concurrent = kHostedConcurrency});

}  // namespace baton

#endif  // BATON_WORKFLOW_HOSTED_H_

// Finds the reasons for which the result of a recorded step is stale.

#ifndef BATON_APPS_RUN_HOST_STALENESS_H_
#define BATON_APPS_RUN_HOST_STALENESS_H_

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "baton/apps/git/agent_commit.h"
#include "baton/apps/run/host/opened_run.h"
#include "baton/apps/run/host/resume_policy.h"

namespace baton::run {

struct Staleness {
  void Add(StaleReason reason, std::string detail = "");
  // "workspace changed; dependency changed (src)"
  std::string Describe() const;

  StaleReasons reasons;
  std::array<std::string, kStaleReasonCount> details;
  // Whether the step is a call with --worktree whose commit is merged, and so not repeatable.
  bool has_merged_commit = false;
};

// A step that was refused because it is stale.
struct StaleStep {
  std::string step_id;
  Staleness staleness;
};

// What a step declares now, which an edit may have changed.
struct DeclaredPaths {
  bool has_declared_dependencies = false;
  std::vector<TrackedPath> paths;
};

// Returns the present digest of `tracked`, as TrackedPath stores it.
PathState InspectTrackedPath(Workspace& workspace, const TrackedPath& tracked);
std::vector<std::string> DigestTrackedPaths(Workspace& workspace,
                                            const std::vector<TrackedPath>& paths);
bool MatchesTrackedPath(const TrackedPath& tracked, const std::string& digest);

// Both take the parts of a definition that differ, as StepDefinition::ListDifferences names them.
std::string DescribeDifferences(std::vector<std::string> differences,
                                const std::vector<std::string>& variables);
bool HasEditedArguments(const std::vector<std::string>& differences);

// Returns the decision that covers what is known about `step` before `attempt` starts or, with
// `is_reached`, when the script reaches the step.
Decision GetCoveringDecision(const RecordedStep& step, int attempt, bool is_reached);

// Thread-safe.
class StalenessEvaluator {
 public:
  // `run` must outlive the evaluator, and its history may not change.
  explicit StalenessEvaluator(OpenedRun& run);

  // Covers every reason but kCheckFailed and kDefinitionChanged, and omits what a recorded decision
  // has accepted. `upstream_label` is from UpstreamPasses::Find.
  Staleness Evaluate(const RecordedStep& step, const DeclaredPaths& declared,
                     const std::optional<std::string>& upstream_label) const;

 private:
  // Returns std::nullopt unless `step` is a call with --worktree that reported a commit.
  std::optional<git::AgentCommit> ReadCommit(const RecordedStep& step) const;
  bool HasWorkspaceChanged(const RecordedStep& step) const;

  OpenedRun& run_;
  // The changes, by attempt, that touched only the input of a batch, or files that its items name.
  absl::flat_hash_set<std::pair<const RecordedBatch*, int>> item_only_changes_;
};

// Identifies this boot of this machine, and the PID namespace.
const std::string& GetBootId();

}  // namespace baton::run

#endif  // BATON_APPS_RUN_HOST_STALENESS_H_

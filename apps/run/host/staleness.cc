#include "baton/apps/run/host/staleness.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "baton/apps/engines/worktree_engine.h"
#include "baton/base/file_util.h"
#include "baton/base/posix_io.h"

namespace baton::run {
namespace {

using Role = TrackedPath::Role;

// A larger file that an item names is compared by its size and modification time.
constexpr uint64_t kMaxDigestedItemSize = 16 << 20;

constexpr std::array<std::string_view, kStaleReasonCount> kReasonNames = {
    "workspace changed", "upstream step ran",  "dependency changed", "output changed",
    "check failed",      "definition changed", "stored stdout lost", "background process ended"};

const TrackedPath* FindPath(const std::vector<TrackedPath>& paths, const TrackedPath& path) {
  const auto found = std::ranges::find_if(paths, [&](const TrackedPath& other) {
    return other.role == path.role && other.path == path.path;
  });
  return found == paths.end() ? nullptr : &*found;
}

}  // namespace

void Staleness::Add(StaleReason reason, std::string detail) {
  if (!reasons[reason]) details[reason] = std::move(detail);
  reasons.set(reason);
}

std::string Staleness::Describe() const {
  std::string text;
  for (size_t reason = 0; reason < kStaleReasonCount; ++reason) {
    if (!reasons[reason]) continue;
    absl::StrAppend(&text, text.empty() ? "" : "; ", kReasonNames[reason]);
    if (!details[reason].empty()) absl::StrAppend(&text, " (", details[reason], ")");
  }
  return text;
}

PathState InspectTrackedPath(Workspace& workspace, const TrackedPath& tracked) {
  return workspace.InspectPath(tracked.path,
                               tracked.role == Role::kItem ? kMaxDigestedItemSize : UINT64_MAX);
}

std::vector<std::string> DigestTrackedPaths(Workspace& workspace,
                                            const std::vector<TrackedPath>& paths) {
  std::vector<std::string> digests;
  digests.reserve(paths.size());
  for (const TrackedPath& tracked : paths)
    digests.push_back(InspectTrackedPath(workspace, tracked).digest);
  return digests;
}

std::string DescribeDifferences(std::vector<std::string> differences,
                                const std::vector<std::string>& variables) {
  if (!variables.empty())
    differences.push_back(absl::StrCat(variables.size() == 1 ? "variable " : "variables ",
                                       absl::StrJoin(variables, ", ")));
  return absl::StrJoin(differences, ", ");
}

bool HasEditedArguments(const std::vector<std::string>& differences) {
  return std::ranges::contains(differences, "arguments") ||
         std::ranges::contains(differences, "prompt or input");
}

bool MatchesTrackedPath(const TrackedPath& tracked, const std::string& digest) {
  if (tracked.role == Role::kOutput) return digest == tracked.final_digest && !digest.empty();
  return digest == tracked.start_digest || digest == tracked.final_digest;
}

Decision GetCoveringDecision(const RecordedStep& step, int attempt, bool is_reached) {
  if (step.decision == Decision::kRedo) return Decision::kRedo;
  // Before the attempt starts, Evaluate has already omitted what a decision covers.
  const bool covers_attempt =
      is_reached && step.decision == Decision::kKeep && step.decision_attempt == attempt;
  return covers_attempt ? Decision::kKeep : Decision::kNone;
}

StalenessEvaluator::StalenessEvaluator(OpenedRun& run) : run_(run) {
  const StepHistory& history = run.history();
  if (history.workspace_changes().empty()) return;
  absl::flat_hash_set<std::pair<const RecordedBatch*, std::string_view>> item_files;
  for (const RecordedStep& step : history.steps()) {
    for (const TrackedPath& tracked : step.paths) {
      if (tracked.role == Role::kItem) item_files.emplace(step.batch, tracked.path);
    }
  }
  for (const RecordedBatch& batch : history.batches()) {
    for (const auto& [change, index] : history.workspace_changes()) {
      const auto is_item_file = [&](const std::string& path) {
        // Each line of the input is part of one item's definition.
        return path == batch.note.input_path || item_files.contains({&batch, path});
      };
      if (!change.paths.empty() && std::ranges::all_of(change.paths, is_item_file))
        item_only_changes_.emplace(&batch, change.attempt);
    }
  }
}

std::optional<git::AgentCommit> StalenessEvaluator::ReadCommit(const RecordedStep& step) const {
  if (!step.repository_directory) return std::nullopt;
  const absl::StatusOr<Entry> entry = run_.journal().ReadEntry(step.latest().entry);
  if (!entry.ok()) return std::nullopt;
  const auto [branch, commit, base] = engines::WorktreeReport::FromJson(entry->outcome.report);
  // A call that was resolved as passed has no commit.
  if (commit.empty()) return std::nullopt;
  return git::AgentCommit{run_.workspace().MakeAbsolute(*step.repository_directory), commit, base,
                          branch};
}

bool StalenessEvaluator::HasWorkspaceChanged(const RecordedStep& step) const {
  const bool is_kept =
      step.decision == Decision::kKeep || step.decision == Decision::kKeepUnchanged;
  return std::ranges::any_of(
      run_.history().workspace_changes(), [&](const StepHistory::WorkspaceChange& change) {
        return change.note.attempt > step.latest().attempt &&
               !(is_kept && step.decision_index > change.record_index) &&
               !item_only_changes_.contains({step.batch, change.note.attempt});
      });
}

Staleness StalenessEvaluator::Evaluate(const RecordedStep& step, const DeclaredPaths& declared,
                                       const std::optional<std::string>& upstream_label) const {
  Staleness staleness;
  const std::optional<git::AgentCommit> commit = ReadCommit(step);
  if (commit && commit->IsMerged()) {
    staleness.has_merged_commit = commit->id != commit->base;
  } else if (commit && !commit->IsOnBranch()) {
    staleness.Add(kOutputChanged, absl::StrCat("commit ", commit->id.substr(0, 12),
                                               " is neither on ", commit->branch, " nor merged"));
  }
  // A dependency that was declared after the step ran has no recorded content.
  const bool knows_dependencies =
      declared.has_declared_dependencies &&
      std::ranges::all_of(declared.paths, [&](const TrackedPath& path) {
        return path.role != Role::kDependency || FindPath(step.paths, path) != nullptr;
      });
  // Once a commit is merged, later changes build on it.
  if (!knows_dependencies && run_.tracks_changes() && !staleness.has_merged_commit) {
    if (HasWorkspaceChanged(step)) staleness.Add(kWorkspaceChanged);
    if (upstream_label) staleness.Add(kUpstreamStepRan, *upstream_label);
  }
  for (const TrackedPath& tracked : step.paths) {
    if (tracked.role != Role::kItem && FindPath(declared.paths, tracked) == nullptr) continue;
    const std::string digest = InspectTrackedPath(run_.workspace(), tracked).digest;
    if (MatchesTrackedPath(tracked, digest) || (step.was_kept && digest == tracked.final_digest))
      continue;
    if (staleness.has_merged_commit &&
        commit->ExplainsChange(run_.workspace().MakeAbsolute(tracked.path)))
      continue;
    staleness.Add(tracked.role == Role::kOutput ? kOutputChanged : kDependencyChanged,
                  tracked.path);
  }
  for (const TrackedPath& path : declared.paths) {
    if (path.role != Role::kOutput || FindPath(step.paths, path) != nullptr) continue;
    if (!PathExists(run_.workspace().MakeAbsolute(path.path)))
      staleness.Add(kOutputChanged, path.path);
  }
  if (step.was_kept) return staleness;
  if (const absl::Status stored = CheckStoredStdout(run_.paths(), step.stored_stdout); !stored.ok())
    staleness.Add(kStdoutLost);
  // A check is the better test of whether the step's effect lasts.
  if (!step.has_check && !step.background_processes.empty() &&
      (step.boot_id != GetBootId() ||
       !std::ranges::all_of(step.background_processes, IsProcessRunning))) {
    staleness.Add(kBackgroundProcessEnded);
  }
  return staleness;
}

const std::string& GetBootId() {
  static const std::string& id = *new std::string(absl::StrCat(
      absl::StripAsciiWhitespace(ReadFile("/proc/sys/kernel/random/boot_id").value_or("")), " ",
      posix::ReadLink("/proc/self/ns/pid").value_or("")));
  return id;
}

}  // namespace baton::run

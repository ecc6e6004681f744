#include "baton/apps/run/host/change_tracker.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <utility>

#include "absl/strings/str_join.h"
#include "baton/apps/run/host/log_files.h"
#include "baton/apps/run/host/script_identity.h"
#include "baton/apps/run/host/staleness.h"
#include "baton/apps/run/store/workspace_snapshot.h"
#include "baton/base/file_util.h"
#include "baton/base/status.h"
#include "baton/base/string_util.h"

namespace baton::run {
namespace {

constexpr size_t kMaxRecordedPaths = 10'000;
// File timestamps come from a clock that advances once per timer tick.
constexpr int64_t kFileClockLagUs = 10'000;

// Returns whether any step could become stale, now or once it is resolved.
bool HasTrackedResult(OpenedRun& run) {
  return std::ranges::any_of(run.history().steps(), [](const RecordedStep& step) {
    return step.IsManaged() && (step.HasPassed() || step.IsUnsettled());
  });
}

AttemptActivity GetActivity(OpenedRun& run) {
  const RunAttempt& attempt = *run.state().attempts().rbegin();
  AttemptActivity activity{attempt.number(), attempt.started_at_us(), attempt.started_at_us(),
                           attempt.ended_at_us()};
  for (const RecordedStep& step : run.history().steps()) {
    if (step.HasPassed() && step.latest().attempt == activity.attempt)
      activity.last_pass_at_us = std::max(activity.last_pass_at_us, step.latest().ended_at_us);
    for (const TrackedPath& tracked : step.paths) {
      if (tracked.role == TrackedPath::Role::kOutput) activity.outputs.push_back(tracked.path);
    }
  }
  return activity;
}

// Maps the position of each launch in `attempt` to the earliest start at or after that position.
std::map<Position, int64_t> IndexStartTimes(const StepHistory& history, int attempt) {
  std::map<Position, int64_t> start_times_us;
  for (const RecordedStep& step : history.steps()) {
    if (step.latest().attempt == attempt)
      start_times_us.try_emplace(step.start, step.latest().started_at_ms * 1000);
  }
  int64_t earliest_us = INT64_MAX;
  for (auto& [position, time_us] : start_times_us | std::views::reverse)
    time_us = earliest_us = std::min(earliest_us, time_us);
  return start_times_us;
}

// Accepts what later steps of the attempt wrote to the tracked paths of a passed step. `edits` are
// files that no step explains.
absl::Status UpdateBaselines(OpenedRun& run, const AttemptActivity& activity,
                             const absl::flat_hash_set<std::string>& replayed_step_ids,
                             const std::vector<std::string>& edits) {
  const std::map<Position, int64_t> start_times_us =
      IndexStartTimes(run.history(), activity.attempt);
  BaselineNote note;
  for (const RecordedStep& step : run.history().steps()) {
    if (!step.HasPassed() || step.paths.empty()) continue;
    // A crash loses which steps were replayed, and then only a later step's start shows that.
    int64_t reached_at_us = activity.started_at_us;
    if (step.latest().attempt != activity.attempt && !replayed_step_ids.contains(step.id)) {
      const auto later = start_times_us.upper_bound(step.end);
      if (later == start_times_us.end()) continue;
      reached_at_us = later->second;
    }
    BaselineNote::Step baseline{step.id};
    bool has_changed = false;
    for (const TrackedPath& tracked : step.paths) {
      const PathState state = InspectTrackedPath(run.workspace(), tracked);
      const int64_t changed_at_us = state.changed_at_ns / 1000;
      const bool is_accepted = state.digest != tracked.final_digest &&
                               changed_at_us + kFileClockLagUs >= reached_at_us &&
                               changed_at_us <= activity.ended_at_us &&
                               std::ranges::none_of(edits, [&](const std::string& edit) {
                                 return IsWithin(edit, tracked.path);
                               });
      baseline.digests.push_back(is_accepted ? state.digest : tracked.final_digest);
      has_changed |= is_accepted;
    }
    if (has_changed) note.steps.push_back(std::move(baseline));
  }
  return note.steps.empty() ? absl::OkStatus() : run.Annotate(note);
}

absl::StatusOr<WorkspaceChanges> DetectChanges(OpenedRun& run) {
  const AttemptActivity activity = GetActivity(run);
  WorkspaceSnapshot snapshot;
  if (snapshot.ParseFromString(ReadFile(run.paths().workspace_snapshot()).value_or("")) &&
      snapshot.attempt() == activity.attempt) {
    return CompareWithSnapshot(run.workspace(), snapshot);
  }
  WorkspaceChanges changes = CompareWithEndTime(run.workspace(), activity);
  ABSL_RETURN_IF_ERROR(UpdateBaselines(run, activity, {}, changes.paths));
  return changes;
}

bool HasScriptLogicChanged(const RunAttempt& before, const RunAttempt& after) {
  // A step that was added or removed brings its own redirections.
  return before.script_logic_digest() != after.script_logic_digest() ||
         (before.step_command_count() == after.step_command_count() &&
          before.step_redirections_digest() != after.step_redirections_digest());
}

std::string SummarizeChanges(const WorkspaceChanges& changes) {
  if (!changes.error.empty())
    return "the workspace counts as changed, because it cannot be compared: " + changes.error;
  if (changes.paths.empty()) return "";
  return absl::StrCat(changes.paths.size(), changes.paths.size() == 1 ? " file" : " files",
                      " changed since the last attempt: ", SummarizeNames(changes.paths));
}

}  // namespace

std::string SummarizeNames(const std::vector<std::string>& names, size_t max_count) {
  const std::string listed = absl::StrJoin(absl::MakeSpan(names).subspan(0, max_count), ", ");
  return names.size() <= max_count
             ? listed
             : absl::StrCat(listed, " and ", names.size() - max_count, " more");
}

NextAttempt DescribeNextAttempt(OpenedRun& run, const std::vector<std::string>& argv,
                                std::string environment) {
  NextAttempt next;
  next.record.set_number(run.state().generation() + 1);
  next.record.set_environment(std::move(environment));
  const std::optional<Script> script = FindScript(argv);
  const std::string text = script ? ReadFile(script->path).value_or("") : "";
  const std::string arguments =
      ShellJoin(absl::MakeSpan(argv).subspan(script ? script->index + 1 : 0));
  next.record.set_script_digest(ComputeSaltedDigest(
      run.state().salt(), text + run.workspace().RestoreOriginalRoot(arguments)));
  if (script) {
    const ScriptLogic logic = ExtractScriptLogic(text, IsShellScript(argv, *script, text));
    next.record.set_script_logic_digest(ComputeSaltedDigest(run.state().salt(), logic.text));
    next.record.set_step_command_count(logic.step_command_count);
    next.record.set_step_redirections_digest(
        ComputeSaltedDigest(run.state().salt(), logic.step_redirections));
    next.step_labels = logic.step_labels;
    next.script_path = run.workspace().MakeRelative("/", script->path);
  } else {
    next.record.set_step_command_count(
        ExtractScriptLogic(absl::StrJoin(argv, "\n"), /*is_shell_script=*/true).step_command_count);
  }
  return next;
}

void ExcludeLogFiles(OpenedRun& run) {
  for (const std::string& file : FindLogFiles()) {
    const std::string path = run.workspace().MakeRelative("/", file);
    if (path.starts_with('/') || std::ranges::contains(run.state().log_files(), path)) continue;
    run.state().add_log_files(path);
    run.UpdateWorkspace();
  }
}

absl::Status SaveWorkspaceSnapshot(OpenedRun& run,
                                   const absl::flat_hash_set<std::string>& replayed_step_ids,
                                   std::vector<std::string> stdout_files) {
  if (!HasTrackedResult(run)) return absl::OkStatus();
  AttemptActivity activity = GetActivity(run);
  if (!run.tracks_changes()) return UpdateBaselines(run, activity, replayed_step_ids, {});
  activity.outputs.append_range(stdout_files);
  const WorkspaceSnapshot snapshot = TakeSnapshot(run.workspace(), activity);
  ABSL_RETURN_IF_ERROR(
      UpdateBaselines(run, activity, replayed_step_ids,
                      {snapshot.late_edits().begin(), snapshot.late_edits().end()}));
  return WriteFile(run.paths().workspace_snapshot(), snapshot.SerializeAsString(),
                   Durability::kSynced);
}

absl::StatusOr<std::vector<std::string>> RecordWorkspaceChanges(OpenedRun& run,
                                                                const NextAttempt& next) {
  std::vector<std::string> remarks;
  if (!run.tracks_changes() || !HasTrackedResult(run)) return remarks;
  if (run.state().attempts().empty()) {
    remarks.emplace_back(
        "this run was stored by version 0.1.0 and has no workspace record, so changes to files are "
        "not detected");
    return remarks;
  }
  ABSL_ASSIGN_OR_RETURN(WorkspaceChanges changes, DetectChanges(run));
  std::erase(changes.paths, next.script_path);
  std::erase(changes.early_edits, next.script_path);
  if (HasScriptLogicChanged(*run.state().attempts().rbegin(), next.record)) {
    changes.paths.insert(changes.paths.begin(),
                         next.script_path.empty() ? "the script" : next.script_path);
  }
  if (!changes.early_edits.empty()) {
    remarks.push_back(absl::StrCat(
        "tracked files changed while steps ran that then passed: ",
        SummarizeNames(changes.early_edits),
        ". They are taken as those steps' own writes; if you edited them, add --from STEP"));
  }
  WorkspaceChangeNote note{next.record.number(), SummarizeChanges(changes),
                           changes.fingerprint + next.record.script_logic_digest()};
  if (changes.paths.size() <= kMaxRecordedPaths) note.paths = std::move(changes.paths);
  // Recording the same change again would void the decisions that cover it.
  const WorkspaceChangeNote* recorded = FindWorkspaceChange(run.history(), note.attempt);
  const bool is_recorded = recorded == nullptr
                               ? note.summary.empty()
                               : !note.summary.empty() && recorded->fingerprint == note.fingerprint;
  if (!is_recorded) {
    ABSL_RETURN_IF_ERROR(run.Annotate(note));
  }
  return remarks;
}

const WorkspaceChangeNote* FindWorkspaceChange(const StepHistory& history, int attempt) {
  for (const StepHistory::WorkspaceChange& change : history.workspace_changes()) {
    if (change.note.attempt == attempt) return &change.note;
  }
  return nullptr;
}

}  // namespace baton::run

// The steps of a run and the decisions about them, built from the records of its journal.

#ifndef BATON_APPS_RUN_STORE_STEP_HISTORY_H_
#define BATON_APPS_RUN_STORE_STEP_HISTORY_H_

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "baton/apps/run/store/output_store.h"
#include "baton/apps/run/store/step_records.h"
#include "baton/journal/record.h"

namespace baton::run {

enum class StepResult { kUnfinished, kSuspended, kInDoubt, kFailed, kWaiting, kPassed };

// "unfinished", "in doubt", ...
std::string_view GetResultName(StepResult result);

struct RecordedLaunch {
  std::string launch_id;
  std::string child_id;
  // 0 if no host of this version recorded it.
  int attempt = 0;
  LaunchState state = LaunchState::kClosed;
  // Absent if it has no entry.
  std::optional<Outcome::Kind> outcome;
  Extent entry;
  // Why a step that was recorded before ran again, and why this launch did not pass.
  std::string run_reason;
  std::string failure;
  std::optional<int64_t> exit_code;
  bool is_waiting = false;
  // 0 if unknown.
  int64_t started_at_ms = 0;
  int64_t ended_at_us = 0;
  UsageTotals usage;
};

struct RecordedBatch {
  BatchNote note;
  const RecordedBatch* replaced_batch = nullptr;
  Position end;
};

struct RecordedStep {
  const RecordedLaunch& latest() const { return launches.back(); }
  StepResult GetResult() const;
  bool HasPassed() const { return GetResult() == StepResult::kPassed; }
  bool IsUnsettled() const {
    return latest().state == LaunchState::kInDoubt || latest().state == LaunchState::kSuspended;
  }
  bool IsCommand() const { return definition.kind == kCommandKind; }
  bool IsApproval() const { return definition.kind == kApprovalKind; }
  // Returns false for a call that a C++ program may have made itself, which replays by content.
  bool IsManaged() const {
    return latest().attempt > 0 || IsCommand() || definition.kind == kSocketStepKind;
  }

  std::string id;
  std::string label;
  std::string phase;
  StepDefinition definition;
  // Empty if unknown.
  std::string program;
  const RecordedBatch* batch = nullptr;
  std::string item;
  bool is_repeatable = true;
  bool has_declared_dependencies = false;
  bool has_check = false;
  Position start;
  Position end;
  absl::InlinedVector<RecordedLaunch, 1> launches;

  // The next fields describe the latest launch, and a new one resets them.
  std::vector<TrackedPath> paths;
  std::optional<std::string> repository_directory;
  StoredStdout stored_stdout;
  std::vector<ProcessId> background_processes;
  std::string boot_id;
  // The index in the journal of the record that ended it.
  int64_t result_index = 0;

  // The latest decision, the attempt that it is for, its record's index, and who made it.
  Decision decision = Decision::kNone;
  int decision_attempt = 0;
  int64_t decision_index = 0;
  std::string decision_user;
  // Whether --keep was ever given for it, which accepts lost stdout and ended background processes.
  bool was_kept = false;
  std::optional<KeptDefinitionNote> kept_definition;
  std::optional<EditNote> edit;

  // The step that was taken to be an edit of this one.
  const RecordedStep* replaced_by = nullptr;
  // While a step that had passed has not passed again: the attempt for which that was decided.
  int rerun_attempt = 0;
  // For a failure: an identical step that passed later, as in a retry loop.
  const RecordedStep* superseded_by = nullptr;
};

// Returns RecordedStep::rerun_attempt as it is once `step` has another launch in `attempt`.
int GetRerunAttempt(const RecordedStep& step, int attempt);

// Finds the steps that ran and passed before a given step, but in a later attempt.
class UpstreamPasses {
 public:
  // `known_attempt` is the first attempt in which it was known that the step would run.
  void Add(int attempt, int known_attempt, const Position& end, const std::string& label);
  // Returns the label of such a step, unless a decision to keep `step` covers them all.
  std::optional<std::string> Find(const RecordedStep& step) const;

 private:
  // The earliest pass for each pair of attempt and known attempt.
  std::map<std::pair<int, int>, std::pair<Position, std::string>> earliest_;
};

// A step, or all items of a batch, as tables show it.
struct StepRow {
  int number = 0;
  std::string label;
  const RecordedBatch* batch = nullptr;
  std::vector<const RecordedStep*> steps;
};

// "passed", or for a batch "198 passed, 2 failed".
std::string DescribeResults(const StepRow& row);

// Pointers to steps and batches stay valid while it lives. Not thread-safe.
class StepHistory {
 public:
  struct WorkspaceChange {
    WorkspaceChangeNote note;
    int64_t record_index = 0;
  };

  StepHistory() = default;
  StepHistory(StepHistory&&) noexcept = default;
  StepHistory& operator=(StepHistory&&) noexcept = default;

  // Call it for every record, in order.
  void ApplyRecord(const Record& record, Extent extent);
  // Sets RecordedStep::superseded_by. Call it after the records.
  void LinkSupersededFailures();

  // In the order of their first launches.
  const std::deque<RecordedStep>& steps() const { return steps_; }
  const std::deque<RecordedBatch>& batches() const { return batches_; }
  const std::vector<WorkspaceChange>& workspace_changes() const { return workspace_changes_; }
  const UpstreamPasses& upstream_passes() const { return upstream_passes_; }
  // No recorded position is greater.
  const Position& last_position() const { return last_position_; }

  // Returns the steps in script order, without those that were replaced or superseded.
  std::vector<StepRow> ListRows() const;

 private:
  RecordedStep& BeginLaunch(const Record& record);
  RecordedStep& FindOrAddStep(const StepStartNote& note, const StepDefinition& definition,
                              const std::string& launch_id);
  void EndLaunch(RecordedStep& step, const Record& record, Extent extent);
  void ApplyNote(RunNote note);
  void ApplyDecision(const DecisionNote& note, RecordedStep& step) const;
  RecordedBatch& AddBatch(const BatchNote& note);
  RecordedStep* FindStep(const std::string& id);
  Position AppendPosition();
  void NotePosition(int attempt, const Position& position);

  std::deque<RecordedStep> steps_;
  std::deque<RecordedBatch> batches_;
  absl::flat_hash_map<std::string, RecordedStep*> steps_by_id_;
  absl::flat_hash_map<std::string, RecordedBatch*> batches_by_id_;
  // By the id of a launch that is not closed.
  absl::flat_hash_map<std::string, RecordedStep*> open_launches_;
  // By lookup key. A launch without a note continues such a step.
  absl::flat_hash_map<std::string, RecordedStep*> unpassed_unannotated_steps_;
  std::vector<WorkspaceChange> workspace_changes_;
  UpstreamPasses upstream_passes_;
  Position last_position_;
  std::map<int, Position> last_position_by_attempt_;
  int64_t record_index_ = 0;
};

}  // namespace baton::run

#endif  // BATON_APPS_RUN_STORE_STEP_HISTORY_H_

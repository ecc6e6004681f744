// Pairs the steps that a script reaches with those that earlier attempts recorded, and gives each
// launch its position in the script's order.

#ifndef BATON_APPS_RUN_HOST_STEP_MATCHER_H_
#define BATON_APPS_RUN_HOST_STEP_MATCHER_H_

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <list>
#include <optional>
#include <set>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "baton/apps/run/store/environment_store.h"
#include "baton/apps/run/store/step_history.h"
#include "baton/base/mutex.h"

namespace baton::run {

// One `--each` of this attempt.
struct BatchMatch {
  // Its id and position are those of `recorded`, if there is one.
  BatchNote note;
  const RecordedBatch* recorded = nullptr;
  // The batch that it is, or may be, an edit of.
  const RecordedBatch* replaced = nullptr;
};

struct StepQuery {
  StepDefinition definition;
  std::string label;
  std::string program;
  bool is_repeatable = false;
  // The rest is only for an item.
  const BatchMatch* batch = nullptr;
  std::string item;
  // Whether `label` is made from the item, and so identifies it.
  bool has_item_label = false;
};

struct StepMatch {
  enum class Kind {
    kNew,
    // `step` has this definition, and is now reached.
    kSame,
    // This step may be an edit of `step`, which is not reached yet.
    kPossibleEdit,
    // `step` has this definition, but was already replayed in place of another step.
    kAlreadyKept,
  };

  Kind kind = Kind::kNew;
  const RecordedStep* step = nullptr;
  // With kPossibleEdit.
  std::vector<std::string> differences;
  std::vector<std::string> variables;
  // With kPossibleEdit: whether the script has reached a step that came after `step`.
  bool is_passed_over = false;
  // With kSame: whether another step had been taken for an edit of `step`.
  bool was_taken_for_edited = false;
  // With kSame: whether that other step took its place, so that this definition is a reversion.
  bool is_reverted = false;
};

// Returns whether the failure `step` is replayed, because the same attempt then passed an identical
// at-most-once step. Running it would repeat that step.
bool IsFailureReplayed(const RecordedStep& step);

// What shows that a new step is not an edit of a recorded one.
struct UneditedSteps {
  // The script still has these labels, so a step with another label is no edit of theirs.
  std::set<std::string> labels;
  // The ids of the steps that --insert-before names.
  absl::flat_hash_set<std::string> ids;
};

// Thread-safe.
class StepMatcher {
 public:
  // `history` and `environments` must outlive the matcher, and `history` may not change.
  // `is_program_changed` is whether an earlier attempt had another script, arguments or variables.
  StepMatcher(const StepHistory& history, EnvironmentStore& environments, int attempt,
              UneditedSteps unedited, bool is_program_changed);

  // `note` needs `pattern`, `label` and `program`.
  BatchMatch MatchBatch(BatchNote note);
  StepMatch MatchStep(const StepQuery& query);
  // Takes the step of a kPossibleEdit as edited. With `is_replayed`, that also reaches it. Returns
  // false if another branch came first.
  bool ClaimEdit(const RecordedStep& step, bool is_replayed);

  // Returns an unreached step of unknown outcome that came before the matched step; null if none.
  const RecordedStep* FindUnsettledStep(const StepQuery& query, const StepMatch& match);
  std::optional<std::string> FindUpstreamPass(const RecordedStep& step);
  // The same, without the passes of this attempt that a --redo or --from asked for.
  std::optional<std::string> FindUnrequestedPass(const RecordedStep& step);

  // Returns false if no recorded step has been reached, beyond `reached_count`, within two seconds.
  bool WaitForProgress(int64_t reached_count, const std::stop_token& stop);
  int64_t CountReached();
  // Only of steps that have tracked paths.
  absl::flat_hash_set<std::string> ListReplayedStepIds();

  // Moves the script's position past a replayed step.
  void NoteReplay(const RecordedStep& step);
  // Return the positions of a launch. `previous` is the step whose position it keeps, or null.
  Position StartLaunch(const RecordedStep* previous, const BatchMatch* batch);
  Position EndLaunch(const RecordedStep* previous, const BatchMatch* batch);
  // `known_attempt` is as for UpstreamPasses::Add.
  void NotePass(int known_attempt, const Position& end, const std::string& label,
                bool is_requested);

 private:
  using StepQueue = std::deque<const RecordedStep*>;

  void IndexStep(const RecordedStep& step) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool HasSameContext(const StepDefinition& recorded, const StepDefinition& current);
  std::optional<StepMatch> MatchByKey(const StepQuery& query) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  const RecordedStep* FindEditedStep(const StepQuery& query) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  const RecordedStep* FindEditedItem(const StepQuery& query) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  const RecordedStep* FindItem(const RecordedBatch* batch, const std::string& key)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  const RecordedStep* FindAwaited(const std::string& name) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  const RecordedStep* FindPassedOver(const StepQuery& query) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool IsAvailable(const RecordedStep& step) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  StepMatch DescribeEdit(const StepQuery& query, const RecordedStep& step);
  void MarkReached(const RecordedStep& step) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void AdvanceTo(const Position& position) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  Position AllocatePosition() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const StepHistory& history_;
  EnvironmentStore& environments_;
  const int attempt_;
  const UneditedSteps unedited_;
  const bool is_program_changed_;

  Mutex mutex_;
  std::condition_variable_any step_reached_;
  // Reached steps are removed from these indexes when a lookup meets them.
  absl::flat_hash_map<std::string, std::list<const RecordedStep*>> by_key_ ABSL_GUARDED_BY(mutex_);
  // Keyed by result and label, or result and program.
  absl::flat_hash_map<std::string, StepQueue> by_name_ ABSL_GUARDED_BY(mutex_);
  // With `is_program_changed_`, the steps of `by_name_` that are no longer awaited.
  absl::flat_hash_map<std::string, StepQueue> passed_over_ ABSL_GUARDED_BY(mutex_);
  // Keyed by item and by label. It is built for a batch when an edit of it is first looked up.
  absl::flat_hash_map<const RecordedBatch*,
                      absl::flat_hash_map<std::string, std::list<const RecordedStep*>>>
      by_item_ ABSL_GUARDED_BY(mutex_);
  std::vector<const RecordedStep*> unsettled_ ABSL_GUARDED_BY(mutex_);

  absl::flat_hash_set<const RecordedStep*> reached_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_set<std::string> replayed_ids_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_set<const RecordedStep*> taken_for_edited_ ABSL_GUARDED_BY(mutex_);
  // Those that were reached under another definition than their own.
  absl::flat_hash_set<const RecordedStep*> kept_in_place_ ABSL_GUARDED_BY(mutex_);
  absl::flat_hash_set<const RecordedBatch*> reached_batches_ ABSL_GUARDED_BY(mutex_);
  // The greatest start of a reached step. No step that ended before it is awaited.
  Position furthest_start_ ABSL_GUARDED_BY(mutex_);
  UpstreamPasses upstream_passes_ ABSL_GUARDED_BY(mutex_);
  UpstreamPasses unrequested_passes_ ABSL_GUARDED_BY(mutex_);

  // The script's position, and the recorded position after which new ones are inserted.
  Position current_ ABSL_GUARDED_BY(mutex_);
  Position anchor_ ABSL_GUARDED_BY(mutex_) = {0};
  int64_t allocated_count_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace baton::run

#endif  // BATON_APPS_RUN_HOST_STEP_MATCHER_H_

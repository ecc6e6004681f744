// Predicts what an attempt will do with each recorded step, before its program starts.

#ifndef BATON_APPS_RUN_HOST_RESUME_PLAN_H_
#define BATON_APPS_RUN_HOST_RESUME_PLAN_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "baton/apps/run/host/opened_run.h"
#include "baton/apps/run/host/staleness.h"

namespace baton::run {

// From the least to the most important, which represents a batch.
enum class PlannedAction {
  kReplay,
  // The step has not passed.
  kRun,
  kAsk,
  kCheck,
  kResume,
  kRunAgain,
  // The last two keep the attempt from starting.
  kStale,
  kInDoubt,
};

struct PlannedStep {
  const RecordedStep* step = nullptr;
  PlannedAction action = PlannedAction::kReplay;
  // Empty if there is nothing to explain.
  std::string reason;
  StaleReasons stale_reasons;
  // The variables that changed, if nothing else in its definition did.
  std::vector<std::string> changed_variables;
  // Whether the step that was taken for an edit of it may be a new one.
  bool may_follow_new_step = false;
  // With kReplay: whether it becomes stale once the kStale steps run again.
  bool follows_stale_step = false;
  // Of a passed step: whether running it again would repeat an effect.
  bool has_lasting_effect = false;
};

struct ResumePlan {
  bool Contains(PlannedAction action) const;
  bool CanStart() const {
    return !Contains(PlannedAction::kStale) && !Contains(PlannedAction::kInDoubt);
  }

  std::vector<StepRow> rows;
  // For each row.
  std::vector<std::vector<PlannedStep>> steps;
};

struct PlanOptions {
  // Of the attempt that is planned.
  RunAttempt attempt;
  bool accept_changes = false;
  bool auto_resume = false;
  // As --insert-before names them.
  absl::flat_hash_set<std::string> unedited_step_ids;
  // What the previous attempt found when it reached a step.
  std::optional<StaleStep> known_stale_step;
};

// The plan points into the history of `run`.
ResumePlan PlanResume(OpenedRun& run, const PlanOptions& options);

}  // namespace baton::run

#endif  // BATON_APPS_RUN_HOST_RESUME_PLAN_H_

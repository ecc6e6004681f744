// Replays or executes one step of any kind, as resume_policy.h decides.

#ifndef BATON_APPS_RUN_HOST_STEP_EXECUTOR_H_
#define BATON_APPS_RUN_HOST_STEP_EXECUTOR_H_

#include <atomic>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "baton/apps/run/host/command_outcome.h"
#include "baton/apps/run/host/opened_run.h"
#include "baton/apps/run/host/run_control.h"
#include "baton/apps/run/host/staleness.h"
#include "baton/apps/run/host/step_matcher.h"
#include "baton/apps/run/protocol/script_protocol.h"
#include "baton/apps/run/ui/progress_display.h"
#include "baton/base/mutex.h"
#include "baton/runner/runner.h"
#include "baton/workflow/workflow.h"

namespace baton::run {

// The failure reason of an approval that was not given yet.
inline constexpr char kWaitingReason[] = "waiting for approval";

// The part of a step that depends on its kind.
class StepWork {
 public:
  virtual ~StepWork() = default;

  // Called before each launch. `recorded` is the matching step of an earlier attempt, or null.
  virtual absl::Status PrepareLaunch(const RecordedStep* /*recorded*/,
                                     const std::stop_token& /*stop*/) {
    return absl::OkStatus();
  }
  virtual WorkResult Execute(PendingCall& call, const std::stop_token& stop) = 0;
  // Runs the step's --check, and returns whether it passed.
  virtual absl::StatusOr<bool> RunCheck(const std::stop_token& /*stop*/) { return true; }
  // Called if the journal could not record the outcome of the last launch.
  virtual void HandleCommitFailure() {}
};

// The state of one `--each` that its items share.
struct ActiveBatch {
  BatchMatch match;
  // Whether the batch's own --jobs replaces the run's default limit.
  bool ignores_concurrency_limit = false;
  Mutex mutex;
  bool is_recorded ABSL_GUARDED_BY(mutex) = false;
};

struct StepRequest {
  // `call.scope` is added to that of the run.
  Call call;
  // Of a command. For other kinds it is derived from `call`.
  std::optional<StepDefinition> definition;
  std::string program;
  bool has_explicit_label = false;
  bool is_repeatable = false;
  bool has_check = false;
  bool has_worktree = false;
  // The runner of an agent call; null for other kinds.
  Runner* engine = nullptr;
  // Absolute. `files` and `item_files` are relative to it.
  std::string working_directory;
  FileDeclarations files;
  RetryOptions retry;
  ActiveBatch* batch = nullptr;
  // The digest of the item, and those of its columns that may name a file.
  std::string item;
  std::vector<std::string> item_files;
};

struct StepOutcome {
  Outcome outcome;
  bool is_replayed = false;
  // Names the stored output.
  std::string launch_id;
  // Of a command.
  int exit_code = 0;
};

// Thread-safe.
class StepExecutor {
 public:
  struct Options {
    int attempt = 0;
    // Its `journal`, `on_event` and `halt_if_in_doubt` are set by the executor.
    WorkflowOptions workflow;
    bool accept_changes = false;
    bool auto_resume = false;
    UneditedSteps unedited;
  };

  // The journal of `run` must be unlocked. All arguments must outlive the executor.
  StepExecutor(Options options, OpenedRun& run, ProcessRunner& engines, RunControl& control,
               ProgressDisplay& display);

  // A step that fails is an outcome. ResourceExhausted with kAllowanceExhausted is a spent budget,
  // and Cancelled is a stop request that left nothing in doubt. After any other error, the caller
  // must halt the run.
  absl::StatusOr<StepOutcome> ReplayOrExecuteStep(const StepRequest& request, StepWork& work,
                                                  const std::stop_token& stop);

  // `note` is as for StepMatcher::MatchBatch.
  BatchMatch MatchBatch(BatchNote note) { return matcher_.MatchBatch(std::move(note)); }

  // Takes the journal's lock on the first call, so that a program which reads the handoff itself
  // can have the journal instead.
  absl::StatusOr<Workflow> GetWorkflow();
  bool HasOpenedWorkflow();

  // Returns the label of a step before `approval` that has passed since its --approve was given,
  // and that the same command did not ask to run again.
  std::optional<std::string> FindUnapprovedPass(const RecordedStep& approval) {
    return approval.decision_attempt == options_.attempt ? matcher_.FindUnrequestedPass(approval)
                                                         : matcher_.FindUpstreamPass(approval);
  }

  // An item that cannot be launched is work that remains, as a failed launch is.
  void NoteInvalidItem() { has_failed_launch_ = true; }
  bool HasFailedLaunch() const { return has_failed_launch_; }
  absl::flat_hash_set<std::string> ListReplayedStepIds() { return matcher_.ListReplayedStepIds(); }
  std::optional<StaleStep> GetStaleStep();

 private:
  // The state of one call of ReplayOrExecuteStep.
  struct Step {
    const StepRequest& request;
    StepWork& work;
    Workflow workflow;
    StepQuery query;
    DeclaredPaths declared;
    StepMatch match;
    Staleness staleness;
    // A copy of `match.step`, once its check has settled it as passed.
    std::optional<RecordedStep> settled;
  };

  StepQuery MakeQuery(const StepRequest& request) const;
  DeclaredPaths ResolvePaths(const StepRequest& request) const;
  absl::StatusOr<StepFacts> GatherFacts(Step& step, bool has_waited);
  bool MayKeepEdit(const Step& step) const;
  bool IsScriptEditedSince(const RecordedStep& recorded) const;

  absl::StatusOr<StepOutcome> Replay(Step& step);
  absl::Status SettleAsPassed(Step& step);
  absl::Status Reject(const Step& step);
  absl::StatusOr<StepOutcome> Execute(Step& step, bool resumes_launch);
  StepStartNote MakeStartNote(const Step& step, const RecordedStep* previous);
  absl::StatusOr<std::variant<CallResult, PendingCall>> BeginLaunch(Step& step,
                                                                    StepStartNote& note);
  WorkResult RunAndVerify(Step& step, PendingCall& call, const std::vector<TrackedPath>& paths);
  void ShowEvent(const WorkflowEvent& event);

  const Options options_;
  OpenedRun& run_;
  ProcessRunner& engines_;
  RunControl& control_;
  ProgressDisplay& display_;
  StepMatcher matcher_;
  const StalenessEvaluator evaluator_;
  std::atomic<bool> has_failed_launch_ = false;

  Mutex mutex_;
  std::optional<Workflow> workflow_ ABSL_GUARDED_BY(mutex_);
  std::optional<StaleStep> stale_step_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace baton::run

#endif  // BATON_APPS_RUN_HOST_STEP_EXECUTOR_H_

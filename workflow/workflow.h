// Makes calls through a runner: replays those that a journal shows as finished, limits and accounts
// for the rest, and records them before it returns.
//
//   ProcessRunner runner(
//       {.argv = {"baton", "engine", "claude", "--result-file", "{result_file}"}});
//   BATON_ASSIGN_OR_RETURN(const auto journal, Journal::Open("run.jsonl"));
//   BATON_ASSIGN_OR_RETURN(Workflow workflow, Workflow::Open(runner, {.journal = journal.get()}));
//   BATON_ASSIGN_OR_RETURN(const JsonText report, workflow.Agent("Where is main?"));

#ifndef BATON_WORKFLOW_WORKFLOW_H_
#define BATON_WORKFLOW_WORKFLOW_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <variant>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "baton/base/json_text.h"
#include "baton/contract/call.h"
#include "baton/contract/runner.h"
#include "baton/journal/journal.h"
#include "baton/workflow/errors.h"

namespace baton {

// Valid only while the listener runs.
struct WorkflowEvent {
  // Every kStarted has its kFinished, whatever happens.
  enum class Type { kPhase, kLog, kStarted, kFinished, kReplayed };

  Type type = Type::kLog;
  // The phase's title, the message, or the call's label.
  std::string_view text;
  // Pairs kStarted with kFinished.
  int64_t serial = 0;
  // With kReplayed, and with kFinished unless the call was cancelled or met a fault.
  const Outcome* outcome = nullptr;
};

// A budget that is used up stops new launches. Calls under way go on, so it can be exceeded by
// the usage of up to WorkflowOptions::max_concurrent calls.
struct Budget {
  // Launches by this workflow.
  std::optional<int64_t> max_calls;
  // These two count what the journal already holds as well. Under the second, a call of unknown
  // cost stops launches: one that gave none, or was cancelled or lost before it did.
  std::optional<int64_t> max_tokens;
  std::optional<double> max_cost_usd;
};

struct WorkflowOptions {
  // Without one, nothing is replayed or kept.
  Journal* journal = nullptr;
  int max_concurrent = 8;
  Budget budget;
  // Part of every call's identity: change it, and nothing earlier replays.
  std::string replay_scope;
  // Gets one event at a time, and may not call into the workflow.
  std::function<void(const WorkflowEvent&)> on_event;
  // Cancels every call.
  std::stop_token stop;
  // Whether a launch that an earlier workflow left in doubt or suspended stops all launches. Turn
  // it off only if the caller settles those launches itself.
  bool halt_if_in_doubt = true;
};

struct CallOptions {
  std::string kind = "agent";
  // For a call by prompt.
  std::string hints;
  // By default the prompt's first line, cut to 48 characters, or else the kind.
  std::string label;
  std::optional<int64_t> max_steps;
  JsonText schema;
  // Added to the workflow's replay_scope.
  std::string scope;
  // At most once: for work that must not be repeated. It is settled by finishing, or by a failure
  // that says the work never began or ended by itself. After anything else it is in doubt.
  bool once = false;
  // Rejects a report. The call fails and a resume runs it again, unless it is at-most-once.
  std::function<absl::Status(const JsonText&)> check;
  // In place of the workflow's runner, which must still be able to Recover the call.
  Runner* runner = nullptr;
  // For work that spends nothing, which the budget need not stop.
  bool unmetered = false;
  // For a caller that limits concurrency itself: the call does not wait for a free slot.
  bool ignore_concurrency_limit = false;
  // For a caller that has already decided that the call must run.
  bool skip_replay = false;
  // Stored with the call's intent; see Intent::annotation.
  JsonText annotation;
};

struct CallResult {
  Outcome outcome;
  std::string label;
  bool replayed = false;
  // kInDoubt and kSuspended stop all further launches.
  LaunchState launch_state = LaunchState::kClosed;

  // Returns OK if the call finished, and otherwise the error that Agent would return.
  absl::Status ToStatus() const;
};

class WorkflowCore;

// A call that has its slot and is recorded as started. The caller does the work, and then commits
// the outcome. Destroying it earlier commits a cancellation. Not thread-safe.
class PendingCall {
 public:
  PendingCall(PendingCall&&) = default;
  PendingCall& operator=(PendingCall&&) = delete;
  ~PendingCall();

  const Intent& intent() const { return intent_; }

  // Records a token by which a later process can learn the outcome, such as the id of a remote
  // job. Null removes it. While there is one, an unknown outcome leaves the launch suspended, and
  // ResumeCall continues it.
  absl::Status SaveResumeToken(const JsonText& resume_token);

  // Records `outcome` and releases the slot. An error in its place is a cancellation or a fault,
  // and is returned. `annotation` is stored with the end of the launch. Call it at most once.
  absl::StatusOr<CallResult> CommitOutcome(absl::StatusOr<Outcome> outcome,
                                           JsonText annotation = {});

 private:
  friend class WorkflowCore;
  PendingCall(std::shared_ptr<WorkflowCore> core, Runner& runner, Intent intent, int64_t serial)
      : core_(std::move(core)), runner_(&runner), intent_(std::move(intent)), serial_(serial) {}

  // Null after the commit.
  std::shared_ptr<WorkflowCore> core_;
  Runner* runner_;
  Intent intent_;
  int64_t serial_;
};

struct Totals {
  int64_t calls_made = 0;
  int64_t calls_failed = 0;
  int64_t calls_replayed = 0;
  // Of the calls made, failed ones too.
  UsageTotals usage;
};

// A handle: copies share everything but their stop token. Thread-safe.
class Workflow {
 public:
  // First recovers the launches that a crash left in the journal, which may wait for a child that
  // still runs. It replays every entry that the journal has now, also one of another workflow.
  // `runner` and the journal must outlive the workflow.
  static absl::StatusOr<Workflow> Open(Runner& runner, WorkflowOptions options = {});

  // The agent's report. See errors.h for the ways to fail.
  absl::StatusOr<JsonText> Agent(std::string_view prompt, CallOptions options = {}) const;
  absl::StatusOr<JsonText> AgentWithInput(JsonText input, const CallOptions& options = {}) const;

  // Replays or executes the call. An agent failure is returned in `outcome`, not as an error
  // status, and `options.check` only vetoes replays.
  absl::StatusOr<CallResult> ExecuteCall(JsonText input, const CallOptions& options = {}) const;

  // The first half of ExecuteCall, for a caller that does the work itself. Returns a CallResult if
  // the call was replayed or skipped. Otherwise it waits for a slot and records the intent.
  absl::StatusOr<std::variant<CallResult, PendingCall>> BeginCall(
      JsonText input, const CallOptions& options = {}) const;
  // As BeginCall, for a launch in History::suspended.
  absl::StatusOr<PendingCall> ResumeCall(Intent suspended) const;

  // Calls issued from now on are recorded under this phase.
  void Phase(std::string_view title) const;
  void Log(std::string_view message) const;

  Totals GetTotals() const;

  // Lets running calls finish, and fails every later launch with `reason`.
  void Halt(const absl::Status& reason) const;
  // Returns why nothing more starts: Halt, a launch in doubt, or a journal error. Otherwise OK.
  absl::Status GetHaltStatus() const;

  const std::stop_token& stop_token() const { return stop_; }
  // A handle whose calls are cancelled by `stop` in place of this one's token.
  Workflow WithStop(std::stop_token stop) const { return {core_, std::move(stop)}; }

  // Calls `work` with each index below `count`, in order of starting, until one returns false. The
  // caller works too, and all loops together borrow fewer than max_concurrent more threads, so
  // loops may nest. combinators.h is built on this.
  void ParallelFor(size_t count, const std::function<bool(size_t)>& work) const;

 private:
  Workflow(std::shared_ptr<WorkflowCore> core, std::stop_token stop)
      : core_(std::move(core)), stop_(std::move(stop)) {}

  std::shared_ptr<WorkflowCore> core_;
  std::stop_token stop_;
};

// Returns the label of a call by `prompt`.
std::string_view GetDefaultLabel(std::string_view prompt);

}  // namespace baton

#endif  // BATON_WORKFLOW_WORKFLOW_H_

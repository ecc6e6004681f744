#include "baton/apps/run/host/agent_step.h"

#include <utility>

#include "baton/apps/engines/agent_state.h"
#include "baton/apps/engines/worktree_engine.h"
#include "baton/apps/run/host/agent_work.h"
#include "baton/apps/run/host/step_input.h"
#include "baton/base/digest.h"
#include "baton/base/file_util.h"
#include "baton/base/status.h"
#include "baton/workflow/errors.h"

namespace baton::run {
namespace {

ProcessRunner MakeEngine(AttemptContext& attempt, const std::vector<std::string>& environment,
                         const std::string& working_directory) {
  EngineCommand engine = attempt.engines.engine();
  std::vector<std::string> changes = attempt.environment.GetStepChanges(environment);
  changes.append_range(engines::kAgentVariables);
  engine.env = ApplyEnvironmentChanges(environment, changes);
  if (engine.cwd.empty()) engine.cwd = working_directory;
  return attempt.engines.With(std::move(engine));
}

absl::Status ValidateRequest(const AgentRequest& request) {
  if (request.kind == kCommandKind || request.kind == kApprovalKind) {
    return InvalidError("the kind `", request.kind, "` is reserved for `baton ", request.kind, "`");
  }
  if (request.worktree && !request.files.outputs.empty())
    return InvalidError("the output of --worktree is a commit, so it takes no --out");
  return absl::OkStatus();
}

}  // namespace

AgentCaller::AgentCaller(AttemptContext& attempt, const Caller& caller,
                         const std::vector<std::string>& environment, std::string working_directory)
    : attempt_(attempt),
      caller_(caller),
      working_directory_(std::move(working_directory)),
      engine_(MakeEngine(attempt, environment, working_directory_)) {
  const Workspace& workspace = attempt.run.workspace();
  if (working_directory_ != workspace.root())
    scope_ = workspace.RestoreOriginalRoot(working_directory_);
  // Without it, engines keep no transcript.
  MakeDirs(attempt.run.paths().agents_directory()).IgnoreError();
}

bool AgentCaller::IsAtMostOnce(const AgentRequest& request,
                               const engines::EngineTraits& traits) const {
  // Under another host, the kind names that host's engine.
  if (request.once || (request.kind == "mcp" && attempt_.run.tracks_changes())) return true;
  return traits.has_effects && !(traits.is_writable && request.worktree);
}

absl::StatusOr<ScriptReply> AgentCaller::Call(AgentRequest request, const Item* item,
                                              const std::stop_token& stop) {
  ABSL_RETURN_IF_ERROR(ValidateRequest(request));
  std::string scope = request.worktree ? scope_ + "|worktree" : scope_;
  std::optional<PassedCall> continued;
  if (!request.continued_step.empty()) {
    ABSL_ASSIGN_OR_RETURN(continued, attempt_.conversations.Find(request.continued_step));
    if (!continued->commit.empty() && !request.worktree) {
      return InvalidError(
          "--continue: '", request.continued_step,
          "' worked in a worktree, so this call needs --worktree to see its changes");
    }
    if (request.kind == AgentRequest().kind) request.kind = continued->kind;
    absl::StrAppend(&scope, "|continue ", continued->launch_id);
  }
  ABSL_ASSIGN_OR_RETURN(const engines::EngineTraits traits,
                        attempt_.engine_specs.GetTraits(request.kind));
  const bool is_repeatable = !IsAtMostOnce(request, traits);
  const std::string label = ToUtf8(request.label.empty() ? request.kind : request.label);
  StepRequest step{.call = {request.kind, std::move(request.input), label, request.max_steps,
                            std::move(request.schema), std::move(scope)},
                   .program = request.kind,
                   .has_explicit_label = request.has_explicit_label,
                   .is_repeatable = is_repeatable,
                   .has_worktree = request.worktree,
                   .engine = &engine_,
                   .working_directory = working_directory_,
                   .files = std::move(request.files),
                   .retry = request.retry};
  if (item != nullptr) {
    step.batch = &item->batch;
    step.item = ComputeFingerprint(item->item.text);
    step.item_files = ListItemFiles(&item->item);
  }
  AgentWork work({attempt_, caller_, step, engine_, traits, std::move(continued),
                  request.continued_step, item != nullptr ? &item->worker : nullptr});
  absl::StatusOr<StepOutcome> result = attempt_.executor.ReplayOrExecuteStep(step, work, stop);
  if (ErrorKind(result.status()) == WorkflowError::kAllowanceExhausted) {
    const std::string message(result.status().message());
    if (!attempt_.has_reported_budget.exchange(true))
      attempt_.display.ShowMessage(message + ", so no more agents start");
    return ErrorReply{message};
  }
  if (!result.ok()) return result.status();
  if (!result->outcome.finished())
    return ErrorReply{std::string(AgentFailedError(label, result->outcome).message())};
  attempt_.conversations.Add(
      label,
      {result->launch_id, request.kind,
       request.worktree ? engines::WorktreeReport::FromJson(result->outcome.report).commit : "",
       item != nullptr ? item->batch.match.note.id : ""});
  return PassedReply{std::move(result->outcome.report), result->is_replayed};
}

}  // namespace baton::run

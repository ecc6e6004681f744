#include "baton/apps/run/host/approve_handler.h"

#include <algorithm>

#include "absl/time/clock.h"
#include "baton/apps/run/host/step_decisions.h"
#include "baton/apps/run/ui/terminal_prompt.h"
#include "baton/base/diagnostics.h"
#include "baton/base/status.h"

namespace baton::run {
namespace {

class ApprovalWork final : public StepWork {
 public:
  ApprovalWork(AttemptContext& attempt, std::string message)
      : attempt_(attempt), message_(std::move(message)) {}

  absl::Status PrepareLaunch(const RecordedStep* recorded, const std::stop_token&) override {
    if (recorded == nullptr || recorded->decision != Decision::kApprove) return absl::OkStatus();
    if (const std::string change = FindUnapprovedChange(*recorded); change.empty()) {
      approver_ = recorded->decision_user;
    } else {
      attempt_.display.ShowMessage("--approve does not cover what happened after it: " + change);
    }
    return absl::OkStatus();
  }

  WorkResult Execute(PendingCall& call, const std::stop_token& stop) override {
    const Launch& launch = call.intent().launch;
    if (approver_.empty() && !CanPrompt()) {
      is_waiting_ = true;
      return {AddFreeAttempt(Outcome::Failed(kWaitingReason, Effect::kNone), launch),
              {.is_waiting = true}};
    }
    if (approver_.empty()) {
      const MutexLock lock(attempt_.terminal_mutex);
      const std::optional<char> answer =
          PromptForChoice(EscapeControlCharacters(message_, "\n") + " [y/n] ", "yn", stop);
      if (stop.stop_requested()) return {absl::CancelledError("cancelled")};
      if (answer != 'y')
        return {AddFreeAttempt(Outcome::Failed("declined by " + GetUserName(), Effect::kEnded),
                               launch)};
      approver_ = GetUserName();
    }
    const std::string time =
        absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", absl::Now(), absl::UTCTimeZone());
    return {AddFreeAttempt(
        Outcome::Finished(
            JsonObject().Set("approved_by", approver_).Set("approved_at", time).Done()),
        launch)};
  }

  bool is_waiting() const { return is_waiting_; }

 private:
  // Returns "" if the approver could have seen everything that `approval` depends on.
  std::string FindUnapprovedChange(const RecordedStep& approval) const {
    const auto is_unchanged = [&](const TrackedPath& tracked) {
      return InspectTrackedPath(attempt_.run.workspace(), tracked).digest == tracked.start_digest;
    };
    if (approval.has_declared_dependencies && std::ranges::all_of(approval.paths, is_unchanged))
      return "";
    if (const std::optional<std::string> label = attempt_.executor.FindUnapprovedPass(approval))
      return absl::StrCat("'", *label, "' ran");
    for (const auto& [change, record_index] : attempt_.run.history().workspace_changes()) {
      if (record_index > approval.decision_index) return change.summary;
    }
    return "";
  }

  AttemptContext& attempt_;
  const std::string message_;
  std::string approver_;
  bool is_waiting_ = false;
};

}  // namespace

absl::StatusOr<int> HandleApprove(const ClientRequest& request, const ApproveOptions& options) {
  const StepRequest step{
      .call = {.kind = std::string(kApprovalKind),
               .input = JsonObject().Set("message", options.message).Done(),
               .label = ToUtf8(options.label.empty() ? kApprovalKind : options.label)},
      .has_explicit_label = !options.label.empty(),
      .is_repeatable = true,
      .working_directory = request.invocation.working_directory,
      .files = {.dependencies = options.dependencies.empty()
                                    ? std::nullopt
                                    : std::optional(options.dependencies)}};
  ApprovalWork work(request.attempt, options.message);
  ABSL_ASSIGN_OR_RETURN(const StepOutcome result,
                        request.attempt.executor.ReplayOrExecuteStep(step, work, request.stop));
  if (!work.is_waiting()) return result.exit_code;
  request.attempt.control.Halt({"waiting for approval: " + options.message, kExitWaiting},
                               request.caller);
  return kExitWaiting;
}

}  // namespace baton::run

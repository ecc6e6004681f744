#include "baton/workflow/recovery.h"

#include <utility>

#include "absl/cleanup/cleanup.h"
#include "baton/base/status.h"

namespace baton {
namespace {

// The entry has no `finished_at`, since that time is not known.
Entry MakeLateEntry(const Intent& intent, Outcome outcome) {
  return {intent.call, std::move(outcome), intent.phase, intent.launch.started_at};
}

}  // namespace

LaunchState GetStateAfter(const Intent& intent, const Outcome* outcome) {
  if (outcome != nullptr && (outcome->finished() || outcome->effect != Effect::kUnknown)) {
    return LaunchState::kClosed;
  }
  if (!intent.resume_token.is_null()) return LaunchState::kSuspended;
  return intent.once ? LaunchState::kInDoubt : LaunchState::kClosed;
}

std::optional<Attempt> GetLostUsage(const Intent& intent, std::optional<Attempt> reported) {
  if (!intent.is_metered) return std::nullopt;
  return std::move(reported).value_or(
      Attempt{.id = intent.launch.id, .unaccounted = "it was cancelled, or its result was lost"});
}

absl::StatusOr<History> Recover(
    Journal& journal,
    const std::function<absl::StatusOr<RecoveredLaunch>(const Intent&)>& recover) {
  ABSL_ASSIGN_OR_RETURN(History history, journal.GetHistory());
  if (history.unfinished.empty()) return history;
  const std::string root = journal.GetLaunchRoot();
  for (Intent& intent : history.unfinished) {
    const std::string& launch_id = intent.launch.launch_id;
    if (!journal.AcquireLaunch(launch_id)) continue;
    const absl::Cleanup release = [&] { journal.ReleaseLaunch(launch_id); };
    if (journal.GetLaunchState(launch_id) != LaunchState::kStarted) continue;
    if (!root.empty()) intent.launch.directory = absl::StrCat(root, "/", launch_id);
    ABSL_ASSIGN_OR_RETURN(RecoveredLaunch recovered, recover(intent));
    std::optional<Outcome>& outcome = recovered.outcome;
    const LaunchState state = GetStateAfter(intent, outcome ? &*outcome : nullptr);
    const LaunchEndRecord end{launch_id, state == LaunchState::kInDoubt,
                              std::move(recovered.annotation),
                              outcome ? std::nullopt : GetLostUsage(intent)};
    ABSL_RETURN_IF_ERROR(outcome ? journal.Append(MakeLateEntry(intent, *std::move(outcome)), end)
                                 : journal.Close(end));
  }
  return journal.GetHistory();
}

absl::StatusOr<History> Recover(Journal& journal, Runner& runner, const std::stop_token& stop) {
  return Recover(journal, [&](const Intent& intent) -> absl::StatusOr<RecoveredLaunch> {
    ABSL_ASSIGN_OR_RETURN(std::optional<Outcome> outcome,
                          runner.Recover(intent.call, intent.launch, stop));
    return RecoveredLaunch{std::move(outcome)};
  });
}

absl::Status ResolveAsPassed(Journal& journal, const Intent& intent, JsonText report,
                             JsonText annotation) {
  // The launch's usage was counted, or lost, when it ended.
  const Outcome passed =
      Outcome::Finished(std::move(report), {.id = intent.launch.id, .cost_usd = 0});
  return journal.Append(MakeLateEntry(intent, passed), {.launch_id = intent.launch.launch_id,
                                                        .annotation = std::move(annotation)});
}

absl::Status ResolveAsRerun(Journal& journal, const Intent& intent) {
  return journal.Close({intent.launch.launch_id});
}

}  // namespace baton

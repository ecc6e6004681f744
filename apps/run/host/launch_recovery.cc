#include "baton/apps/run/host/launch_recovery.h"

#include <sys/stat.h>

#include <optional>
#include <string>
#include <vector>

#include "baton/apps/run/host/command_outcome.h"
#include "baton/apps/run/host/staleness.h"
#include "baton/apps/run/protocol/wire_codec.h"
#include "baton/base/diagnostics.h"
#include "baton/base/file_util.h"
#include "baton/base/process/process_lock.h"
#include "baton/base/status.h"
#include "baton/contract/wire.h"
#include "baton/workflow/recovery.h"

namespace baton::run {
namespace {

std::string GetLaunchDirectory(const RunPaths& paths, const std::string& launch_id) {
  return absl::StrCat(GetAbsolutePath(paths.journal()), ".launches/", launch_id);
}

// Returns null if the file does not exist or is corrupt, and an error if it cannot be read.
absl::StatusOr<JsonText> ReadVersion1Token(const std::string& path) {
  const absl::StatusOr<std::string> text = ReadFile(path);
  if (absl::IsNotFound(text.status())) return JsonText();
  ABSL_RETURN_IF_ERROR(text.status());
  return JsonText(JsonDoc::Parse(*text).value_or(JsonDoc()).root()["note"]);
}

// Version 0.1.0 closed a suspended launch as a failure, and kept its token in receipts/. The launch
// is reopened, so it is in doubt if the token is gone.
absl::Status MigrateVersion1Suspensions(OpenedRun& run) {
  Journal& journal = run.journal();
  std::vector<RecordedLaunch> closed_suspensions;
  for (const RecordedStep& step : run.history().steps()) {
    if (step.GetResult() == StepResult::kSuspended &&
        journal.GetLaunchState(step.latest().launch_id) == LaunchState::kClosed) {
      closed_suspensions.push_back(step.latest());
    }
  }
  for (const RecordedLaunch& launch : closed_suspensions) {
    ABSL_ASSIGN_OR_RETURN(const Entry entry, journal.ReadEntry(launch.entry));
    ABSL_RETURN_IF_ERROR(journal.Begin({.call = entry.call,
                                        .launch = {.id = launch.child_id,
                                                   .launch_id = launch.launch_id,
                                                   .started_at = launch.started_at_ms},
                                        .phase = entry.phase,
                                        .once = true}));
  }
  ABSL_ASSIGN_OR_RETURN(const History history, journal.GetHistory());
  for (const Intent& intent : history.unfinished) {
    if (intent.call.kind != kCommandKind || !intent.annotation.is_null()) continue;
    const std::string& launch_id = intent.launch.launch_id;
    for (const std::string& path : {run.paths().version1_receipts() + "/" + launch_id,
                                    GetLaunchDirectory(run.paths(), launch_id) + "/receipt.json"}) {
      ABSL_ASSIGN_OR_RETURN(const JsonText token, ReadVersion1Token(path));
      if (!token.is_null()) {
        ABSL_RETURN_IF_ERROR(journal.SaveResumeToken(launch_id, token));
      }
    }
  }
  return absl::OkStatus();
}

class LaunchRecovery {
 public:
  LaunchRecovery(OpenedRun& run, ProcessRunner engines, bool read_only, std::stop_token stop)
      : run_(run), engines_(std::move(engines)), read_only_(read_only), stop_(std::move(stop)) {}

  absl::StatusOr<RecoveredLaunch> operator()(const Intent& intent) {
    Launch launch = intent.launch;
    launch.directory = GetLaunchDirectory(run_.paths(), launch.launch_id);
    ABSL_ASSIGN_OR_RETURN(WorkResult result, intent.call.kind == kCommandKind
                                                 ? RecoverCommand(intent.call, launch)
                                                 : RecoverEngine(intent.call, launch));
    if (!result.outcome.ok()) return RecoveredLaunch{.annotation = result.note.ToJson()};
    if (result.outcome->finished())
      VerifyPass(StepStartNote::FromJson(intent.annotation.Doc().root()), result);
    return RecoveredLaunch{*std::move(result.outcome), result.note.ToJson()};
  }

 private:
  absl::StatusOr<WorkResult> RecoverCommand(const Call& call, const Launch& launch) {
    const ProcessLock lock{run_.paths().client_lock(), launch.launch_id};
    ABSL_ASSIGN_OR_RETURN(const bool is_running, ToStatus(IsProcessLockHeld(lock)));
    if (is_running && !read_only_) {
      PrintDiagnostic(absl::StrCat("waiting for '", call.label, "', which is still running"));
      // The client enforces the command's timeout.
      ABSL_ASSIGN_OR_RETURN(const WaitResult waited,
                            ToStatus(WaitForProcessLock(lock, Deadline::Never(), stop_)));
      if (waited == WaitResult::kStopped) return absl::CancelledError("cancelled");
    }
    const std::optional<CommandResult> saved =
        DecodeMessage<CommandResult>(ReadFile(GetCommandResultPath(launch)).value_or(""));
    // A client of version 0.1.0 saved its result as an engine does.
    if (!saved) return RecoverEngine(call, launch);
    WorkResult result = InterpretCommandResult(*saved, {}, launch);
    engines_.AnnounceRecovery(launch.id,
                              result.outcome.ok() ? std::optional(*result.outcome) : std::nullopt);
    return result;
  }

  // It also terminates what is left of a launch that has no result.
  absl::StatusOr<WorkResult> RecoverEngine(const Call& call, const Launch& launch) {
    const std::string path = GetResultPath(launch.directory);
    std::optional<Outcome> outcome;
    if (!read_only_) {
      if (IsProcessLockHeld({GetDirName(launch.directory) + "/engines.lock", launch.launch_id})
              .value_or(false)) {
        PrintDiagnostic(absl::StrCat("waiting for '", call.label, "', which is still running"));
      }
      ABSL_ASSIGN_OR_RETURN(outcome, engines_.Recover(call, launch, stop_));
    } else if (absl::StatusOr<Result> result = ReadResult(launch.id, path); result.ok()) {
      outcome = ToOutcome(launch.id, *std::move(result));
    }
    if (!outcome) return WorkResult{.outcome = absl::CancelledError()};
    struct stat info = {};
    stat(path.c_str(), &info);
    return WorkResult{*std::move(outcome),
                      {.ended_at_us = absl::ToUnixMicros(absl::TimeFromTimespec(info.st_mtim))}};
  }

  // Applies the conditions that the host would have checked before it recorded the pass.
  void VerifyPass(const StepStartNote& start, WorkResult& result) {
    const auto fail = [&](const char* reason, Effect effect) {
      const std::optional<Attempt> attempt = result.outcome->attempt;
      result.outcome = Outcome::Failed(reason, effect);
      result.outcome->attempt = attempt;
    };
    for (const TrackedPath& tracked : start.paths) {
      const PathState state = InspectTrackedPath(run_.workspace(), tracked);
      const bool has_changed_since = state.changed_at_ns / 1000 > result.note.ended_at_us;
      const bool is_output = tracked.role == TrackedPath::Role::kOutput;
      // The output may have been deleted after the step.
      if (is_output && state.digest.empty())
        return fail("a declared output is missing", Effect::kUnknown);
      result.note.final_digests.push_back(has_changed_since ? tracked.start_digest : state.digest);
    }
    if (start.has_check) fail("its check did not run", Effect::kUnknown);
  }

  OpenedRun& run_;
  ProcessRunner engines_;
  const bool read_only_;
  const std::stop_token stop_;
};

}  // namespace

absl::Status RecoverLaunches(OpenedRun& run, const ProcessRunner& engines, bool read_only,
                             const std::stop_token& stop) {
  ABSL_RETURN_IF_ERROR(MigrateVersion1Suspensions(run));
  ABSL_ASSIGN_OR_RETURN(const History history,
                        Recover(run.journal(), LaunchRecovery(run, engines, read_only, stop)));
  for (const Intent& intent : history.suspended)
    engines.AnnounceRecovery(intent.launch.id, std::nullopt);
  return absl::OkStatus();
}

}  // namespace baton::run

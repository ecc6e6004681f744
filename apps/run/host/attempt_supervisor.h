// Runs the program of one attempt, and serves its steps until both have ended.

#ifndef BATON_APPS_RUN_HOST_ATTEMPT_SUPERVISOR_H_
#define BATON_APPS_RUN_HOST_ATTEMPT_SUPERVISOR_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "baton/apps/run/host/program_environment.h"
#include "baton/apps/run/host/run_control.h"
#include "baton/apps/run/host/run_request.h"
#include "baton/apps/run/host/staleness.h"
#include "baton/apps/run/host/step_matcher.h"
#include "baton/apps/run/host/step_options.h"
#include "baton/apps/run/ui/progress_display.h"
#include "baton/base/process/stop_on_signal.h"
#include "baton/handoff/handoff.h"

namespace baton::run {

struct AttemptSetup {
  const RunRequest& request;
  const StepCommandParser& parse_command;
  const StopOnSignal& signals;
  const Endpoints& endpoints;
  const Handoff& handoff;
  ProgramEnvironment& environment;
  const UneditedSteps& unedited;
  // Its journal must be unlocked.
  OpenedRun& run;
};

struct AttemptResult {
  bool has_started = true;
  // The program's own.
  int exit_code = 0;
  std::optional<HaltReason> halt_reason;
  std::optional<StaleStep> stale_step;
  ProgressDisplay::Totals totals;
  bool is_replay_count_known = false;
  // Whether a step came through the host. Otherwise the program may have written the journal.
  bool has_hosted_steps = false;
  bool has_failed_launch = false;
  bool has_invalidated_step = false;
  absl::flat_hash_set<std::string> replayed_step_ids;
  std::vector<std::string> stdout_files;
};

// An error means that the program was not started. Only the main thread may call it.
absl::StatusOr<AttemptResult> SuperviseAttempt(const AttemptSetup& setup);

}  // namespace baton::run

#endif  // BATON_APPS_RUN_HOST_ATTEMPT_SUPERVISOR_H_

// Decides, before the program starts, whether an attempt may start.

#ifndef BATON_APPS_RUN_HOST_RESUME_GATE_H_
#define BATON_APPS_RUN_HOST_RESUME_GATE_H_

#include <stop_token>

#include "absl/status/statusor.h"
#include "baton/apps/run/host/change_tracker.h"
#include "baton/apps/run/host/resume_messages.h"
#include "baton/apps/run/host/step_matcher.h"

namespace baton::run {

struct ResumeContext {
  const RunRequest& request;
  OpenedRun& run;
  const NextAttempt& next;
  const CommandAdvisor& advisor;
  // CheckResume adds to it.
  UneditedSteps& unedited;
};

// Records the workspace's changes and the request's decisions. If a step still needs a decision, it
// asks on a terminal, and otherwise prints the table and returns false. A dry run always prints it.
absl::StatusOr<bool> CheckResume(const ResumeContext& context, const std::stop_token& stop);

// Prints the table for an attempt that stopped at the stale step `stale_step`.
void ReportStaleStep(const ResumeContext& context, StaleStep stale_step);

}  // namespace baton::run

#endif  // BATON_APPS_RUN_HOST_RESUME_GATE_H_

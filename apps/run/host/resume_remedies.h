// Finds the options under which a resume that has stale steps can start.

#ifndef BATON_APPS_RUN_HOST_RESUME_REMEDIES_H_
#define BATON_APPS_RUN_HOST_RESUME_REMEDIES_H_

#include <string>
#include <vector>

#include "baton/apps/run/host/resume_plan.h"
#include "baton/apps/run/host/step_decisions.h"

namespace baton::run {

// How many of the steps that a decision repeats are named.
inline constexpr size_t kMaxListedRepeats = 50;

struct Remedy {
  // Returns its options, quoted for a shell.
  std::string FormatOptions() const;

  StepDecisions decisions;
  std::vector<std::string> ignore_env;
  std::string description;
  // The at-most-once steps that it runs again, if `description` does not name them.
  std::string repeated_steps;
};

// The first one never replays a stale result. Returns none if `plan` has no stale step.
std::vector<Remedy> FindRemedies(OpenedRun& run, const ResumePlan& plan);

}  // namespace baton::run

#endif  // BATON_APPS_RUN_HOST_RESUME_REMEDIES_H_

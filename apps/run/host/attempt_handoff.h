// Makes the handoff of one attempt, and puts it in this process's environment for the program.

#ifndef BATON_APPS_RUN_HOST_ATTEMPT_HANDOFF_H_
#define BATON_APPS_RUN_HOST_ATTEMPT_HANDOFF_H_

#include "absl/status/statusor.h"
#include "baton/apps/engines/engine_specs.h"
#include "baton/apps/run/host/opened_run.h"
#include "baton/apps/run/protocol/endpoints.h"
#include "baton/handoff/handoff.h"

namespace baton::run {

engines::EngineSpecs GetEngineSpecs(const RunOptions& options);
absl::StatusOr<EngineCommand> MakeEngineCommand(const RunOptions& options);

// Reserves a new block of ids.
absl::StatusOr<Handoff> PublishOwnHandoff(OpenedRun& run, const Endpoints& endpoints);

// Applies `options` to the handoff of another host. They may not raise its budgets.
absl::StatusOr<Handoff> PublishGuestHandoff(const Handoff& outer, const RunOptions& options);

}  // namespace baton::run

#endif  // BATON_APPS_RUN_HOST_ATTEMPT_HANDOFF_H_

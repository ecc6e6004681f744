#include "baton/apps/run/host/attempt_handoff.h"

#include <cmath>
#include <cstdlib>

#include "baton/apps/engines/engine_specs.h"
#include "baton/base/file_util.h"
#include "baton/base/status.h"
#include "baton/handoff/host.h"
#include "baton/workflow/hosted.h"

namespace baton::run {
namespace {

constexpr int64_t kDefaultIdCount = 1'000'000;

HostOptions ApplyRunOptions(const RunOptions& options, HostOptions host) {
  if (options.has_jobs()) host.jobs = options.jobs();
  if (options.has_max_tokens()) host.max_tokens = options.max_tokens();
  if (options.has_max_cost_usd() && std::isfinite(options.max_cost_usd()))
    host.max_cost_usd = options.max_cost_usd();
  if (options.has_scope()) host.scope = options.scope();
  return host;
}

absl::StatusOr<Handoff> PublishHandoff(Coordinates coordinates, const HostOptions& host) {
  coordinates.extensions[kBatonExtension] = host.ToJson();
  ABSL_ASSIGN_OR_RETURN(const std::string document, WriteHandoff(coordinates));
  setenv(kHandoffVariable, document.c_str(), 1);
  const absl::StatusOr<std::optional<Handoff>> handoff = Handoff::FromEnvironment();
  ABSL_RETURN_IF_ERROR(handoff.status());
  return **handoff;
}

}  // namespace

engines::EngineSpecs GetEngineSpecs(const RunOptions& options) {
  return {{options.named_engines().begin(), options.named_engines().end()}, options.engine()};
}

absl::StatusOr<EngineCommand> MakeEngineCommand(const RunOptions& options) {
  return GetEngineSpecs(options).MakeCommand(
      options.launcher(),
      options.has_deadline_ms() ? absl::Milliseconds(options.deadline_ms()) : kDefaultDeadline);
}

absl::StatusOr<Handoff> PublishOwnHandoff(OpenedRun& run, const Endpoints& endpoints) {
  const RunOptions& options = run.state().options();
  ABSL_ASSIGN_OR_RETURN(const EngineCommand engine, MakeEngineCommand(options));
  Coordinates coordinates{.exe = engine.argv[0],
                          .child_args = {engine.argv.begin() + 1, engine.argv.end()},
                          .child_id = run.state().name() + "-{n}",
                          .journal = run.paths().journal(),
                          .events = run.paths().events(),
                          .deadline = engine.deadline};
  if (run.state().generation() > 0 && !PathExists(run.paths().ids())) {
    return RefusalError(run.paths().ids(),
                        " does not exist, so new ids could collide with earlier ones");
  }
  ABSL_ASSIGN_OR_RETURN(coordinates.ids, ReserveIds(run.paths().ids(), options.has_max_children()
                                                                           ? options.max_children()
                                                                           : kDefaultIdCount));
  return PublishHandoff(std::move(coordinates),
                        ApplyRunOptions(options, {.progress = endpoints.progress_file()}));
}

absl::StatusOr<Handoff> PublishGuestHandoff(const Handoff& outer, const RunOptions& options) {
  ABSL_ASSIGN_OR_RETURN(const HostOptions outer_options, HostOptions::Of(outer));
  const HostOptions merged = ApplyRunOptions(options, outer_options);
  if ((outer_options.max_tokens && merged.max_tokens > outer_options.max_tokens) ||
      (outer_options.max_cost_usd && merged.max_cost_usd > outer_options.max_cost_usd)) {
    return InvalidError("a budget may not exceed the one that the host set in WORKFLOW_HOST");
  }
  if (merged.ToJson() == outer_options.ToJson()) return outer;
  return PublishHandoff(outer.coordinates(), merged);
}

}  // namespace baton::run

// Runs or recovers one engine process.

#ifndef BATON_RUNNER_CHILD_H_
#define BATON_RUNNER_CHILD_H_

#include <optional>
#include <stop_token>

#include "absl/status/statusor.h"
#include "baton/runner/runner.h"

namespace baton {

Outcome MakeLaunchFailure(const std::string& id, std::string_view reason);

// `launch` has an id and an empty directory. The only error is Cancelled.
absl::StatusOr<Outcome> RunChild(const EngineCommand& engine, const Call& call,
                                 const Launch& launch, const std::stop_token& stop);

absl::StatusOr<std::optional<Outcome>> RecoverChild(const EngineCommand& engine,
                                                    const Launch& launch,
                                                    const std::stop_token& stop);

}  // namespace baton

#endif  // BATON_RUNNER_CHILD_H_

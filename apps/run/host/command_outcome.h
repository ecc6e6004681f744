// Interprets how a command ended.

#ifndef BATON_APPS_RUN_HOST_COMMAND_OUTCOME_H_
#define BATON_APPS_RUN_HOST_COMMAND_OUTCOME_H_

#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "baton/apps/run/protocol/client_protocol.h"
#include "baton/apps/run/store/step_records.h"
#include "baton/contract/call.h"
#include "baton/contract/runner.h"

namespace baton::run {

// How one launch of a step ended.
struct WorkResult {
  // An error is a cancellation.
  absl::StatusOr<Outcome> outcome;
  StepEndNote note;
  // Whether --retries applies.
  bool is_retryable = false;
  // Whether the step is launched again without using a retry, as after a usage limit.
  bool is_deferred = false;
};

// Returns `outcome` with the attempt of a launch that uses no tokens.
Outcome AddFreeAttempt(Outcome outcome, const Launch& launch);

// No failure reason in the result contains an argument. `argv` is empty if it is not known.
WorkResult InterpretCommandResult(const CommandResult& result, absl::Span<const std::string> argv,
                                  const Launch& launch);

// The file in a launch's directory to which its client saves a CommandResult.
std::string GetCommandResultPath(const Launch& launch);

}  // namespace baton::run

#endif  // BATON_APPS_RUN_HOST_COMMAND_OUTCOME_H_

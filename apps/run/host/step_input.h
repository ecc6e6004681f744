// The parts of a step that `exec` and `agent` derive from their options in the same way.

#ifndef BATON_APPS_RUN_HOST_STEP_INPUT_H_
#define BATON_APPS_RUN_HOST_STEP_INPUT_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "baton/apps/run/host/attempt_context.h"
#include "baton/apps/run/host/batch_item.h"

namespace baton::run {

enum class StdinSource {
  // /dev/null, a terminal, an empty stream, or the run's own stdin.
  kNone,
  // The script reads it too, as in a `while read` loop.
  kSharedWithScript,
  // A pipe or a file that was given to this step alone.
  kOwn,
};

StdinSource GetStdinSource(const ClientRequest& request);

// In each of these, `item` is null outside a batch.
absl::StatusOr<FileDeclarations> GetFileDeclarations(const CommonStepOptions& options,
                                                     const BatchItem* item);
// Returns the values of `item` that may name a file.
std::vector<std::string> ListItemFiles(const BatchItem* item);

RetryOptions GetRetryOptions(const CommonStepOptions& options);

}  // namespace baton::run

#endif  // BATON_APPS_RUN_HOST_STEP_INPUT_H_

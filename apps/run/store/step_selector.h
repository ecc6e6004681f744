#ifndef BATON_APPS_RUN_STORE_STEP_SELECTOR_H_
#define BATON_APPS_RUN_STORE_STEP_SELECTOR_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "baton/apps/run/store/step_history.h"

namespace baton::run {

struct SelectedStep {
  const StepRow* row;
  const RecordedStep* step;
  // False for an item that was selected through its batch.
  bool is_named_directly;
};

// Returns the steps that a STEP argument selects, in script order. `selector` is the first of these
// that matches: a row number, a label or child id, or a glob pattern of labels. No match is
// InvalidArgument.
absl::StatusOr<std::vector<SelectedStep>> SelectSteps(const std::vector<StepRow>& rows,
                                                      const std::string& selector);

// Returns a selector for exactly `row`: its label if possible, and otherwise its number.
std::string GetRowSelector(const std::vector<StepRow>& rows, const StepRow& row);

// Returns a selector for exactly `step`, which is in `row`.
std::string GetStepSelector(const std::vector<StepRow>& rows, const StepRow& row,
                            const RecordedStep& step);

}  // namespace baton::run

#endif  // BATON_APPS_RUN_STORE_STEP_SELECTOR_H_

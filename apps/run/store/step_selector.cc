#include "baton/apps/run/store/step_selector.h"

#include <fnmatch.h>

#include <algorithm>

#include "absl/functional/function_ref.h"
#include "absl/strings/numbers.h"
#include "baton/base/diagnostics.h"
#include "baton/base/status.h"

namespace baton::run {
namespace {

std::vector<SelectedStep> SelectByName(const std::vector<StepRow>& rows,
                                       absl::FunctionRef<bool(const std::string&)> matches,
                                       const std::string& child_id) {
  std::vector<SelectedStep> selected;
  for (const StepRow& row : rows) {
    const bool row_matches = matches(row.label);
    for (const RecordedStep* step : row.steps) {
      if (row_matches || matches(step->label) || step->latest().child_id == child_id) {
        selected.push_back({&row, step, row.batch == nullptr || !row_matches});
      }
    }
  }
  return selected;
}

}  // namespace

absl::StatusOr<std::vector<SelectedStep>> SelectSteps(const std::vector<StepRow>& rows,
                                                      const std::string& selector) {
  if (selector.empty()) return InvalidError("STEP is empty");
  std::vector<SelectedStep> selected;
  int number = 0;
  if (const auto row = absl::SimpleAtoi(selector, &number)
                           ? std::ranges::find(rows, number, &StepRow::number)
                           : rows.end();
      row != rows.end()) {
    for (const RecordedStep* step : row->steps)
      selected.push_back({&*row, step, row->batch == nullptr});
    return selected;
  }
  selected =
      SelectByName(rows, [&](const std::string& label) { return label == selector; }, selector);
  if (selected.empty()) {
    selected = SelectByName(
        rows,
        [&](const std::string& label) { return fnmatch(selector.c_str(), label.c_str(), 0) == 0; },
        selector);
  }
  if (selected.empty()) {
    return InvalidError("no step matches '", selector,
                        "'. `baton status` lists the numbers and labels of the steps");
  }
  return selected;
}

std::string GetRowSelector(const std::vector<StepRow>& rows, const StepRow& row) {
  // Counting is linear, so long tables use numbers.
  constexpr size_t kMaxRowsForLabels = 1000;
  const std::string& label = row.label;
  size_t number = 0;
  const bool is_usable =
      !label.empty() && label[0] != '-' && label.size() <= 32 &&
      !absl::SimpleAtoi(label, &number) && EscapeControlCharacters(label) == label &&
      rows.size() <= kMaxRowsForLabels && std::ranges::all_of(rows, [&](const StepRow& other) {
        return &other == &row ||
               (other.label != label &&
                std::ranges::count(other.steps, label, &RecordedStep::label) == 0);
      });
  return is_usable ? label : absl::StrCat(row.number);
}

std::string GetStepSelector(const std::vector<StepRow>& rows, const StepRow& row,
                            const RecordedStep& step) {
  return row.batch == nullptr ? GetRowSelector(rows, row) : step.latest().child_id;
}

}  // namespace baton::run

#include "baton/apps/run/host/resume_remedies.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "baton/apps/run/host/change_tracker.h"
#include "baton/apps/run/store/step_selector.h"
#include "baton/base/string_util.h"

namespace baton::run {
namespace {

using StepFilter = absl::FunctionRef<bool(const PlannedStep&)>;

bool IsStale(const PlannedStep& planned) { return planned.action == PlannedAction::kStale; }
bool NeedsRedo(const PlannedStep& planned) {
  return IsStale(planned) || (planned.follows_stale_step && !planned.step->IsApproval());
}
// A step that has a redo runs again whatever selects its batch.
bool IsUndecidedPass(const PlannedStep& planned) {
  return planned.step->GetResult() == StepResult::kPassed &&
         planned.step->decision != Decision::kRedo;
}

struct Selection {
  std::vector<std::string> selectors;
  std::vector<std::string> labels;
};

// Selects the passed steps that satisfy `filter`, from `first_row` on. Part of a batch is selected
// by item.
Selection SelectPassedSteps(const ResumePlan& plan, StepFilter filter, size_t first_row = 0) {
  Selection selection;
  for (const auto& [row, steps] :
       std::views::zip(plan.rows, plan.steps) | std::views::drop(first_row)) {
    auto passed = steps | std::views::filter(IsUndecidedPass);
    // --redo of a batch would also settle its items in doubt.
    const bool has_unsettled_step = std::ranges::any_of(row.steps, &RecordedStep::IsUnsettled);
    if (!passed.empty() && std::ranges::all_of(passed, filter) && !has_unsettled_step) {
      selection.selectors.push_back(GetRowSelector(plan.rows, row));
      selection.labels.push_back(
          row.batch == nullptr
              ? row.label
              : absl::StrCat(row.label, " (", std::ranges::distance(passed), " items)"));
      continue;
    }
    for (const PlannedStep& planned : passed | std::views::filter(filter)) {
      selection.selectors.push_back(GetStepSelector(plan.rows, row, *planned.step));
      selection.labels.push_back(planned.step->label);
    }
  }
  return selection;
}

Remedy MakeRerunRemedy(const ResumePlan& plan) {
  const size_t first_row =
      std::ranges::find_if(plan.steps,
                           [](const auto& steps) { return std::ranges::any_of(steps, IsStale); }) -
      plan.steps.begin();
  const auto is_unaffected = [](const PlannedStep& planned) {
    return planned.action == PlannedAction::kReplay && !planned.follows_stale_step;
  };
  const Selection redone = SelectPassedSteps(plan, NeedsRedo);
  const Selection kept = SelectPassedSteps(plan, is_unaffected, first_row);
  Remedy remedy;
  if (redone.selectors.size() > std::max<size_t>(kept.selectors.size(), 1)) {
    remedy.decisions = {.keep = kept.selectors,
                        .from = GetRowSelector(plan.rows, plan.rows[first_row])};
    remedy.description =
        absl::StrCat("run ", plan.rows[first_row].label, " and the later steps again",
                     kept.labels.empty() ? "" : ", except ", SummarizeNames(kept.labels));
  } else {
    remedy.decisions = {.redo = redone.selectors};
    remedy.description =
        absl::StrCat("run ", SummarizeNames(redone.labels, kMaxListedRepeats), " again");
  }
  return remedy;
}

Remedy MakeKeepRemedy(const ResumePlan& plan) {
  const auto is_certainly_stale = [](const PlannedStep& planned) {
    return IsStale(planned) && (planned.stale_reasons & ~kUncertainReasons).any();
  };
  const auto is_possibly_stale = [&](const PlannedStep& planned) {
    return IsStale(planned) && !is_certainly_stale(planned);
  };
  const Selection kept = SelectPassedSteps(plan, is_certainly_stale);
  const bool keeps_all = !SelectPassedSteps(plan, is_possibly_stale).selectors.empty();
  return {.decisions = {.keep = kept.selectors, .keep_all = keeps_all},
          .description = keeps_all ? "the change affects none of them"
                                   : absl::StrCat("replay the recorded result of ",
                                                  SummarizeNames(kept.labels))};
}

// Returns the step that alone is stale, if a new step may have been taken for an edit of it.
const PlannedStep* FindPossiblyUneditedStep(const ResumePlan& plan) {
  auto stale_steps = plan.steps | std::views::join | std::views::filter(IsStale);
  const PlannedStep& first = *stale_steps.begin();
  return std::ranges::distance(stale_steps) == 1 && first.may_follow_new_step ? &first : nullptr;
}

bool HasScriptGainedSteps(const RunState& state, const RecordedStep& step) {
  const RunAttempt* recorded = FindAttempt(state, step.latest().attempt);
  return recorded != nullptr &&
         recorded->step_command_count() < state.attempts().rbegin()->step_command_count();
}

// Returns std::nullopt unless variables are all that makes the steps stale.
std::optional<Remedy> MakeIgnoreRemedy(const ResumePlan& plan) {
  std::set<std::string> variables;
  for (const PlannedStep& planned : plan.steps | std::views::join) {
    // A repeatable step that runs again for a variable makes the later steps stale.
    variables.insert_range(planned.changed_variables);
    const StaleReasons explained(planned.changed_variables.empty()
                                     ? 1 << kUpstreamStepRan
                                     : 1 << kUpstreamStepRan | 1 << kDefinitionChanged);
    if (IsStale(planned) && (planned.stale_reasons & ~explained).any()) return std::nullopt;
  }
  if (variables.empty() || variables.begin()->starts_with('(')) return std::nullopt;
  return Remedy{.ignore_env = {absl::StrJoin(variables, ",")},
                .description = variables.size() == 1 ? "no step depends on this variable"
                                                     : "no step depends on these variables"};
}

}  // namespace

std::string Remedy::FormatOptions() const {
  std::vector<std::string> words;
  if (decisions.from) words = {"--from", *decisions.from};
  if (decisions.keep_all) words.emplace_back("--keep-all");
  for (const auto& [flag, values] :
       {std::pair("--redo", &decisions.redo), std::pair("--keep", &decisions.keep),
        std::pair("--approve", &decisions.approve),
        std::pair("--insert-before", &decisions.insert_before),
        std::pair("--ignore-env", &ignore_env)}) {
    for (const std::string& value : *values) words.insert(words.end(), {flag, value});
  }
  return ShellJoin(words);
}

std::vector<Remedy> FindRemedies(OpenedRun& run, const ResumePlan& plan) {
  if (!plan.Contains(PlannedAction::kStale)) return {};
  std::vector<Remedy> remedies = {MakeRerunRemedy(plan), MakeKeepRemedy(plan)};
  const Selection repeated = SelectPassedSteps(plan, [](const PlannedStep& planned) {
    return NeedsRedo(planned) && planned.has_lasting_effect;
  });
  if (remedies[0].decisions.from)
    remedies[0].repeated_steps = SummarizeNames(repeated.labels, kMaxListedRepeats);
  if (std::optional<Remedy> remedy = MakeIgnoreRemedy(plan)) remedies.push_back(*std::move(remedy));
  if (const PlannedStep* planned = FindPossiblyUneditedStep(plan)) {
    const Selection stale = SelectPassedSteps(plan, IsStale);
    remedies.insert(
        HasScriptGainedSteps(run.state(), *planned->step) ? remedies.begin() : remedies.end(),
        {.decisions = {.insert_before = stale.selectors},
         .description =
             absl::StrCat(stale.labels[0], " was not edited, and the step that stopped is new")});
  }
  return remedies;
}

}  // namespace baton::run

#include "baton/apps/run/host/step_decisions.h"

#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <map>

#include "absl/container/flat_hash_map.h"
#include "baton/apps/run/host/staleness.h"
#include "baton/apps/run/store/step_selector.h"
#include "baton/base/file_util.h"
#include "baton/base/status.h"
#include "baton/workflow/recovery.h"

namespace baton::run {
namespace {

// A more specific option overrides a less specific one.
enum class Specificity { kAllSteps, kBatch, kStep };

struct Choice {
  Decision decision = Decision::kNone;
  Specificity specificity = Specificity::kAllSteps;
};
using Choices = absl::flat_hash_map<const RecordedStep*, Choice>;

bool IsApplicable(Decision decision, const SelectedStep& selected) {
  const RecordedStep& step = *selected.step;
  if (decision == Decision::kApprove) return step.IsApproval();
  // Keeping a batch says nothing about whether one of its items had its effect.
  if (step.IsUnsettled()) return decision == Decision::kRedo || selected.is_named_directly;
  return decision == Decision::kRedo || step.GetResult() == StepResult::kPassed;
}

absl::Status ChooseNamed(const std::vector<StepRow>& rows, const std::string& selector,
                         Decision decision, Choices& choices) {
  ABSL_ASSIGN_OR_RETURN(std::vector<SelectedStep> selection, SelectSteps(rows, selector));
  const bool is_batch = !selection[0].is_named_directly;
  // Only naming a step alone takes back an earlier redo.
  const bool spares_redos = decision == Decision::kKeep && (is_batch || selection.size() > 1);
  std::erase_if(selection, [&](const SelectedStep& selected) {
    return !IsApplicable(decision, selected) ||
           (spares_redos && selected.step->decision == Decision::kRedo);
  });
  if (selection.empty() && decision == Decision::kApprove)
    return InvalidError("--approve: '", selector, "' is not a `baton approve` step");
  if (selection.empty() && !spares_redos && !is_batch)
    return InvalidError("--keep: '", selector, "' has not passed, so it has no result to keep");
  for (const SelectedStep& selected : selection) {
    const Choice choice{decision,
                        selected.is_named_directly ? Specificity::kStep : Specificity::kBatch};
    Choice& current = choices[selected.step];
    if (current.specificity == choice.specificity && current.decision != decision) {
      return InvalidError("'", selected.step->label,
                          "' is selected by more than one of --redo, --keep and --approve");
    }
    if (current.specificity <= choice.specificity) current = choice;
  }
  return absl::OkStatus();
}

absl::StatusOr<Choices> ChooseDecisions(const std::vector<StepRow>& rows,
                                        const StepDecisions& decisions) {
  Choices choices;
  int first_redone_row = INT_MAX;
  if (decisions.from) {
    ABSL_ASSIGN_OR_RETURN(const std::vector<SelectedStep> selection,
                          SelectSteps(rows, *decisions.from));
    first_redone_row = selection[0].row->number;
  }
  for (const StepRow& row : rows) {
    if (!decisions.from && !decisions.keep_all) break;
    for (const RecordedStep* step : row.steps) {
      const bool is_redone = row.number >= first_redone_row;
      // A step whose check may yet settle it needs a decision about the changes as well.
      const bool may_be_kept =
          !step->IsApproval() && (step->GetResult() == StepResult::kPassed || step->IsUnsettled());
      if (is_redone ? step->GetResult() == StepResult::kPassed : may_be_kept) {
        choices[step].decision = is_redone ? Decision::kRedo : Decision::kKeepUnchanged;
      }
    }
  }
  for (const auto& [selectors, decision] :
       {std::pair(&decisions.redo, Decision::kRedo), std::pair(&decisions.keep, Decision::kKeep),
        std::pair(&decisions.approve, Decision::kApprove)}) {
    for (const std::string& selector : *selectors) {
      ABSL_RETURN_IF_ERROR(ChooseNamed(rows, selector, decision, choices));
    }
  }
  return choices;
}

absl::Status SettleStep(OpenedRun& run, const RecordedStep& step, Decision decision) {
  if (decision == Decision::kKeep) {
    std::vector<TrackedPath> paths = step.paths;
    return RecordAsPassed(run, step, paths).status();
  }
  if (decision != Decision::kRedo) return absl::OkStatus();
  ABSL_ASSIGN_OR_RETURN(const Intent intent, FindOpenIntent(run.journal(), step));
  return ResolveAsRerun(run.journal(), intent);
}

}  // namespace

absl::Status RecordDecisions(OpenedRun& run, const StepHistory& history,
                             const StepDecisions& decisions, int attempt,
                             const std::set<const RecordedStep*>& unaffected_steps) {
  if (decisions.empty()) return absl::OkStatus();
  const std::vector<StepRow> rows = history.ListRows();
  ABSL_ASSIGN_OR_RETURN(const Choices choices, ChooseDecisions(rows, decisions));
  std::map<Decision, std::vector<std::string>> step_ids;
  BaselineNote baseline;
  for (const RecordedStep& step : history.steps()) {
    const auto choice = choices.find(&step);
    if (choice == choices.end()) continue;
    const bool is_exception =
        choice->second.decision == Decision::kKeep && unaffected_steps.contains(&step);
    const Decision decision = is_exception ? Decision::kKeepUnchanged : choice->second.decision;
    if (step.IsUnsettled()) {
      ABSL_RETURN_IF_ERROR(SettleStep(run, step, decision));
    }
    step_ids[decision].push_back(step.id);
    if (decision == Decision::kKeep && !step.paths.empty())
      baseline.steps.push_back({step.id, DigestTrackedPaths(run.workspace(), step.paths)});
  }
  for (auto& [decision, ids] : step_ids) {
    ABSL_RETURN_IF_ERROR(
        run.Annotate(DecisionNote{decision, attempt, std::move(ids), GetUserName()}));
  }
  return baseline.steps.empty() ? absl::OkStatus() : run.Annotate(baseline);
}

absl::StatusOr<Intent> FindOpenIntent(const Journal& journal, const RecordedStep& step) {
  ABSL_ASSIGN_OR_RETURN(History history, journal.GetHistory());
  for (std::vector<Intent>* intents : {&history.in_doubt, &history.suspended}) {
    for (Intent& intent : *intents) {
      if (intent.launch.launch_id == step.latest().launch_id) return std::move(intent);
    }
  }
  return RefusalError("'", step.label, "' is no longer in doubt");
}

absl::StatusOr<StoredStdout> RecordAsPassed(OpenedRun& run, const RecordedStep& step,
                                            std::vector<TrackedPath>& paths) {
  ABSL_ASSIGN_OR_RETURN(const Intent intent, FindOpenIntent(run.journal(), step));
  const std::string& launch_id = intent.launch.launch_id;
  const StoredStdout output{.launch_id = launch_id,
                            .size = GetFileSize(run.paths().stdout_copy(launch_id)),
                            .is_resolved = true};
  const RunAttempt* attempt = FindAttempt(run.state(), step.latest().attempt);
  int64_t ended_at_us = step.latest().ended_at_us;
  if (ended_at_us == 0 && attempt != nullptr) ended_at_us = attempt->ended_at_us();
  StepEndNote note;
  for (TrackedPath& tracked : paths) {
    const PathState state = InspectTrackedPath(run.workspace(), tracked);
    const bool is_own_write =
        tracked.role == TrackedPath::Role::kOutput || state.changed_at_ns / 1000 <= ended_at_us;
    tracked.final_digest = is_own_write ? state.digest : tracked.start_digest;
    note.final_digests.push_back(tracked.final_digest);
  }
  const JsonText report =
      step.IsCommand() ? output.ToJson() : JsonText::Parse(kResolvedReport).value_or(JsonText());
  ABSL_RETURN_IF_ERROR(ResolveAsPassed(run.journal(), intent, report, note.ToJson()));
  return output;
}

std::string GetUserName() {
  passwd entry{};
  passwd* found = nullptr;
  char buffer[4096];
  getpwuid_r(getuid(), &entry, buffer, sizeof buffer, &found);
  return found != nullptr ? found->pw_name : absl::StrCat("uid ", getuid());
}

}  // namespace baton::run

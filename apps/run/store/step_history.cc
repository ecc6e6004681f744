#include "baton/apps/run/store/step_history.h"

#include <algorithm>
#include <array>

#include "absl/functional/overload.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "baton/journal/launch_table.h"

namespace baton::run {
namespace {

using journal_internal::GetEffect;
using journal_internal::GetNextState;
using journal_internal::LaunchEvent;

// Version 0.1.0 recorded a suspended launch as a failure with this reason.
constexpr std::string_view kVersion1SuspensionReason = "its end is not known yet";

std::string DescribeFailure(const Record& record) {
  return Outcome{.kind = record.kind, .reason = record.payload.Str()}.Describe();
}

void ResetResult(RecordedStep& step) {
  step.stored_stdout = {};
  step.background_processes.clear();
  step.decision = Decision::kNone;
  step.was_kept = false;
  step.kept_definition.reset();
  step.edit.reset();
  step.replaced_by = nullptr;
}

}  // namespace

int GetRerunAttempt(const RecordedStep& step, int attempt) {
  if (step.launches.empty() || step.GetResult() != StepResult::kPassed) return step.rerun_attempt;
  return step.decision == Decision::kRedo ? step.decision_attempt : attempt;
}

std::string_view GetResultName(StepResult result) {
  constexpr std::array<std::string_view, 6> kNames = {"unfinished", "suspended", "in doubt",
                                                      "failed",     "waiting",   "passed"};
  return kNames[static_cast<size_t>(result)];
}

std::string DescribeResults(const StepRow& row) {
  if (row.batch == nullptr) return std::string(GetResultName(row.steps[0]->GetResult()));
  std::map<StepResult, int64_t, std::greater<>> counts;
  for (const RecordedStep* step : row.steps) ++counts[step->GetResult()];
  return absl::StrJoin(counts, ", ", [](std::string* output, const auto& count) {
    absl::StrAppend(output, count.second, " ", GetResultName(count.first));
  });
}

StepResult RecordedStep::GetResult() const {
  switch (latest().state) {
    case LaunchState::kStarted:
      return StepResult::kUnfinished;
    case LaunchState::kSuspended:
      return StepResult::kSuspended;
    case LaunchState::kInDoubt:
      return StepResult::kInDoubt;
    case LaunchState::kClosed:
      break;
  }
  if (latest().outcome == Outcome::Kind::kFinished) return StepResult::kPassed;
  return latest().is_waiting ? StepResult::kWaiting : StepResult::kFailed;
}

void UpstreamPasses::Add(int attempt, int known_attempt, const Position& end,
                         const std::string& label) {
  const auto [pass, is_new] = earliest_.try_emplace({attempt, known_attempt}, end, label);
  if (!is_new && end < pass->second.first) pass->second = {end, label};
}

std::optional<std::string> UpstreamPasses::Find(const RecordedStep& step) const {
  const bool is_kept =
      step.decision == Decision::kKeep || step.decision == Decision::kKeepUnchanged;
  for (auto it = earliest_.lower_bound({step.latest().attempt + 1, 0}); it != earliest_.end();
       ++it) {
    const bool is_covered = is_kept && it->first.second <= step.decision_attempt;
    if (!is_covered && it->second.first < step.start) return it->second.second;
  }
  return std::nullopt;
}

void StepHistory::ApplyRecord(const Record& record, Extent extent) {
  ++record_index_;
  const journal_internal::RecordEffect effect = GetEffect(record);
  if (effect.event == LaunchEvent::kBegin) {
    open_launches_[effect.launch_id] = &BeginLaunch(record);
    return;
  }
  const auto open = open_launches_.find(effect.launch_id);
  if (open == open_launches_.end()) {
    if (record.is_entry()) {
      RecordedStep& step = BeginLaunch(record);
      step.launches.back().state = LaunchState::kClosed;
      EndLaunch(step, record, extent);
    } else if (std::optional<RunNote> note = DecodeRunNote(record.annotation)) {
      ApplyNote(*std::move(note));
    }
    return;
  }
  RecordedStep& step = *open->second;
  RecordedLaunch& launch = step.launches.back();
  // A step of version 0.1.0 that has since had another launch.
  if (launch.launch_id != effect.launch_id) return;
  launch.state = GetNextState(launch.state, effect.event);
  if (effect.event == LaunchEvent::kDoubt || effect.event == LaunchEvent::kEnd)
    EndLaunch(step, record, extent);
  if (launch.state == LaunchState::kClosed) open_launches_.erase(open);
}

RecordedStep& StepHistory::FindOrAddStep(const StepStartNote& note,
                                         const StepDefinition& definition,
                                         const std::string& launch_id) {
  if (RecordedStep* step = FindStep(note.step_id.empty() ? launch_id : note.step_id)) return *step;
  if (note.attempt == 0) {
    const auto unpassed = unpassed_unannotated_steps_.extract(definition.GetLookupKey());
    if (!unpassed.empty() && unpassed.mapped()->latest().attempt == 0 &&
        unpassed.mapped()->GetResult() != StepResult::kPassed) {
      return *unpassed.mapped();
    }
  }
  RecordedStep& step = steps_.emplace_back(RecordedStep{.id = launch_id});
  steps_by_id_[step.id] = &step;
  return step;
}

RecordedStep& StepHistory::BeginLaunch(const Record& record) {
  StepStartNote note =
      record.is_intent() ? StepStartNote::FromJson(record.annotation) : StepStartNote();
  StepDefinition definition = StepDefinition::FromCall(record.call);
  const std::string launch_id =
      record.is_intent() ? record.begun_launch.Str() : absl::StrCat("@", record_index_);
  RecordedStep& step = FindOrAddStep(note, definition, launch_id);
  step.rerun_attempt = GetRerunAttempt(step, note.attempt);
  ResetResult(step);
  if (RecordedStep* replaced = FindStep(note.replaced_step_id);
      replaced != nullptr && replaced != &step) {
    step.rerun_attempt = GetRerunAttempt(*replaced, note.attempt);
    replaced->replaced_by = &step;
    // A decision about the edit is now carried out.
    if (std::exchange(replaced->edit, std::nullopt)) replaced->decision = Decision::kNone;
  }

  step.label = record.call.label.Str();
  step.phase = record.phase.Str();
  step.program = std::move(note.program);
  step.item = definition.item.empty() ? std::move(note.item) : definition.item;
  step.is_repeatable = !record.line["once"].is_true();
  step.has_declared_dependencies = note.has_declared_dependencies;
  step.has_check = note.has_check;
  step.paths = std::move(note.paths);
  step.repository_directory = std::move(note.repository_directory);
  if (note.attempt > 0) {
    if (step.start != note.position) step.end.clear();
    step.start = std::move(note.position);
    const auto batch = batches_by_id_.find(note.batch_id);
    step.batch = batch == batches_by_id_.end() ? nullptr : batch->second;
  } else if (step.start.empty()) {
    step.start = AppendPosition();
    if (const std::string& pattern = definition.batch_pattern; !pattern.empty()) {
      const auto batch = batches_by_id_.find(pattern);
      step.batch = batch != batches_by_id_.end()
                       ? batch->second
                       : &AddBatch({pattern, pattern, step.label.substr(0, step.label.rfind(" #")),
                                    "", step.start});
      step.start = step.batch->note.position;
    }
  }
  NotePosition(note.attempt, step.start);
  step.definition = std::move(definition);
  step.launches.push_back(
      {.launch_id = launch_id,
       .child_id = (record.is_intent() ? record.line["child"] : record.attempt_id).Str(),
       .attempt = note.attempt,
       .state = LaunchState::kStarted,
       .run_reason = std::move(note.reason),
       .started_at_ms = record.started_at.Int().value_or(0)});
  return step;
}

void StepHistory::EndLaunch(RecordedStep& step, const Record& record, Extent extent) {
  RecordedLaunch& launch = step.launches.back();
  StepEndNote note = StepEndNote::FromJson(record.annotation);
  // A decision about a launch in doubt does not move its end.
  const bool has_ended_before = !launch.failure.empty();
  if (!has_ended_before) {
    // A launch whose end was not seen overlapped whatever else its attempt started.
    step.end = std::max(step.end, note.position.empty() ? last_position_by_attempt_[launch.attempt]
                                                        : note.position);
    if (launch.attempt == 0 && step.launches.size() == 1) step.end = AppendPosition();
    NotePosition(launch.attempt, step.end);
    launch.ended_at_us =
        note.ended_at_us != 0
            ? note.ended_at_us
            : std::min<int64_t>(record.finished_at.Int().value_or(0), INT64_MAX / 1000) * 1000;
    launch.failure = "it was cancelled, or its result was lost";
  }
  if (step.batch != nullptr) {
    Position& batch_end = batches_by_id_.at(step.batch->note.id)->end;
    batch_end = std::max(batch_end, step.end);
  }
  step.result_index = record_index_;
  launch.is_waiting = note.is_waiting;
  if (note.exit_code) launch.exit_code = note.exit_code;
  if (record.is_entry()) {
    launch.outcome = record.kind;
    launch.entry = extent;
    launch.failure = record.kind == Outcome::Kind::kFinished ? "" : DescribeFailure(record);
  }
  if (const std::optional<Attempt> usage = record.GetUsage()) launch.usage.Add(*usage);
  if (launch.attempt == 0 && launch.failure.starts_with(kVersion1SuspensionReason) &&
      !has_ended_before) {
    launch.state = LaunchState::kSuspended;
  }
  if (step.GetResult() != StepResult::kPassed) {
    if (launch.attempt == 0) unpassed_unannotated_steps_[step.definition.GetLookupKey()] = &step;
    return;
  }
  if (step.IsCommand()) step.stored_stdout = StoredStdout::FromJson(record.payload);
  for (size_t i = 0; i < std::min(step.paths.size(), note.final_digests.size()); ++i) {
    step.paths[i].final_digest = std::move(note.final_digests[i]);
  }
  step.background_processes = std::move(note.background_processes);
  step.boot_id = std::move(note.boot_id);
  const int known_attempt =
      step.rerun_attempt != 0 ? std::exchange(step.rerun_attempt, 0) : launch.attempt;
  // An approval changes no file.
  if (!step.IsApproval()) upstream_passes_.Add(launch.attempt, known_attempt, step.end, step.label);
}

void StepHistory::ApplyDecision(const DecisionNote& note, RecordedStep& step) const {
  const bool has_stronger_decision =
      step.decision == Decision::kRedo ||
      (step.decision == Decision::kKeep && step.decision_attempt == note.attempt);
  if (note.decision != Decision::kKeepUnchanged || !has_stronger_decision) {
    step.decision = note.decision;
    step.decision_attempt = note.attempt;
    step.decision_user = note.user;
  }
  step.decision_index = record_index_;
  step.was_kept |= note.decision == Decision::kKeep;
}

void StepHistory::ApplyNote(RunNote note) {
  std::visit(absl::Overload{[&](BatchNote& batch) { AddBatch(batch); },
                            [&](WorkspaceChangeNote& change) {
                              std::erase_if(workspace_changes_,
                                            [&](const WorkspaceChange& earlier) {
                                              return earlier.note.attempt == change.attempt;
                                            });
                              if (!change.summary.empty())
                                workspace_changes_.push_back({std::move(change), record_index_});
                            },
                            [&](DecisionNote& decision) {
                              for (const std::string& id : decision.step_ids) {
                                if (RecordedStep* step = FindStep(id))
                                  ApplyDecision(decision, *step);
                              }
                            },
                            [&](BaselineNote& baseline) {
                              for (BaselineNote::Step& update : baseline.steps) {
                                RecordedStep* step = FindStep(update.id);
                                if (step == nullptr || step->paths.size() != update.digests.size())
                                  continue;
                                for (size_t i = 0; i < step->paths.size(); ++i)
                                  step->paths[i].final_digest = std::move(update.digests[i]);
                              }
                            },
                            [&](KeptDefinitionNote& kept) {
                              if (RecordedStep* step = FindStep(kept.step_id))
                                step->kept_definition = std::move(kept);
                            },
                            [&](EditNote& edit) {
                              if (RecordedStep* step = FindStep(edit.step_id))
                                step->edit = std::move(edit);
                            },
                            [&](LabelNote& renamed) {
                              if (RecordedStep* step = FindStep(renamed.step_id))
                                step->label = std::move(renamed.label);
                            },
                            [&](UneditedNote& unedited) {
                              if (RecordedStep* step = FindStep(unedited.step_id)) {
                                step->replaced_by = nullptr;
                                step->kept_definition.reset();
                              }
                            }},
             note);
}

RecordedBatch& StepHistory::AddBatch(const BatchNote& note) {
  const auto replaced = batches_by_id_.find(note.replaced_batch_id);
  RecordedBatch& batch = batches_.emplace_back(
      note, replaced == batches_by_id_.end() ? nullptr : replaced->second, note.position);
  batches_by_id_[note.id] = &batch;
  last_position_ = std::max(last_position_, note.position);
  return batch;
}

RecordedStep* StepHistory::FindStep(const std::string& id) {
  const auto found = steps_by_id_.find(id);
  return found == steps_by_id_.end() ? nullptr : found->second;
}

Position StepHistory::AppendPosition() {
  return {last_position_.empty() ? 1 : last_position_[0] + 1};
}

void StepHistory::NotePosition(int attempt, const Position& position) {
  last_position_ = std::max(last_position_, position);
  Position& last = last_position_by_attempt_[attempt];
  last = std::max(last, position);
}

void StepHistory::LinkSupersededFailures() {
  absl::flat_hash_map<std::string, std::vector<RecordedStep*>> failures;
  const auto get_identity = [](const RecordedStep& step) {
    return absl::StrCat(step.definition.GetLookupKey(), step.definition.environment,
                        step.definition.scope);
  };
  for (RecordedStep& step : steps_) {
    step.superseded_by = nullptr;
    if (step.batch != nullptr) continue;
    if (step.GetResult() == StepResult::kFailed) failures[get_identity(step)].push_back(&step);
  }
  if (failures.empty()) return;
  for (const RecordedStep& step : steps_) {
    if (step.batch != nullptr || step.GetResult() != StepResult::kPassed) continue;
    const auto identical = failures.find(get_identity(step));
    if (identical == failures.end()) continue;
    std::erase_if(identical->second, [&](RecordedStep* failure) {
      // A failure that overlapped the pass is another branch's own step.
      const bool was_retried =
          failure->latest().attempt < step.latest().attempt || failure->end < step.start;
      if (failure->result_index < step.result_index && was_retried) failure->superseded_by = &step;
      return failure->superseded_by != nullptr;
    });
  }
}

std::vector<StepRow> StepHistory::ListRows() const {
  std::vector<StepRow> rows;
  absl::flat_hash_map<const RecordedBatch*, size_t> batch_rows;
  for (const RecordedStep& step : steps_) {
    if (step.replaced_by != nullptr || step.superseded_by != nullptr) continue;
    const size_t index = step.batch == nullptr
                             ? rows.size()
                             : batch_rows.try_emplace(step.batch, rows.size()).first->second;
    if (index == rows.size()) {
      rows.push_back({.label = step.batch == nullptr ? step.label : step.batch->note.label,
                      .batch = step.batch});
    }
    rows[index].steps.push_back(&step);
  }
  std::ranges::stable_sort(rows, {}, [](const StepRow& row) -> const Position& {
    return row.batch != nullptr ? row.batch->note.position : row.steps[0]->start;
  });
  for (int number = 0; StepRow& row : rows) row.number = ++number;
  return rows;
}

}  // namespace baton::run

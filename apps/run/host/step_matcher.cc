#include "baton/apps/run/host/step_matcher.h"

#include <algorithm>
#include <chrono>

#include "absl/strings/str_cat.h"
#include "baton/base/digest.h"

namespace baton::run {
namespace {

using Kind = StepMatch::Kind;

// How long another branch of the script has to reach its next recorded step.
constexpr std::chrono::seconds kBranchTimeout(2);
// How many steps with the same arguments are compared to find the one with the closest environment.
constexpr int kMaxComparedSteps = 16;

std::string GetLabelKey(bool has_passed, std::string_view kind, std::string_view label) {
  return absl::StrCat(has_passed, kind == kCommandKind, "label ", label);
}

std::string GetProgramKey(bool has_passed, std::string_view program) {
  return absl::StrCat(has_passed, "program ", program);
}

// Version 0.1.0 did not record programs, so its commands may have had any.
constexpr std::string_view kAnyProgram = "*";

std::string_view GetProgram(const RecordedStep& step) {
  if (step.latest().attempt > 0 || step.definition.kind == kSocketStepKind) return step.program;
  return step.IsCommand() ? kAnyProgram : step.definition.kind;
}

}  // namespace

bool IsFailureReplayed(const RecordedStep& step) {
  if (step.latest().outcome == Outcome::Kind::kSkipped) return true;
  const RecordedStep* pass = step.superseded_by;
  return pass != nullptr && !pass->is_repeatable && !pass->was_kept && step.latest().outcome &&
         step.latest().attempt == pass->latest().attempt;
}

StepMatcher::StepMatcher(const StepHistory& history, EnvironmentStore& environments, int attempt,
                         UneditedSteps unedited, bool is_program_changed)
    : history_(history),
      environments_(environments),
      attempt_(attempt),
      unedited_(std::move(unedited)),
      is_program_changed_(is_program_changed),
      upstream_passes_(history.upstream_passes()) {
  const MutexLock lock(mutex_);
  by_key_.reserve(history.steps().size());
  // Among identical steps, a result is used before anything runs again. A standing refusal by an
  // engine comes after the passes, as in a journal's own replay.
  const auto get_rank = [](const RecordedStep& step) {
    if (step.replaced_by != nullptr) return 3;
    if (step.latest().outcome == Outcome::Kind::kSkipped) return 1;
    return step.HasPassed() || step.IsUnsettled() || IsFailureReplayed(step) ? 0 : 2;
  };
  for (int rank = 0; rank <= 3; ++rank) {
    for (const RecordedStep& step : history.steps()) {
      if (get_rank(step) == rank) IndexStep(step);
    }
  }
  for (auto& [name, steps] : by_name_) {
    const auto get_start = [](const RecordedStep* step) -> const Position& { return step->start; };
    if (!std::ranges::is_sorted(steps, {}, get_start))
      std::ranges::stable_sort(steps, {}, get_start);
  }
}

void StepMatcher::IndexStep(const RecordedStep& step) {
  const std::string key = step.definition.GetLookupKey();
  by_key_[key].push_back(&step);
  if (step.kept_definition) {
    const std::string kept_key = step.kept_definition->definition.GetLookupKey();
    if (kept_key != key) by_key_[kept_key].push_back(&step);
  }
  if (step.IsUnsettled()) {
    unsettled_.push_back(&step);
    return;
  }
  if (step.replaced_by != nullptr || step.superseded_by != nullptr) return;
  if (step.batch == nullptr)
    by_name_[GetLabelKey(step.HasPassed(), step.definition.kind, step.label)].push_back(&step);
  if (const std::string_view program = GetProgram(step);
      !program.empty() && !unedited_.labels.contains(step.label))
    by_name_[GetProgramKey(step.HasPassed(), program)].push_back(&step);
}

BatchMatch StepMatcher::MatchBatch(BatchNote note) {
  const MutexLock lock(mutex_);
  const auto find_batch = [&](const auto& is_match) -> const RecordedBatch* {
    mutex_.AssertHeld();
    const RecordedBatch* earliest = nullptr;
    for (const RecordedBatch& batch : history_.batches()) {
      if (reached_batches_.contains(&batch) || !is_match(batch)) continue;
      // An edit comes before the batch that it replaced.
      if (earliest == nullptr || batch.note.position < earliest->note.position) earliest = &batch;
    }
    return earliest;
  };
  if (const RecordedBatch* recorded = find_batch(
          [&](const RecordedBatch& batch) { return batch.note.pattern == note.pattern; })) {
    reached_batches_.insert(recorded);
    furthest_start_ = std::max(furthest_start_, recorded->note.position);
    AdvanceTo(recorded->note.position);
    return {recorded->note, recorded, recorded->replaced_batch};
  }
  const auto is_awaited = [&](const RecordedBatch& batch) {
    mutex_.AssertHeld();
    return !(batch.end < furthest_start_);
  };
  const RecordedBatch* replaced = find_batch([&](const RecordedBatch& batch) {
    return is_awaited(batch) && batch.note.label == note.label;
  });
  if (replaced == nullptr) {
    replaced = find_batch([&](const RecordedBatch& batch) {
      return is_awaited(batch) &&
             (batch.note.program == note.program || batch.note.program.empty());
    });
  }
  if (replaced == nullptr && is_program_changed_) {
    replaced =
        find_batch([&](const RecordedBatch& batch) { return batch.note.label == note.label; });
  }
  note.id = GenerateRandomHex(6);
  note.position = AllocatePosition();
  if (replaced != nullptr) note.replaced_batch_id = replaced->note.id;
  return {std::move(note), nullptr, replaced};
}

bool StepMatcher::HasSameContext(const StepDefinition& recorded, const StepDefinition& current) {
  return recorded.scope == current.scope &&
         environments_.ListChanges(recorded.environment, current.environment).empty();
}

StepMatch StepMatcher::MatchStep(const StepQuery& query) {
  const MutexLock lock(mutex_);
  if (std::optional<StepMatch> match = MatchByKey(query)) return *std::move(match);
  const bool is_in_known_batch = query.batch != nullptr && (query.batch->recorded != nullptr ||
                                                            query.batch->replaced != nullptr);
  const RecordedStep* edited = is_in_known_batch ? FindEditedItem(query) : FindEditedStep(query);
  const bool is_passed_over = edited == nullptr && !is_in_known_batch && !query.is_repeatable;
  if (is_passed_over) edited = FindPassedOver(query);
  if (edited == nullptr || unedited_.ids.contains(edited->id)) return {};
  StepMatch match = DescribeEdit(query, *edited);
  match.is_passed_over = is_passed_over;
  return match;
}

std::optional<StepMatch> StepMatcher::MatchByKey(const StepQuery& query) {
  const std::string key = query.definition.GetLookupKey();
  const auto found = by_key_.find(key);
  if (found == by_key_.end()) return std::nullopt;
  std::list<const RecordedStep*>& steps = found->second;
  std::optional<StepMatch> inexact;
  int compared_count = 0;
  for (auto it = steps.begin(); it != steps.end();) {
    const RecordedStep& step = **it;
    const bool has_own_key = !step.kept_definition || step.definition.GetLookupKey() == key;
    // A suspended launch is already under way, whatever the environment is now.
    const bool is_original = has_own_key && (step.GetResult() == StepResult::kSuspended ||
                                             HasSameContext(step.definition, query.definition));
    if (reached_.contains(&step)) {
      if (is_original && kept_in_place_.contains(&step)) inexact = {Kind::kAlreadyKept, &step};
      it = kept_in_place_.contains(&step) ? std::next(it) : steps.erase(it);
      continue;
    }
    const bool is_kept = step.kept_definition &&
                         step.kept_definition->definition.GetLookupKey() == key &&
                         HasSameContext(step.kept_definition->definition, query.definition);
    if (is_original || is_kept) {
      StepMatch match{Kind::kSame, &step};
      match.was_taken_for_edited = step.replaced_by != nullptr || taken_for_edited_.contains(&step);
      match.is_reverted = step.replaced_by != nullptr && !reached_.contains(step.replaced_by);
      if (!is_original) kept_in_place_.insert(&step);
      MarkReached(step);
      return match;
    }
    ++it;
    if (!IsAvailable(step) || step.IsUnsettled() || ++compared_count > kMaxComparedSteps) continue;
    StepMatch edit = DescribeEdit(query, step);
    if (!inexact ||
        (inexact->kind == Kind::kPossibleEdit && edit.variables.size() < inexact->variables.size()))
      inexact = std::move(edit);
  }
  return inexact;
}

bool StepMatcher::IsAvailable(const RecordedStep& step) const {
  return !reached_.contains(&step) && !taken_for_edited_.contains(&step) &&
         step.replaced_by == nullptr;
}

const RecordedStep* StepMatcher::FindAwaited(const std::string& name) {
  const auto found = by_name_.find(name);
  if (found == by_name_.end()) return nullptr;
  for (StepQueue& steps = found->second; !steps.empty(); steps.pop_front()) {
    const RecordedStep& step = *steps.front();
    if (!IsAvailable(step) || reached_batches_.contains(step.batch)) continue;
    if (!(step.end < furthest_start_)) return &step;
    if (is_program_changed_) passed_over_[name].push_back(&step);
  }
  return nullptr;
}

// A step that the script seems to have passed over may be in a slower branch.
const RecordedStep* StepMatcher::FindPassedOver(const StepQuery& query) {
  for (const std::string& name : {GetLabelKey(true, query.definition.kind, query.label),
                                  GetProgramKey(true, query.program)}) {
    FindAwaited(name);
    const auto found = passed_over_.find(name);
    if (found == passed_over_.end()) continue;
    for (StepQueue& steps = found->second; !steps.empty(); steps.pop_front()) {
      if (IsAvailable(*steps.front()) && !reached_batches_.contains(steps.front()->batch))
        return steps.front();
    }
  }
  return nullptr;
}

const RecordedStep* StepMatcher::FindEditedStep(const StepQuery& query) {
  const std::string& kind = query.definition.kind;
  for (const bool has_passed : {true, false}) {
    if (const RecordedStep* step = FindAwaited(GetLabelKey(has_passed, kind, query.label)))
      return step;
  }
  if (query.program.empty()) return nullptr;
  const bool is_command = kind == kCommandKind;
  // A repeatable step runs in any case, so it is matched by program only to hide an agent call
  // whose prompt, and therefore whose label, was edited.
  if (is_command && query.is_repeatable) return nullptr;
  const RecordedStep* step = FindAwaited(GetProgramKey(true, query.program));
  if (step == nullptr && is_command) step = FindAwaited(GetProgramKey(true, kAnyProgram));
  if (step == nullptr && !is_command) step = FindAwaited(GetProgramKey(false, query.program));
  return step != nullptr && query.is_repeatable && !step->is_repeatable ? nullptr : step;
}

const RecordedStep* StepMatcher::FindItem(const RecordedBatch* batch, const std::string& key) {
  const auto [items, is_new] = by_item_.try_emplace(batch);
  for (const RecordedStep& step : history_.steps()) {
    if (!is_new) break;
    if (step.batch != batch || step.IsUnsettled()) continue;
    items->second[step.item].push_back(&step);
    items->second["label " + step.label].push_back(&step);
  }
  const auto found = items->second.find(key);
  if (found == items->second.end()) return nullptr;
  for (std::list<const RecordedStep*>& steps = found->second; !steps.empty(); steps.pop_front()) {
    if (IsAvailable(*steps.front())) return steps.front();
  }
  return nullptr;
}

const RecordedStep* StepMatcher::FindEditedItem(const StepQuery& query) {
  const auto find_by_label = [&](const RecordedBatch* batch) {
    mutex_.AssertHeld();
    return query.has_item_label && batch != nullptr ? FindItem(batch, "label " + query.label)
                                                    : nullptr;
  };
  if (const RecordedStep* step = find_by_label(query.batch->recorded)) return step;
  for (const RecordedBatch* batch = query.batch->replaced; batch != nullptr;
       batch = batch->replaced_batch) {
    if (reached_batches_.contains(batch)) continue;
    if (const RecordedStep* step = FindItem(batch, query.item)) return step;
    if (const RecordedStep* step = find_by_label(batch)) return step;
  }
  return nullptr;
}

StepMatch StepMatcher::DescribeEdit(const StepQuery& query, const RecordedStep& step) {
  const StepDefinition& recorded =
      step.kept_definition ? step.kept_definition->definition : step.definition;
  StepMatch match{Kind::kPossibleEdit, &step, query.definition.ListDifferences(recorded)};
  if (recorded.scope != query.definition.scope)
    match.differences.emplace_back(
        step.IsCommand() ? "--scope" : "--scope, --worktree, --continue or working directory");
  if (recorded.key.empty() && query.definition.key.empty()) {
    match.variables = environments_.ListChanges(recorded.environment, query.definition.environment);
  }
  return match;
}

bool StepMatcher::ClaimEdit(const RecordedStep& step, bool is_replayed) {
  const MutexLock lock(mutex_);
  if (!IsAvailable(step)) return false;
  if (is_replayed) MarkReached(step);
  (is_replayed ? kept_in_place_ : taken_for_edited_).insert(&step);
  return true;
}

void StepMatcher::MarkReached(const RecordedStep& step) {
  reached_.insert(&step);
  if (furthest_start_ < step.start) furthest_start_ = step.start;
  step_reached_.notify_all();
}

const RecordedStep* StepMatcher::FindUnsettledStep(const StepQuery& query, const StepMatch& match) {
  const MutexLock lock(mutex_);
  for (const RecordedStep* step : unsettled_) {
    if (reached_.contains(step)) continue;
    if (step->batch != nullptr && query.batch != nullptr && step->batch == query.batch->recorded)
      continue;
    // A launch that is suspended has no end yet.
    const bool came_before =
        match.kind != Kind::kSame || std::max(step->start, step->end) < match.step->start;
    if (came_before) return step;
  }
  return nullptr;
}

std::optional<std::string> StepMatcher::FindUpstreamPass(const RecordedStep& step) {
  const MutexLock lock(mutex_);
  return upstream_passes_.Find(step);
}

std::optional<std::string> StepMatcher::FindUnrequestedPass(const RecordedStep& step) {
  const MutexLock lock(mutex_);
  return unrequested_passes_.Find(step);
}

bool StepMatcher::WaitForProgress(int64_t reached_count, const std::stop_token& stop) {
  const MutexLock lock(mutex_);
  return step_reached_.wait_for(mutex_, stop, kBranchTimeout, [&] {
    mutex_.AssertHeld();
    return std::ssize(reached_) != reached_count;
  });
}

int64_t StepMatcher::CountReached() {
  const MutexLock lock(mutex_);
  return std::ssize(reached_);
}

absl::flat_hash_set<std::string> StepMatcher::ListReplayedStepIds() {
  const MutexLock lock(mutex_);
  return replayed_ids_;
}

void StepMatcher::AdvanceTo(const Position& position) {
  if (current_ < position) current_ = anchor_ = position;
}

Position StepMatcher::AllocatePosition() {
  const Position& last_recorded = history_.last_position();
  if (current_ >= last_recorded) {
    current_ = {current_.empty() ? 1 : current_[0] + 1};
  } else {
    // Directly after the anchor, so before whatever earlier attempts inserted there.
    current_ = anchor_;
    current_.insert(current_.end(), {-attempt_, ++allocated_count_});
  }
  return current_;
}

void StepMatcher::NoteReplay(const RecordedStep& step) {
  const MutexLock lock(mutex_);
  if (!step.paths.empty()) replayed_ids_.insert(step.id);
  AdvanceTo(step.end);
}

Position StepMatcher::StartLaunch(const RecordedStep* previous, const BatchMatch* batch) {
  const MutexLock lock(mutex_);
  if (batch != nullptr) return batch->note.position;
  if (previous == nullptr) return AllocatePosition();
  AdvanceTo(previous->start);
  return previous->start;
}

Position StepMatcher::EndLaunch(const RecordedStep* previous, const BatchMatch* batch) {
  const MutexLock lock(mutex_);
  if (batch != nullptr && batch->recorded != nullptr) AdvanceTo(batch->recorded->end);
  if (batch == nullptr && previous != nullptr) AdvanceTo(previous->end);
  // A recorded position is reused, so that positions do not grow with each attempt.
  const bool was_recorded = batch != nullptr ? batch->recorded != nullptr : previous != nullptr;
  return was_recorded ? current_ : AllocatePosition();
}

void StepMatcher::NotePass(int known_attempt, const Position& end, const std::string& label,
                           bool is_requested) {
  const MutexLock lock(mutex_);
  upstream_passes_.Add(attempt_, known_attempt, end, label);
  if (!is_requested) unrequested_passes_.Add(attempt_, known_attempt, end, label);
}

}  // namespace baton::run

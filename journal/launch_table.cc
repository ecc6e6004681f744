#include "baton/journal/launch_table.h"

#include <algorithm>
#include <utility>

namespace baton::journal_internal {

LaunchState GetNextState(LaunchState state, LaunchEvent event) {
  using enum LaunchState;
  const bool is_running = state == kStarted || state == kSuspended;
  switch (event) {
    case LaunchEvent::kBegin:
      return state == kClosed ? kStarted : state;
    case LaunchEvent::kSaveToken:
      return is_running ? kSuspended : state;
    case LaunchEvent::kClearToken:
      return is_running ? kStarted : state;
    case LaunchEvent::kDoubt:
      return is_running ? kInDoubt : state;
    case LaunchEvent::kEnd:
      return kClosed;
    case LaunchEvent::kNone:
      break;
  }
  return state;
}

RecordEffect GetEffect(const Record& record) {
  RecordEffect effect{.is_entry = record.is_entry(), .usage = record.GetUsage()};
  const std::pair<JsonView, LaunchEvent> events[] = {
      {record.begun_launch, LaunchEvent::kBegin},
      {record.in_doubt_launch, LaunchEvent::kDoubt},
      {record.closed_launch, LaunchEvent::kEnd},
      {record.suspended_launch,
       record.resume_token.absent() ? LaunchEvent::kClearToken : LaunchEvent::kSaveToken}};
  for (const auto& [launch_id, event] : events) {
    if (!launch_id.exists()) continue;
    effect.event = event;
    effect.launch_id = launch_id.Str();
    break;
  }
  return effect;
}

void LaunchTable::ApplyRecord(const RecordEffect& effect, Extent extent) {
  ++totals_.record_count;
  if (effect.is_entry) ++totals_.entries;
  if (effect.usage) totals_.usage.Add(*effect.usage);
  if (effect.event != LaunchEvent::kNone) ApplyEvent(effect, extent);
}

void LaunchTable::ApplyEvent(const RecordEffect& effect, Extent extent) {
  const auto found =
      effect.event == LaunchEvent::kBegin
          ? open_launches_.try_emplace(effect.launch_id, OpenLaunch{.intent = extent}).first
          : open_launches_.find(effect.launch_id);
  if (found == open_launches_.end()) {
    unmatched_events_.emplace_back(effect, extent);
    return;
  }
  OpenLaunch& launch = found->second;
  const LaunchState previous =
      std::exchange(launch.state, GetNextState(launch.state, effect.event));
  if (effect.event == LaunchEvent::kSaveToken) launch.suspension = extent;
  in_doubt_count_ += (launch.state == LaunchState::kInDoubt) - (previous == LaunchState::kInDoubt);
  const bool has_ended = effect.event == LaunchEvent::kDoubt || effect.event == LaunchEvent::kEnd;
  if (has_ended && !effect.is_entry && !effect.usage && previous != LaunchState::kInDoubt)
    ++totals_.lost;
  if (launch.state == LaunchState::kClosed) open_launches_.erase(found);
}

void LaunchTable::ApplyLaterRecords(LaunchTable later) {
  for (const auto& [effect, extent] : later.unmatched_events_) ApplyEvent(effect, extent);
  open_launches_.merge(later.open_launches_);
  in_doubt_count_ += later.in_doubt_count_;
  totals_.record_count += later.totals_.record_count;
  totals_.entries += later.totals_.entries;
  totals_.lost += later.totals_.lost;
  totals_.usage.Add(later.totals_.usage);
}

LaunchState LaunchTable::GetState(const std::string& launch_id) const {
  const auto found = open_launches_.find(launch_id);
  return found == open_launches_.end() ? LaunchState::kClosed : found->second.state;
}

std::vector<LaunchTable::OpenLaunch> LaunchTable::ListOpenLaunches() const {
  std::vector<OpenLaunch> launches;
  launches.reserve(open_launches_.size());
  for (const auto& [launch_id, launch] : open_launches_) launches.push_back(launch);
  std::ranges::sort(launches, {}, [](const OpenLaunch& launch) { return launch.intent.offset; });
  return launches;
}

}  // namespace baton::journal_internal

#include "baton/apps/run/host/usage_limit_gate.h"

#include <algorithm>

namespace baton::run {
namespace {

constexpr absl::Duration kMinBackoff = absl::Seconds(2);
constexpr absl::Duration kMaxBackoff = absl::Minutes(10);

}  // namespace

UsageLimitGate::Action UsageLimitGate::ReportLimit(const std::string& engine, UsageLimit limit,
                                                   absl::Time now) {
  const MutexLock lock(mutex_);
  EngineState& state = engines_[engine];
  if (state.opens_at == absl::InfiniteFuture()) return Action::kSuspend;
  absl::Time opens_at = absl::FromUnixSeconds(limit.resets_at);
  if (state.opens_at > now && opens_at <= state.opens_at) return Action::kJoinWait;
  if (opens_at <= now) {
    state.backoff = std::clamp(state.backoff * 2, kMinBackoff, kMaxBackoff);
    opens_at = now + state.backoff;
  }
  state.total_wait += opens_at - std::max(now, state.opens_at);
  const bool can_wait = state.total_wait <= max_wait_;
  state.opens_at = can_wait ? opens_at : absl::InfiniteFuture();
  return can_wait ? Action::kWait : Action::kSuspend;
}

void UsageLimitGate::ReportPass(const std::string& engine) {
  const MutexLock lock(mutex_);
  engines_[engine].backoff = absl::ZeroDuration();
}

absl::Time UsageLimitGate::GetOpeningTime(const std::string& engine) {
  const MutexLock lock(mutex_);
  return engines_[engine].opens_at;
}

}  // namespace baton::run

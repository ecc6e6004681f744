// Decides when an engine that has met a usage limit may be launched again. It reads no clock.

#ifndef BATON_APPS_RUN_HOST_USAGE_LIMIT_GATE_H_
#define BATON_APPS_RUN_HOST_USAGE_LIMIT_GATE_H_

#include <map>
#include <string>

#include "absl/time/time.h"
#include "baton/base/mutex.h"
#include "baton/contract/call.h"

namespace baton::run {

// Thread-safe.
class UsageLimitGate {
 public:
  enum class Action {
    // The engine is closed until GetOpeningTime.
    kWait,
    // As kWait, and an earlier call has already reported the limit.
    kJoinWait,
    // Waiting would exceed the budget, so the engine stays closed.
    kSuspend,
  };

  // `max_wait` is the budget for the waits of each engine together.
  explicit UsageLimitGate(absl::Duration max_wait) : max_wait_(max_wait) {}

  // A limit without a reset time in the future is retried with exponential backoff.
  Action ReportLimit(const std::string& engine, UsageLimit limit, absl::Time now);
  // Resets the backoff.
  void ReportPass(const std::string& engine);
  // Returns a time in the past if the engine is open, and absl::InfiniteFuture() after kSuspend.
  absl::Time GetOpeningTime(const std::string& engine);

 private:
  struct EngineState {
    absl::Time opens_at = absl::InfinitePast();
    absl::Duration total_wait;
    absl::Duration backoff;
  };

  const absl::Duration max_wait_;
  Mutex mutex_;
  std::map<std::string, EngineState> engines_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace baton::run

#endif  // BATON_APPS_RUN_HOST_USAGE_LIMIT_GATE_H_

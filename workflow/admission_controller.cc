#include "baton/workflow/admission_controller.h"

#include "absl/strings/str_cat.h"
#include "baton/base/status.h"

namespace baton {

absl::Status AdmissionController::CheckBudget() const {
  UsageTotals usage = earlier_usage_;
  usage.Add(totals_.usage);
  const auto make_error = [](const auto&... budget) {
    return AllowanceExhaustedError(absl::StrCat("the budget of ", budget..., " is used up"));
  };
  if (budget_.max_calls && metered_calls_ >= *budget_.max_calls) {
    return make_error(*budget_.max_calls, " calls");
  }
  if (budget_.max_tokens && usage.tokens >= *budget_.max_tokens) {
    return make_error(*budget_.max_tokens, " tokens");
  }
  if (budget_.max_cost_usd && usage.cost_usd >= *budget_.max_cost_usd) {
    return make_error("$", *budget_.max_cost_usd);
  }
  if (budget_.max_cost_usd && usage.unknown_cost > 0) {
    return AllowanceExhaustedError(
        "the cost of a call is unknown, so the cost budget cannot be kept");
  }
  return absl::OkStatus();
}

absl::StatusOr<int64_t> AdmissionController::AcquireSlot(const CallOptions& options,
                                                         const std::stop_token& stop) {
  const MutexLock lock(mutex_);
  changed_.wait(mutex_, stop, [&] {
    mutex_.AssertHeld();
    return free_slots_ > 0 || options.ignore_concurrency_limit || !halt_status_.ok();
  });
  absl::Status refusal = stop.stop_requested() ? absl::CancelledError("cancelled") : halt_status_;
  if (refusal.ok() && !options.unmetered) refusal = CheckBudget();
  if (!refusal.ok()) {
    // The notification that woke this thread may be for a slot that another can use.
    changed_.notify_one();
    return refusal;
  }
  --free_slots_;
  if (!options.unmetered) ++metered_calls_;
  return ++totals_.calls_made;
}

void AdmissionController::ReleaseSlot(bool has_finished, const std::optional<Attempt>& usage) {
  const MutexLock lock(mutex_);
  ++free_slots_;
  if (!has_finished) ++totals_.calls_failed;
  if (usage) totals_.usage.Add(*usage);
  changed_.notify_one();
}

void AdmissionController::Halt(const absl::Status& reason) {
  const MutexLock lock(mutex_);
  halt_status_.Update(reason);
  changed_.notify_all();
}

absl::Status AdmissionController::GetHaltStatus() const {
  const MutexLock lock(mutex_);
  return halt_status_;
}

void AdmissionController::CountReplay() {
  const MutexLock lock(mutex_);
  ++totals_.calls_replayed;
}

Totals AdmissionController::GetTotals() const {
  const MutexLock lock(mutex_);
  return totals_;
}

}  // namespace baton

#ifndef BATON_WORKFLOW_ADMISSION_CONTROLLER_H_
#define BATON_WORKFLOW_ADMISSION_CONTROLLER_H_

#include <condition_variable>
#include <cstdint>
#include <optional>
#include <stop_token>

#include "absl/status/status.h"
#include "baton/base/mutex.h"
#include "baton/workflow/workflow.h"

namespace baton {

// Decides when a call may start, and keeps the totals on which that depends. Thread-safe.
class AdmissionController {
 public:
  AdmissionController(int slots, const Budget& budget, const UsageTotals& earlier_usage)
      : budget_(budget), earlier_usage_(earlier_usage), free_slots_(slots) {}

  // Waits for a slot and debits the allowance; returns the call's serial number. After an error
  // neither has happened.
  absl::StatusOr<int64_t> AcquireSlot(const CallOptions& options, const std::stop_token& stop);
  // Frees the slot, and adds `usage` to the totals.
  void ReleaseSlot(bool has_finished, const std::optional<Attempt>& usage);

  // Every later AcquireSlot fails with this error, or an earlier one.
  void Halt(const absl::Status& reason);
  absl::Status GetHaltStatus() const;

  void CountReplay();
  Totals GetTotals() const;

 private:
  absl::Status CheckBudget() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const Budget budget_;
  const UsageTotals earlier_usage_;

  mutable Mutex mutex_;
  std::condition_variable_any changed_;
  int free_slots_ ABSL_GUARDED_BY(mutex_);
  int64_t metered_calls_ ABSL_GUARDED_BY(mutex_) = 0;
  Totals totals_ ABSL_GUARDED_BY(mutex_);
  absl::Status halt_status_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace baton

#endif  // BATON_WORKFLOW_ADMISSION_CONTROLLER_H_

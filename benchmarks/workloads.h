// Baton's side of each comparison, through its public libraries.

#ifndef BATON_BENCHMARKS_WORKLOADS_H_
#define BATON_BENCHMARKS_WORKLOADS_H_

#include <atomic>
#include <cstdint>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "baton/journal/journal.h"
#include "baton/workflow/workflow.h"

namespace baton::benchmarks {

// A call and an entry of about the size that an agent's have.
Call NumberedCall(int64_t number);
Entry NumberedEntry(int64_t number);

// Writes `count` entries as a workflow does, each after its write-ahead record, but syncs none.
absl::Status WriteJournal(const std::string& path, int64_t count);

// Makes `count` calls, as many at once as the workflow allows, and fails unless all finish.
absl::Status CallAll(const Workflow& workflow, int64_t count);

// The same with a runner that finishes at once, in this process.
absl::StatusOr<Totals> RunSteps(const std::string& journal, int64_t count, int at_once,
                                Disk& disk = Disk::GetDefault());

// Counts syncs, and makes each take longer.
class SlowDisk final : public Disk {
 public:
  explicit SlowDisk(absl::Duration delay) : delay_(delay) {}
  absl::Status Sync(int fd) override;
  int64_t syncs() const { return syncs_; }

 private:
  const absl::Duration delay_;
  std::atomic<int64_t> syncs_ = 0;
};

}  // namespace baton::benchmarks

#endif  // BATON_BENCHMARKS_WORKLOADS_H_

// Runs all of a server's commands. A command runs on its caller's thread, and has no directory,
// until it has a key, outlasts the caller's wait or outgrows its tail.

#ifndef BATON_APPS_SERVER_JOBS_SUPERVISOR_H_
#define BATON_APPS_SERVER_JOBS_SUPERVISOR_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "baton/apps/server/jobs/await.h"
#include "baton/apps/server/jobs/job.h"
#include "baton/apps/server/jobs/slots.h"
#include "baton/apps/server/jobs/store.h"
#include "baton/base/mutex.h"
#include "baton/base/thread_group.h"

namespace baton::server {

struct Limits {
  size_t running = 64;
  size_t queued = 1024;
  uint64_t stream_bytes = 64 << 20;
  uint64_t ended_log_bytes = 1 << 30;
  absl::Duration keep = absl::Hours(7 * 24);
};

// How a command stands when its caller's wait is over. If it is still active, it is a Job.
struct Report {
  Receipt receipt;
  Tail tails[2];
  bool persisted = false;
  // An earlier call with the same key started it.
  bool replayed = false;
};

// Thread-safe. Its destructor waits for every Job, and for all that they left writing to it.
class Supervisor {
 public:
  Supervisor(std::string state, const Limits& limits);

  // Runs what `prepare` returns, unless `key` is taken: then the earlier command is reported, and
  // `prepare` is not called. An error means that this call started nothing.
  absl::StatusOr<Report> Run(const Store& store, Receipt receipt, std::string_view key,
                             absl::FunctionRef<absl::StatusOr<Command>()> prepare,
                             const Caller& caller);

  // Takes over from supervisors that have died: their commands become lost Jobs, and the timeouts
  // of lost Jobs are enforced. `store` must outlive this object.
  void Recover(const Store& store);

  // Whether the destructor would have to wait.
  bool busy() const { return threads_.size() > 0; }

 private:
  CommandTable& GetTable(const Store& store);
  Report RunForCaller(std::shared_ptr<Job> job, const Caller& caller);
  void CleanUpAfter(Job& job);

  const std::string state_;
  const Limits limits_;
  Slots slots_;
  std::atomic<uint64_t> unswept_bytes_ = 0;
  Mutex mutex_;
  std::map<const Store*, CommandTable> tables_ ABSL_GUARDED_BY(mutex_);
  ThreadGroup threads_;
};

}  // namespace baton::server

#endif  // BATON_APPS_SERVER_JOBS_SUPERVISOR_H_

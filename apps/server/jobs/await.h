// Waiting on a caller's behalf, for Jobs that any server runs.

#ifndef BATON_APPS_SERVER_JOBS_AWAIT_H_
#define BATON_APPS_SERVER_JOBS_AWAIT_H_

#include <functional>
#include <stop_token>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "baton/apps/server/jobs/store.h"
#include "baton/base/deadline.h"

namespace baton::server {

struct Caller {
  Deadline deadline = Deadline::Never();
  // It no longer waits.
  std::stop_token stop;
  // And wants the command stopped.
  std::stop_token cancelled;
  // If set, called once a second.
  std::function<void(std::string_view)> progress;

  // Repeats `step`, which waits until at most the deadline that it is given, until it returns true.
  // Returns false if the caller's deadline or stop request comes first.
  bool Await(absl::FunctionRef<bool(Deadline)> step) const;
};

struct JobRef {
  const Store* store = nullptr;
  std::string id;
};

enum class WakeOn { kEnd, kAnyChange };

// Asks `done` now, and whenever one of the Jobs has ended or changed, until it says true.
bool AwaitJobs(absl::Span<const JobRef> jobs, WakeOn wake_on, const Caller& caller,
               absl::FunctionRef<bool()> done);

// The Job's receipt, once it has ended or the caller's wait has.
Receipt AwaitEnd(const JobRef& job, const Caller& caller);

// The Job's receipt now. One that has vanished is LOST.
Receipt ReadCurrentReceipt(const JobRef& job);

}  // namespace baton::server

#endif  // BATON_APPS_SERVER_JOBS_AWAIT_H_

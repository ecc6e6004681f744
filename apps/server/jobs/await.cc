#include "baton/apps/server/jobs/await.h"

#include <sys/inotify.h>
#include <unistd.h>

#include <algorithm>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/time/time.h"

namespace baton::server {

bool Caller::Await(absl::FunctionRef<bool(Deadline)> step) const {
  const auto next_report = [this] {
    return progress ? Deadline::After(absl::Seconds(1)) : Deadline::Never();
  };
  for (Deadline report = next_report(); !step(std::min(deadline, report));) {
    if (deadline.HasExpired() || stop.stop_requested()) return false;
    if (!report.HasExpired()) continue;
    progress("still running");
    report = next_report();
  }
  return true;
}

bool AwaitJobs(absl::Span<const JobRef> jobs, WakeOn wake_on, const Caller& caller,
               absl::FunctionRef<bool()> done) {
  if (done()) return true;
  const Fd changes(wake_on == WakeOn::kAnyChange ? inotify_init1(IN_CLOEXEC | IN_NONBLOCK) : -1);
  std::vector<pollfd> fds = {{.fd = changes.get(), .events = POLLIN}};
  std::vector<Fd> control_fifos;
  for (const JobRef& job : jobs) {
    if (changes.valid()) {
      inotify_add_watch(changes.get(), job.store->GetJobDirectory(job.id).c_str(),
                        IN_MODIFY | IN_MOVED_TO);
    }
    fds.push_back(
        {.fd = control_fifos.emplace_back(job.store->Connect(job.id).value_or(Fd())).get()});
  }
  // Nothing signals a change to a Job on another host.
  const bool must_poll = std::ranges::any_of(
      jobs, [](const JobRef& job) { return IsOnAnotherHost(ReadCurrentReceipt(job)); });
  // Again, for what happened before the watches were in place.
  return done() || caller.Await([&](Deadline deadline) {
    if (must_poll) deadline = std::min(deadline, Deadline::After(absl::Seconds(1)));
    if (Wait(fds, deadline, caller.stop) != WaitResult::kReady) return must_poll && done();
    if (char events[4096]; fds[0].revents != 0) {
      std::ignore = read(changes.get(), events, sizeof events);
    }
    for (pollfd& control_fifo : std::span(fds).subspan(1)) {
      if (control_fifo.revents != 0) control_fifo.fd = -1;
    }
    return done();
  });
}

Receipt AwaitEnd(const JobRef& job, const Caller& caller) {
  Receipt receipt;
  const bool ended = AwaitJobs({job}, WakeOn::kEnd, caller,
                               [&] { return !IsActive(receipt = ReadCurrentReceipt(job)); });
  return ended ? receipt : ReadCurrentReceipt(job);
}

Receipt ReadCurrentReceipt(const JobRef& job) {
  if (std::optional<Receipt> receipt = job.store->Find(job.id)) return *std::move(receipt);
  Receipt lost;
  lost.set_id(job.id);
  lost.set_error("its receipt is gone");
  return lost;
}

}  // namespace baton::server

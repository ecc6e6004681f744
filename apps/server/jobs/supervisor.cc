#include "baton/apps/server/jobs/supervisor.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/time/clock.h"
#include "baton/apps/server/jobs/descendants.h"
#include "baton/base/file_util.h"
#include "baton/base/status.h"

namespace baton::server {
namespace {

constexpr absl::Duration kSweepInterval = absl::Minutes(10);

// The Job is the first caller's, so cancelling this call only ends its wait.
absl::StatusOr<Report> Replay(const JobRef& job, const Receipt& request, const Caller& caller) {
  if (const Receipt first = ReadCurrentReceipt(job);
      first.has_request_digest() && first.request_digest() != request.request_digest()) {
    return absl::AlreadyExistsError(absl::StrCat(
        "idempotency_key: Job ", job.id,
        " already has this key, with other arguments. It may have had its effect: observe it"));
  }
  Report report{.receipt = AwaitEnd(job, caller), .persisted = true, .replayed = true};
  const bool is_active = IsActive(report.receipt);
  if (!is_active && !caller.stop.stop_requested()) job.store->MarkObserved(job.id);
  for (const int stream : {0, 1})
    report.tails[stream] =
        job.store->OpenLog(report.receipt, stream).ReadExcerpt(0, is_active).tail;
  return report;
}

}  // namespace

Supervisor::Supervisor(std::string state, const Limits& limits)
    : state_(std::move(state)), limits_(limits), slots_(limits.running, limits.queued) {}

void Supervisor::Recover(const Store& store) {
  CommandTable::RecoverEntries(store);
  threads_.Start([this, &store] {
    for (const Receipt& receipt : store.ListAbandonedJobs()) {
      threads_.Start([&store, receipt] {
        EnforceTimeout(receipt);
        store.Close(receipt.id(), Fd());
      });
    }
  });
}

CommandTable& Supervisor::GetTable(const Store& store) {
  const MutexLock lock(mutex_);
  return tables_.try_emplace(&store, store).first->second;
}

absl::StatusOr<Report> Supervisor::Run(const Store& store, Receipt receipt, std::string_view key,
                                       absl::FunctionRef<absl::StatusOr<Command>()> prepare,
                                       const Caller& caller) {
  std::optional<Key> locked;
  if (!key.empty()) {
    ABSL_ASSIGN_OR_RETURN(locked, store.LockKey(key));
    if (!locked->job_id.empty()) {
      locked->file.Close();
      return Replay({&store, locked->job_id}, receipt, caller);
    }
  }
  ABSL_ASSIGN_OR_RETURN(Command command, prepare());
  if (caller.cancelled.stop_requested()) return absl::CancelledError("cancelled");
  ABSL_ASSIGN_OR_RETURN(std::unique_ptr<Slots::Ticket> ticket, slots_.Take());
  receipt.set_summary(command.summary);
  const bool is_interactive = command.input_mode != InputMode::kNone;
  auto job = std::make_shared<Job>(store, std::move(receipt), std::move(command), std::move(ticket),
                                   limits_.stream_bytes, GetTable(store));
  if (locked || is_interactive) {
    absl::Status status = job->Persist(locked ? Durability::kSynced : Durability::kCached);
    if (status.ok() && is_interactive) status = job->OpenInput();
    if (status.ok() && locked) status = locked->AssignJob(job->receipt().id());
    if (!status.ok()) {
      job->Stop();
      return status;
    }
    locked.reset();
  }
  return RunForCaller(std::move(job), caller);
}

Report Supervisor::RunForCaller(std::shared_ptr<Job> job, const Caller& caller) {
  const auto run_for_caller = [&job](const Caller& waiting) {
    const bool ended =
        waiting.Await([&](Deadline until) { return job->Advance(until, waiting.stop); });
    if (!ended && waiting.cancelled.stop_requested()) job->Stop();
  };
  run_for_caller(caller);
  if (IsActive(job->receipt()) && job->Persist().ok()) {
    Report handoff{job->receipt(), {job->GetTail(0), job->GetTail(1)}, /*persisted=*/true};
    const bool started = threads_.Start([this, job] {
      job->Detach();
      while (!job->Advance(Deadline::Never(), {})) {
      }
      CleanUpAfter(*job);
    });
    if (started) return handoff;
  }
  // If it could not become a Job, the caller has to wait: there is no other way to tell its end.
  run_for_caller(
      {.stop = caller.cancelled, .cancelled = caller.cancelled, .progress = caller.progress});
  CleanUpAfter(*job);
  return {job->receipt(), {job->GetTail(0), job->GetTail(1)}, job->persisted()};
}

void Supervisor::CleanUpAfter(Job& job) {
  for (Fd& open : job.TakeOpenOutputs()) {
    // Until every writer has gone, so that none blocks or gets SIGPIPE.
    threads_.Start([pipe = std::make_shared<Fd>(std::move(open))] {
      char discarded[16 << 10];
      ssize_t count = 0;
      do {
        WaitReadable(pipe->get(), Deadline::Never());
        count = read(pipe->get(), discarded, sizeof discarded);
      } while (count > 0 || (count < 0 && errno == EAGAIN));
    });
  }
  if (!job.persisted()) return;
  for (const Receipt::Stream& stream : job.receipt().streams()) {
    unswept_bytes_ += std::min(stream.bytes(), limits_.stream_bytes);
  }
  // A sweep looks at every Job, so it waits until there is something to gain. It leaves room for
  // the logs that may come before the next.
  const uint64_t slack = limits_.ended_log_bytes / 16;
  const std::string stamp = state_ + "/projects.swept";
  struct stat swept = {};
  stat(stamp.c_str(), &swept);
  if (unswept_bytes_ < slack &&
      absl::Now() < absl::TimeFromTimespec(swept.st_mtim) + kSweepInterval) {
    return;
  }
  unswept_bytes_ = 0;
  WriteFile(stamp, "").IgnoreError();
  threads_.Start(
      [this, slack] { Store::Sweep(state_, limits_.keep, limits_.ended_log_bytes - slack); });
}

}  // namespace baton::server

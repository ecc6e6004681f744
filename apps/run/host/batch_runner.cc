#include "baton/apps/run/host/batch_runner.h"

#include <unistd.h>

#include <algorithm>
#include <condition_variable>
#include <map>
#include <memory>
#include <set>
#include <utility>

#include "baton/apps/run/host/item_queue.h"
#include "baton/base/clock.h"
#include "baton/base/diagnostics.h"
#include "baton/base/status.h"
#include "baton/base/thread_group.h"

namespace baton::run {
namespace {

// No item starts while this many bytes of results wait for an earlier item, or for the reader.
constexpr size_t kMaxUnprintedSize = 64 << 20;
// Replayed results are printed together, in pieces of this size.
constexpr size_t kPrintSize = 64 << 10;

size_t GetSize(const ItemResult& result) {
  return sizeof result + result.stdout_text.size() + result.stderr_text.size();
}

// One thread reads the input. The calling thread takes items, and starts more threads only when an
// item has to be launched, so that a resume of many items needs no synchronisation.
BatchNote AddInputPath(BatchNote note, const ClientRequest& request) {
  const std::string& input_path = request.invocation.stdin_path;
  const std::string path =
      input_path.empty() ? "" : request.attempt.run.workspace().MakeRelative("/", input_path);
  if (!path.starts_with('/')) note.input_path = path;
  return note;
}

class BatchRunner {
 public:
  BatchRunner(const ClientRequest& request, ClientStub& client, const BatchOptions& options,
              const BatchWork& work)
      : request_(request),
        options_(options),
        work_(work),
        queue_(options),
        start_interval_(options.rate ? ParseRate(*options.rate).value_or(absl::ZeroDuration())
                                     : absl::ZeroDuration()),
        batch_{.match = request.attempt.executor.MatchBatch(AddInputPath(work.note, request)),
               .ignores_concurrency_limit = options.jobs && !request.attempt.has_explicit_jobs},
        client_(client) {}

  absl::StatusOr<int> Run() {
    ABSL_ASSIGN_OR_RETURN(const std::unique_ptr<ClientStub> reader, StartClientWorker());
    const std::stop_callback stop_on_halt(request_.attempt.control.halt_token(),
                                          [this] { starting_.Stop(); });
    request_.attempt.display.ShowProgress(this, {});
    if (threads_.Start([&] { ReadInput(*reader); })) {
      RunItems();
    } else {
      Fail(absl::ResourceExhaustedError("cannot create a thread"));
    }
    threads_.Wait();
    PrintResults();
    request_.attempt.display.EndProgress(this);

    const MutexLock lock(mutex_);
    ABSL_RETURN_IF_ERROR(error_);
    if (starting_.token().stop_requested() && stop_reason_.empty())
      return absl::CancelledError("cancelled");
    if (passed_count_ >= options_.min_ok.value_or(ended_count_) && stop_reason_.empty()) return 0;
    const std::string summary = absl::StrCat(passed_count_, " of ", ended_count_, " items passed",
                                             stop_reason_.empty() ? "" : "; ", stop_reason_);
    const MutexLock client_lock(client_mutex_);
    ABSL_RETURN_IF_ERROR(client_.Write(STDERR_FILENO, FormatDiagnostic(summary), request_.stop));
    return 1;
  }

 private:
  class Worker final : public BatchWorker {
   public:
    explicit Worker(BatchRunner& runner) : runner_(runner) {}

    absl::Status PrepareLaunch() override {
      has_launched = true;
      return runner_.PrepareLaunch();
    }
    absl::StatusOr<ClientStub*> GetClient() override {
      if (client_ == nullptr) {
        ABSL_ASSIGN_OR_RETURN(client_, runner_.StartClientWorker());
      }
      return client_.get();
    }

    bool has_launched = false;

   private:
    BatchRunner& runner_;
    std::unique_ptr<ClientStub> client_;
  };

  absl::StatusOr<std::unique_ptr<ClientStub>> StartClientWorker() {
    const MutexLock lock(client_mutex_);
    return client_.StartWorker(request_.stop);
  }

  void ReadInput(ClientStub& reader) {
    absl::Status status;
    while (status.ok() && !starting_.token().stop_requested()) {
      const absl::StatusOr<std::string> bytes = reader.ReadStdin(starting_.token());
      if (bytes.ok() && bytes->empty()) return queue_.Close(/*is_complete=*/true);
      status = bytes.ok() ? queue_.Append(*bytes, starting_.token()) : bytes.status();
    }
    if (!starting_.token().stop_requested()) Fail(AnnotateStatus("stdin", status));
    queue_.Close(/*is_complete=*/false);
  }

  void RunItems() {
    Worker worker(*this);
    while (WaitForSpace()) {
      std::optional<BatchItem> item = queue_.Pop();
      if (!item) return;
      worker.has_launched = false;
      const bool has_enough_to_print = EndItem(item->number, RunItem(*item, worker));
      if (has_enough_to_print || worker.has_launched || !queue_.HasItem()) PrintResults();
    }
  }

  // Returns false if the batch has failed.
  bool WaitForSpace() {
    const MutexLock lock(mutex_);
    while (unprinted_size_ > kMaxUnprintedSize && error_.ok()) printed_.wait(mutex_);
    return error_.ok();
  }

  ItemResult RunItem(BatchItem& item, Worker& worker) {
    if (starting_.token().stop_requested()) return SkipItem(item, "not started");
    absl::StatusOr<ItemResult> result = SplitAndRunItem(item, worker);
    if (absl::IsCancelled(result.status()) && starting_.token().stop_requested())
      return SkipItem(item, worker.has_launched ? "cancelled" : "not started");
    if (absl::IsInvalidArgument(result.status())) {
      request_.attempt.executor.NoteInvalidItem();
      result = work_.fail_item(item, result.status().message());
    }
    if (!result.ok()) {
      Fail(result.status());
      return {};
    }
    if (!result->has_passed) CountFailure(item.number);
    return *std::move(result);
  }

  absl::StatusOr<ItemResult> SplitAndRunItem(BatchItem& item, Worker& worker) {
    if (options_.column_separator) {
      ABSL_ASSIGN_OR_RETURN(
          item.columns, SplitColumns(item.text, GetColumnSeparator(*options_.column_separator)));
      if (const size_t max_count = queue_.GetProgress().max_column_count;
          item.columns.size() > max_count) {
        return InvalidError("it has ", item.columns.size(), " columns, but the header has ",
                            max_count);
      }
    }
    return work_.run_item(item, batch_, worker, running_.token());
  }

  // The summary covers such items, so they get no message of their own.
  ItemResult SkipItem(const BatchItem& item, std::string_view reason) const {
    return {.stdout_text = work_.fail_item(item, reason).stdout_text};
  }

  absl::Status PrepareLaunch() {
    absl::Duration delay;
    {
      const MutexLock lock(mutex_);
      if (thread_count_ < options_.jobs.value_or(request_.attempt.jobs)) {
        if (!threads_.Start([this] { RunItems(); }))
          return absl::ResourceExhaustedError("cannot create a thread");
        ++thread_count_;
      }
      const absl::Duration now = GetMonotonicTime();
      delay = std::max(next_start_time_ - now, absl::ZeroDuration());
      next_start_time_ = now + delay + start_interval_;
    }
    PrintResults();
    if (delay > absl::ZeroDuration()) Wait({}, Deadline::After(delay), starting_.token());
    return starting_.token().stop_requested() ? absl::CancelledError("cancelled")
                                              : absl::OkStatus();
  }

  // Halts the run at once, so that the script is stopped before the client can exit.
  void Fail(const absl::Status& error) {
    request_.attempt.HandleStepError(error, request_.caller);
    starting_.Stop();
    const MutexLock lock(mutex_);
    error_.Update(error);
    printed_.notify_all();
  }

  void CountFailure(int64_t number) {
    {
      const MutexLock lock(mutex_);
      if (!stop_reason_.empty()) return;
      if (options_.fail_fast) {
        stop_reason_ = "stopped at the first failure";
      } else if (work_.max_consecutive_failures > 0 &&
                 CountConsecutiveFailures(number) >= work_.max_consecutive_failures) {
        stop_reason_ =
            absl::StrCat("stopped after ", work_.max_consecutive_failures, " consecutive failures");
      } else {
        return;
      }
    }
    starting_.Stop();
    if (options_.fail_fast && work_.is_cancellable) running_.Stop();
  }

  // In input order, since items that time out end together.
  int64_t CountConsecutiveFailures(int64_t number) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    failed_numbers_.insert(number);
    int64_t first = number;
    int64_t last = number;
    while (failed_numbers_.contains(first - 1)) --first;
    while (failed_numbers_.contains(last + 1)) ++last;
    return last - first + 1;
  }

  // Returns whether enough is waiting to be worth printing.
  bool EndItem(int64_t number, ItemResult result) {
    const MutexLock lock(mutex_);
    ++ended_count_;
    passed_count_ += result.has_passed;
    unprinted_size_ += GetSize(result);
    unprinted_.emplace(number, std::move(result));
    return unprinted_size_ >= kPrintSize;
  }

  // Prints the results that are next in input order, unless another thread is doing so.
  void PrintResults() {
    const MutexLock lock(mutex_);
    const ItemQueue::Progress input = queue_.GetProgress();
    request_.attempt.display.ShowProgress(this, {ended_count_, input.item_count, input.is_closed});
    if (std::exchange(is_printing_, true)) return;
    while (unprinted_.contains(next_number_)) {
      std::vector<ItemResult> results;
      size_t size = 0;
      for (; unprinted_.contains(next_number_); ++next_number_) {
        size += GetSize(results.emplace_back(std::move(unprinted_.extract(next_number_).mapped())));
      }
      mutex_.unlock();
      if (const absl::Status status = WriteResults(results); !status.ok()) Fail(status);
      mutex_.lock();
      unprinted_size_ -= size;
      printed_.notify_all();
    }
    is_printing_ = false;
  }

  absl::Status WriteResults(const std::vector<ItemResult>& results) {
    const MutexLock lock(client_mutex_);
    std::string buffer;
    const auto flush = [&] {
      client_mutex_.AssertHeld();
      return client_.Write(STDOUT_FILENO, std::exchange(buffer, ""), request_.stop);
    };
    const auto append = [&](std::string_view bytes) {
      return buffer.append(bytes).size() < kPrintSize ? absl::OkStatus() : flush();
    };
    for (const ItemResult& result : results) {
      ABSL_RETURN_IF_ERROR(append(result.stdout_text));
      if (uint64_t offset = 0; !result.stdout_path.empty()) {
        ABSL_RETURN_IF_ERROR(CopyFile(result.stdout_path, offset, append));
      }
      if (result.stderr_text.empty()) continue;
      ABSL_RETURN_IF_ERROR(flush());
      ABSL_RETURN_IF_ERROR(client_.Write(STDERR_FILENO, result.stderr_text, request_.stop));
    }
    return flush();
  }

  const ClientRequest& request_;
  const BatchOptions& options_;
  const BatchWork& work_;
  ItemQueue queue_;
  const absl::Duration start_interval_;
  ActiveBatch batch_;
  // The first stops new items, and the second cancels running ones.
  StopScope starting_{request_.stop};
  StopScope running_{request_.stop};

  Mutex client_mutex_;
  ClientStub& client_;

  Mutex mutex_;
  std::condition_variable_any printed_;
  int64_t thread_count_ ABSL_GUARDED_BY(mutex_) = 1;
  absl::Duration next_start_time_ ABSL_GUARDED_BY(mutex_);
  std::map<int64_t, ItemResult> unprinted_ ABSL_GUARDED_BY(mutex_);
  size_t unprinted_size_ ABSL_GUARDED_BY(mutex_) = 0;
  int64_t next_number_ ABSL_GUARDED_BY(mutex_) = 1;
  bool is_printing_ ABSL_GUARDED_BY(mutex_) = false;
  int64_t ended_count_ ABSL_GUARDED_BY(mutex_) = 0;
  int64_t passed_count_ ABSL_GUARDED_BY(mutex_) = 0;
  std::set<int64_t> failed_numbers_ ABSL_GUARDED_BY(mutex_);
  // Why no more items start, though the run continues.
  std::string stop_reason_ ABSL_GUARDED_BY(mutex_);
  absl::Status error_ ABSL_GUARDED_BY(mutex_);
  ThreadGroup threads_;
};

}  // namespace

absl::StatusOr<int> RunBatch(const ClientRequest& request, ClientStub& client,
                             const BatchOptions& options, const BatchWork& work) {
  return BatchRunner(request, client, options, work).Run();
}

}  // namespace baton::run

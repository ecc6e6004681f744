#ifndef BATON_JOURNAL_LOG_WRITER_H_
#define BATON_JOURNAL_LOG_WRITER_H_

#include <condition_variable>
#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "baton/base/file_descriptor.h"
#include "baton/base/mutex.h"
#include "baton/journal/disk.h"
#include "baton/journal/entry.h"

namespace baton::journal_internal {

// Appends whole lines to a file. Threads that need a sync while one is in progress share the next
// one. Thread-safe.
class LogWriter {
 public:
  struct Position {
    uint64_t size = 0;
    int64_t record_count = 0;
  };

  // `fd` is the file `path`, which is synced up to `end`. `path` is empty for a file in memory.
  // `disk` and `fd` must outlive the writer.
  LogWriter(Disk& disk, int fd, std::string path, Position end)
      : disk_(disk), fd_(fd), path_(std::move(path)), written_(end), synced_(end) {}

  // A failed write is truncated away, and later ones may succeed. After a failed sync, or once
  // `path` was replaced or truncated, every call fails.
  absl::StatusOr<Extent> Append(std::string_view line, Durability durability);

  Position GetWrittenPosition() const;
  Position GetSyncedPosition() const;

  // Fails if `path` is no longer this file, or is shorter than what was written.
  absl::Status CheckFile() const;

 private:
  absl::Status CheckFileLocked() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status SyncThrough(uint64_t size) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Disk& disk_;
  const int fd_;
  const std::string path_;

  mutable Mutex mutex_;
  std::condition_variable_any sync_finished_;
  Position written_ ABSL_GUARDED_BY(mutex_);
  Position synced_ ABSL_GUARDED_BY(mutex_);
  bool is_syncing_ ABSL_GUARDED_BY(mutex_) = false;
  absl::Status fatal_status_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace baton::journal_internal

#endif  // BATON_JOURNAL_LOG_WRITER_H_

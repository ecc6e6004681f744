#include "baton/journal/log_writer.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <utility>

#include "baton/base/status.h"

namespace baton::journal_internal {

absl::StatusOr<Extent> LogWriter::Append(std::string_view line, Durability durability) {
  const MutexLock lock(mutex_);
  ABSL_RETURN_IF_ERROR(fatal_status_);
  if (absl::Status status = disk_.Append(fd_, line); !status.ok()) {
    // Otherwise a partial line would be joined to the next one.
    if (!disk_.Truncate(fd_, written_.size).ok()) fatal_status_ = status;
    return status;
  }
  const Extent extent{written_.size, static_cast<uint32_t>(line.size())};
  written_.size += line.size();
  ++written_.record_count;
  if (durability == Durability::kSynced && !path_.empty()) {
    ABSL_RETURN_IF_ERROR(SyncThrough(written_.size));
  }
  return extent;
}

absl::Status LogWriter::SyncThrough(uint64_t size) {
  while (synced_.size < size) {
    if (is_syncing_) {
      sync_finished_.wait(mutex_);
      continue;
    }
    ABSL_RETURN_IF_ERROR(fatal_status_);
    const Position target = written_;
    is_syncing_ = true;
    mutex_.unlock();
    const absl::Status status = disk_.Sync(fd_);
    mutex_.lock();
    is_syncing_ = false;
    // Linux reports a failed write-back once and drops the pages, so a second sync proves nothing.
    fatal_status_.Update(status.ok() ? CheckFileLocked() : status);
    if (fatal_status_.ok()) synced_ = target;
    sync_finished_.notify_all();
  }
  return absl::OkStatus();
}

LogWriter::Position LogWriter::GetWrittenPosition() const {
  const MutexLock lock(mutex_);
  return written_;
}

LogWriter::Position LogWriter::GetSyncedPosition() const {
  const MutexLock lock(mutex_);
  return synced_;
}

absl::Status LogWriter::CheckFile() const {
  const MutexLock lock(mutex_);
  return fatal_status_.ok() ? CheckFileLocked() : fatal_status_;
}

absl::Status LogWriter::CheckFileLocked() const {
  if (path_.empty()) return absl::OkStatus();
  // Timestamps are not requested, since that makes the next write update the inode precisely.
  constexpr unsigned kFields = STATX_INO | STATX_SIZE;
  struct statx named = {};
  struct statx opened = {};
  if (statx(AT_FDCWD, path_.c_str(), 0, kFields, &named) != 0 ||
      statx(fd_, "", AT_EMPTY_PATH, kFields, &opened) != 0 || named.stx_ino != opened.stx_ino ||
      named.stx_dev_major != opened.stx_dev_major || named.stx_dev_minor != opened.stx_dev_minor) {
    return absl::DataLossError("the file was replaced, moved or deleted while it was open");
  }
  if (opened.stx_size < written_.size) {
    return absl::DataLossError("the file was truncated while it was open");
  }
  return absl::OkStatus();
}

}  // namespace baton::journal_internal

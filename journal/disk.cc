#include "baton/journal/disk.h"

#include <unistd.h>

#include "baton/base/file_util.h"
#include "baton/base/status.h"

namespace baton {

Disk& Disk::GetDefault() {
  static Disk& disk = *new Disk;
  return disk;
}

absl::Status Disk::Append(int fd, std::string_view data) { return WriteAll(fd, data); }

absl::Status Disk::Sync(int fd) {
  return fdatasync(fd) == 0 ? absl::OkStatus() : ErrnoError("cannot sync");
}

absl::Status Disk::Truncate(int fd, uint64_t size) {
  return ftruncate(fd, static_cast<off_t>(size)) == 0 ? absl::OkStatus()
                                                      : ErrnoError("cannot truncate");
}

absl::Status Disk::SyncName(const std::string& path) { return SyncParent(path); }

absl::Status Disk::Save(const std::string& path, std::string_view data) {
  return WriteFile(path, data, Durability::kSynced);
}

}  // namespace baton

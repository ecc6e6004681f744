#ifndef BATON_JOURNAL_DISK_H_
#define BATON_JOURNAL_DISK_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace baton {

// The file system operations by which a journal writes. Override them to change how it does.
class Disk {
 public:
  virtual ~Disk() = default;

  static Disk& GetDefault();

  // Part of `data` may be written when it fails.
  virtual absl::Status Append(int fd, std::string_view data);
  virtual absl::Status Sync(int fd);
  virtual absl::Status Truncate(int fd, uint64_t size);
  // Makes the file's name durable.
  virtual absl::Status SyncName(const std::string& path);
  // Writes a whole file durably.
  virtual absl::Status Save(const std::string& path, std::string_view data);
};

}  // namespace baton

#endif  // BATON_JOURNAL_DISK_H_

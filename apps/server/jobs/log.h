// One output stream of a Job, raw and bounded. On disk it is files named PREFIX.OFFSET, each an
// eighth of the cap: the first four and the latest four. They only grow, so another process can
// read them at any time.

#ifndef BATON_APPS_SERVER_JOBS_LOG_H_
#define BATON_APPS_SERVER_JOBS_LOG_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "baton/apps/server/jobs/tail.h"
#include "baton/base/file_descriptor.h"

namespace baton::server {

inline constexpr std::string_view kStreams[] = {"stdout", "stderr"};

// Keeps only a tail's worth, in memory, until it is given a place on disk. Not thread-safe.
class LogWriter {
 public:
  void Append(std::string_view bytes);

  // Call it before more than kTailWindow bytes are appended.
  void Store(std::string prefix, uint64_t cap);

  uint64_t bytes() const { return bytes_; }
  uint64_t lines() const;
  Tail tail() const;
  // After a failure, the files end there; the counts and the tail go on.
  const absl::Status& status() const { return status_; }

 private:
  absl::Status Write(std::string_view bytes);

  std::string start_;
  std::string recent_;
  uint64_t bytes_ = 0;
  uint64_t newlines_ = 0;
  std::string prefix_;
  uint64_t segment_ = 0;
  uint64_t written_ = 0;
  Fd file_;
  absl::Status status_;
};

// A log as it was when this was made.
class LogReader {
 public:
  // `bytes` is how long the stream is known to be, though its files may be gone.
  LogReader(std::string prefix, uint64_t bytes);

  uint64_t size() const { return size_; }
  // Whether everything from `offset` on is still there.
  bool Retains(uint64_t offset) const;

  struct Piece {
    uint64_t offset = 0;
    std::string bytes;
  };
  // The first unbroken run of retained bytes at or after `offset`.
  Piece Read(uint64_t offset, size_t limit) const;

  struct Excerpt {
    Tail tail;
    uint64_t end_offset = 0;
  };
  // Returns the output from `offset` on. With `max_lines`, it has no head. If the log `is_growing`,
  // an unfinished character at its end is left for the next read.
  Excerpt ReadExcerpt(uint64_t offset, bool is_growing, size_t max_lines = SIZE_MAX) const;

 private:
  std::string prefix_;
  // From where each file starts to where it ends.
  std::map<uint64_t, uint64_t> segments_;
  uint64_t size_;
};

}  // namespace baton::server

#endif  // BATON_APPS_SERVER_JOBS_LOG_H_

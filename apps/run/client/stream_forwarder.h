#ifndef BATON_APPS_RUN_CLIENT_STREAM_FORWARDER_H_
#define BATON_APPS_RUN_CLIENT_STREAM_FORWARDER_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "baton/base/deadline.h"
#include "baton/base/file_descriptor.h"
#include "baton/base/system_error.h"

namespace baton::run {

// Writes to the client's stdout or stderr, whose reader may be slow or gone. Not thread-safe.
class StreamForwarder {
 public:
  // A write stops waiting for the reader at `deadline`, or when `wake_fd` is readable.
  StreamForwarder(int fd, Deadline deadline, int wake_fd)
      : fd_(fd), deadline_(deadline), wake_fd_(wake_fd) {}

  // What the reader has not taken when the wait ends is buffered, up to a limit.
  void Write(std::string_view bytes);
  // Writes the buffer, without a deadline. Returns the first error other than EPIPE.
  Expected<> Flush();

  // The number of bytes that were discarded because the reader had closed its pipe.
  uint64_t unread_size() const { return unread_size_; }

 private:
  // Returns what was not written when the wait ended.
  std::string_view WriteUntil(std::string_view bytes, Deadline deadline);

  const int fd_;
  const Deadline deadline_;
  const int wake_fd_;
  // The most that one write can take without blocking; 0 until the first write.
  size_t max_write_size_ = 0;
  std::string buffer_;
  uint64_t unread_size_ = 0;
  Expected<> status_;
};

// Forks a process that copies `source` to `target_fd` until end of file, and outlives this one.
// Without it, a background process that writes to `source` would get SIGPIPE. It belongs to the
// process tree of `marker`.
void ForwardInBackground(const Fd& source, int target_fd, std::string_view marker);

}  // namespace baton::run

#endif  // BATON_APPS_RUN_CLIENT_STREAM_FORWARDER_H_

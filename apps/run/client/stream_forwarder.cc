#include "baton/apps/run/client/stream_forwarder.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <climits>

#include "baton/base/posix_io.h"
#include "baton/base/process/process_tree.h"
#include "baton/base/process/syscalls.h"

namespace baton::run {
namespace {

// Output is buffered only while a command is being terminated, or has just exited.
constexpr size_t kMaxBufferSize = 16 << 20;

}  // namespace

std::string_view StreamForwarder::WriteUntil(std::string_view bytes, Deadline deadline) {
  if (struct stat info = {}; max_write_size_ == 0 && !bytes.empty()) {
    max_write_size_ = fstat(fd_, &info) == 0 && S_ISREG(info.st_mode) ? SIZE_MAX : PIPE_BUF;
  }
  while (!bytes.empty() && status_) {
    pollfd fds[] = {{fd_, POLLOUT, 0}, {wake_fd_, POLLIN, 0}};
    Wait(fds, deadline);
    if (fds[0].revents == 0) return bytes;
    const std::string_view part = bytes.substr(0, max_write_size_);
    status_ = posix::WriteAll(fd_, part);
    if (!status_ && status_.error().number == EPIPE) {
      status_ = {};
      unread_size_ += bytes.size();
      break;
    }
    bytes.remove_prefix(part.size());
  }
  return "";
}

void StreamForwarder::Write(std::string_view bytes) {
  if (buffer_.empty()) bytes = WriteUntil(bytes, deadline_);
  if (buffer_.size() < kMaxBufferSize) buffer_ += bytes;
}

Expected<> StreamForwarder::Flush() {
  if (!WriteUntil(buffer_, Deadline::Never()).empty())
    return MakeSystemError(EINTR, "cannot write");
  return status_;
}

void ForwardInBackground(const Fd& source, int target_fd, std::string_view marker) {
  if (fork() != 0) return;
  const rlimit locks_limit{.rlim_cur = HashMarker(marker), .rlim_max = RLIM_INFINITY};
  setrlimit(RLIMIT_LOCKS, &locks_limit);
  // It must hold no lock, socket or other pipe, and no directory.
  dup2(source.get(), STDIN_FILENO);
  dup2(target_fd, STDOUT_FILENO);
  syscall(kSysCloseRange, STDERR_FILENO, ~0U, 0);
  std::ignore = chdir("/");
  fcntl(STDIN_FILENO, F_SETFL, 0);
  // The stop signals stay blocked, so that it ends with the process that it serves.
  char buffer[16 << 10];
  while (const size_t count = posix::ReadSome(STDIN_FILENO, buffer, sizeof buffer).value_or(0)) {
    std::ignore = posix::WriteAll(STDOUT_FILENO, {buffer, count});
  }
  _exit(0);
}

}  // namespace baton::run

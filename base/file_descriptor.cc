#include "baton/base/file_descriptor.h"

#include <fcntl.h>
#include <unistd.h>

namespace baton {

void Fd::Close() {
  if (valid()) close(std::exchange(fd_, -1));
}

void SetNonBlocking(int fd) { fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK); }

void ReserveStandardDescriptors() {
  for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; ++fd) {
    // open(2) returns the lowest free number, which is `fd`.
    if (fcntl(fd, F_GETFD) < 0) open("/dev/null", O_RDWR);
  }
}

}  // namespace baton

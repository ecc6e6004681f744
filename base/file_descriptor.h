#ifndef BATON_BASE_FILE_DESCRIPTOR_H_
#define BATON_BASE_FILE_DESCRIPTOR_H_

#include <utility>

namespace baton {

// Closes its descriptor when destroyed. Every descriptor that Baton opens is close-on-exec.
class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Fd& operator=(Fd other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Fd() { Close(); }

  // -1 when closed, which poll(2) skips.
  int get() const { return fd_; }
  bool valid() const { return fd_ >= 0; }
  void Close();

 private:
  int fd_ = -1;
};

struct Pipe {
  Fd read;
  Fd write;
};

// Whether a write must survive a power failure.
enum class Durability { kCached, kSynced };

void SetNonBlocking(int fd);

// Opens /dev/null as each of stdin, stdout and stderr that is closed, so that no other file gets
// that number. Call it first in `main`.
void ReserveStandardDescriptors();

}  // namespace baton

#endif  // BATON_BASE_FILE_DESCRIPTOR_H_

// An LD_PRELOAD library for fault_injection_test.py. It counts the calls of one kind across
// processes, and injects a fault at one of them.
//
//   FAULT_STATE      A directory with an 8-byte file `count`, which holds the counter.
//   FAULT_KIND       write_error, persistent_write_error, power_failure, pthread_create, eventfd or
//   flock. FAULT_INDEX      The call that fails, from 1. FAULT_DIRECTORY  Only writes, syncs and
//   renames below it count.
//
// For power_failure, each sync copies its file, or lists its directory, to FAULT_STATE/INODE. The
// test rebuilds the directory from those copies alone.

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>
#include <tuple>

namespace {

namespace fs = std::filesystem;

std::string GetVariable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

// Counts a call, and returns how far it is past the one that fails.
int64_t CountCall() {
  static auto* const counter = [] {
    const int fd = open((GetVariable("FAULT_STATE") + "/count").c_str(), O_RDWR | O_CLOEXEC);
    void* memory = mmap(nullptr, sizeof(int64_t), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    close(fd);
    return static_cast<std::atomic<int64_t>*>(memory);
  }();
  return ++*counter - std::stoll(GetVariable("FAULT_INDEX"));
}

bool ShouldFailCall(std::string_view kind, int error_number) {
  if (GetVariable("FAULT_KIND") != kind || CountCall() != 0) return false;
  errno = error_number;
  return true;
}

fs::path GetDescriptorLink(int fd) { return "/proc/self/fd/" + std::to_string(fd); }

bool IsWatched(const fs::path& path) {
  std::error_code ignored;
  const std::string directory = GetVariable("FAULT_DIRECTORY");
  return !directory.empty() && fs::weakly_canonical(path, ignored).string().starts_with(directory);
}

bool ShouldFailWrite(const fs::path& path) {
  if (!IsWatched(path)) return false;
  const std::string kind = GetVariable("FAULT_KIND");
  const int64_t distance = CountCall();
  if (kind == "power_failure" && distance >= 0) kill(0, SIGKILL);
  errno = ENOSPC;
  return kind == "persistent_write_error" ? distance >= 0 : distance == 0;
}

// The hard link keeps the inode number from being reused.
std::string PinInode(const fs::path& path) {
  struct stat info = {};
  stat(path.c_str(), &info);
  std::string inode = std::to_string(info.st_ino);
  std::ignore = linkat(AT_FDCWD, path.c_str(), AT_FDCWD,
                       (GetVariable("FAULT_STATE") + "/pin" + inode).c_str(), AT_SYMLINK_FOLLOW);
  return inode;
}

int InjectSync(int fd) {
  const fs::path link = GetDescriptorLink(fd);
  if (ShouldFailWrite(link)) return -1;
  if (!IsWatched(link) || GetVariable("FAULT_KIND") != "power_failure") return 0;
  const std::string copy_path = GetVariable("FAULT_STATE") + "/" + PinInode(link);
  const std::string temporary_path = copy_path + "." + std::to_string(pthread_self());
  std::ofstream copy(temporary_path);
  if (fs::is_directory(link)) {
    for (const fs::directory_entry& entry : fs::directory_iterator(link)) {
      copy << (entry.is_directory() ? "d " : "f ") << PinInode(entry) << " "
           << entry.path().filename().string() << "\n";
    }
  } else {
    copy << std::ifstream(link).rdbuf();
  }
  copy.close();
  return rename(temporary_path.c_str(), copy_path.c_str());
}

}  // namespace

#define CALL_NEXT(function, ...) \
  reinterpret_cast<decltype(&(function))>(dlsym(RTLD_NEXT, #function))(__VA_ARGS__)

extern "C" {

ssize_t write(int fd, const void* data, size_t size) {
  return ShouldFailWrite(GetDescriptorLink(fd)) ? -1 : CALL_NEXT(write, fd, data, size);
}

ssize_t pwrite(int fd, const void* data, size_t size, off_t offset) {
  return ShouldFailWrite(GetDescriptorLink(fd)) ? -1 : CALL_NEXT(pwrite, fd, data, size, offset);
}

int rename(const char* from, const char* to) noexcept {
  return ShouldFailWrite(to) ? -1 : CALL_NEXT(rename, from, to);
}

int fsync(int fd) { return InjectSync(fd); }

int fdatasync(int fd) { return InjectSync(fd); }

int eventfd(unsigned count, int flags) noexcept {
  return ShouldFailCall("eventfd", EMFILE) ? -1 : CALL_NEXT(eventfd, count, flags);
}

int flock(int fd, int operation) noexcept {
  return ShouldFailCall("flock", ENOLCK) ? -1 : CALL_NEXT(flock, fd, operation);
}

int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*start)(void*),
                   void* argument) noexcept {
  return ShouldFailCall("pthread_create", EAGAIN)
             ? EAGAIN
             : CALL_NEXT(pthread_create, thread, attributes, start, argument);
}
}

#include "baton/base/file_util.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <system_error>

#include "baton/base/posix_io.h"
#include "baton/base/status.h"

namespace baton {
namespace {

namespace fs = std::filesystem;

absl::StatusOr<bool> TryFlock(int fd, int operation) {
  if (flock(fd, operation | LOCK_NB) == 0) return true;
  if (errno == EWOULDBLOCK) return false;
  return ErrnoError("cannot lock");
}

}  // namespace

absl::StatusOr<Pipe> MakePipe() { return ToStatus(posix::MakePipe()); }

absl::StatusOr<Fd> Open(const std::string& path, int flags) {
  return ToStatus(posix::Open(path, flags));
}

absl::Status WriteAll(int fd, std::string_view data) { return ToStatus(posix::WriteAll(fd, data)); }

absl::StatusOr<size_t> ReadSome(int fd, char* buffer, size_t size) {
  return ToStatus(posix::ReadSome(fd, buffer, size));
}

absl::StatusOr<std::string> ReadAll(int fd, size_t max_size) {
  return ToStatus(posix::ReadAll(fd, max_size));
}

absl::StatusOr<std::string> ReadAt(int fd, uint64_t offset, size_t size) {
  std::string text(size, '\0');
  size_t read_size = 0;
  while (read_size < size) {
    const ssize_t count = TEMP_FAILURE_RETRY(
        pread(fd, &text[read_size], size - read_size, static_cast<off_t>(offset + read_size)));
    if (count < 0) return ErrnoError("cannot read");
    if (count == 0) break;
    read_size += count;
  }
  text.resize(read_size);
  return text;
}

absl::StatusOr<std::string> ReadFile(const std::string& path, size_t max_size) {
  return ToStatus(posix::ReadFile(path, max_size));
}

absl::Status WriteFile(const std::string& path, std::string_view data, Durability durability) {
  return ToStatus(posix::WriteFile(path, data, durability));
}

absl::Status SyncParent(const std::string& path) { return ToStatus(posix::SyncParent(path)); }

absl::Status MakeDirs(const std::string& path, Durability durability) {
  return ToStatus(posix::MakeDirs(path, durability));
}

std::vector<std::string> ListDir(const std::string& path) {
  std::vector<std::string> names = posix::ListDir(path).value_or(std::vector<std::string>());
  std::ranges::sort(names);
  return names;
}

void RemoveTree(const std::string& path) {
  std::error_code ignored;
  fs::remove_all(path, ignored);
}

bool PathExists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

std::string GetAbsolutePath(const std::string& path) {
  std::error_code error;
  const fs::path absolute = fs::absolute(path, error);
  const fs::path resolved = fs::weakly_canonical(absolute, error);
  if (error) return absolute;
  return resolved.has_filename() ? resolved : resolved.parent_path();
}

uint64_t GetFileSize(const std::string& path) {
  std::error_code error;
  const uint64_t size = fs::file_size(path, error);
  return error ? 0 : size;
}

std::string GetDirName(std::string_view path) { return posix::GetDirName(path); }

std::string GetBaseName(std::string_view path) { return posix::GetBaseName(path); }

std::string GetTempRoot() {
  const char* dir = std::getenv("TMPDIR");
  return dir != nullptr && dir[0] == '/' ? dir : "/tmp";
}

absl::StatusOr<std::string> GetStateRoot() {
  // The XDG specification says to ignore a relative path.
  if (const char* state = std::getenv("XDG_STATE_HOME"); state != nullptr && state[0] == '/') {
    return absl::StrCat(state, "/baton");
  }
  if (const char* home = std::getenv("HOME"); home != nullptr && home[0] == '/') {
    return absl::StrCat(home, "/.local/state/baton");
  }
  return RefusalError("no state directory: set XDG_STATE_HOME or HOME");
}

absl::StatusOr<TempDir> TempDir::Make() {
  std::string path = GetTempRoot() + "/baton-XXXXXX";
  if (mkdtemp(path.data()) == nullptr)
    return ErrnoError("cannot create a directory in ", GetTempRoot());
  return TempDir(std::move(path));
}

TempDir::~TempDir() {
  if (!path_.empty()) RemoveTree(path_);
}

absl::StatusOr<bool> TryLock(int fd) { return TryFlock(fd, LOCK_EX); }

absl::Status Lock(int fd) {
  return TEMP_FAILURE_RETRY(flock(fd, LOCK_EX)) == 0 ? absl::OkStatus() : ErrnoError("cannot lock");
}

absl::StatusOr<Fd> LockFile(const std::string& path) {
  ABSL_ASSIGN_OR_RETURN(Fd file, Open(path, O_RDWR | O_CREAT));
  ABSL_RETURN_IF_ERROR(AnnotateStatus(path, Lock(file.get())));
  return file;
}

absl::StatusOr<bool> IsLocked(const std::string& path) {
  const absl::StatusOr<Fd> file = Open(path, O_RDONLY);
  if (absl::IsNotFound(file.status())) return false;
  ABSL_RETURN_IF_ERROR(file.status());
  const absl::StatusOr<bool> acquired = TryFlock(file->get(), LOCK_SH);
  if (!acquired.ok()) return AnnotateStatus(path, acquired.status());
  return !*acquired;
}

}  // namespace baton

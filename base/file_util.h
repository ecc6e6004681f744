// Files, directories and locks. Errors name the path; files and directories are created private to
// the user. posix_io.h documents the functions that it shares with this header.

#ifndef BATON_BASE_FILE_UTIL_H_
#define BATON_BASE_FILE_UTIL_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "baton/base/file_descriptor.h"

namespace baton {

absl::StatusOr<Pipe> MakePipe();
absl::StatusOr<Fd> Open(const std::string& path, int flags);
absl::Status WriteAll(int fd, std::string_view data);
absl::StatusOr<size_t> ReadSome(int fd, char* buffer, size_t size);
absl::StatusOr<std::string> ReadAll(int fd, size_t max_size = SIZE_MAX);
// Reads `size` bytes from `offset`, or fewer if the file ends first.
absl::StatusOr<std::string> ReadAt(int fd, uint64_t offset, size_t size);

// A missing file is NotFound.
absl::StatusOr<std::string> ReadFile(const std::string& path, size_t max_size = SIZE_MAX);
absl::Status WriteFile(const std::string& path, std::string_view data,
                       Durability durability = Durability::kCached);
absl::Status SyncParent(const std::string& path);
absl::Status MakeDirs(const std::string& path, Durability durability = Durability::kCached);

// Returns the names in a directory, sorted; none if it cannot be read.
std::vector<std::string> ListDir(const std::string& path);
// Removes a file or a directory tree, ignoring errors.
void RemoveTree(const std::string& path);

bool PathExists(const std::string& path);
// Returns 0 if `path` is not a regular file.
uint64_t GetFileSize(const std::string& path);
// Resolves `path` against the working directory, and its symbolic links as far as it exists.
std::string GetAbsolutePath(const std::string& path);
std::string GetDirName(std::string_view path);
std::string GetBaseName(std::string_view path);

// $TMPDIR, or /tmp.
std::string GetTempRoot();
// $XDG_STATE_HOME/baton, where runs and Jobs are stored.
absl::StatusOr<std::string> GetStateRoot();

// A new directory, removed with its contents when this is destroyed.
class TempDir {
 public:
  static absl::StatusOr<TempDir> Make();
  TempDir(TempDir&& other) noexcept : path_(std::exchange(other.path_, {})) {}
  TempDir& operator=(TempDir&&) = delete;
  ~TempDir();

  const std::string& path() const { return path_; }

 private:
  explicit TempDir(std::string path) : path_(std::move(path)) {}

  std::string path_;
};

// Takes the exclusive flock(2) of `fd`, which lasts until every copy of the descriptor is closed.
// On NFS, `fd` must be a regular file that is open for writing. Returns false if another process
// holds the lock, and an error if locking is not possible (ENOLCK).
absl::StatusOr<bool> TryLock(int fd);
absl::Status Lock(int fd);
// Creates the regular file `path` if necessary, and waits for its lock.
absl::StatusOr<Fd> LockFile(const std::string& path);

// Returns whether a process holds the lock of `path`; false if `path` does not exist. It takes a
// shared lock for an instant, so it can make a concurrent TryLock return false.
absl::StatusOr<bool> IsLocked(const std::string& path);

}  // namespace baton

#endif  // BATON_BASE_FILE_UTIL_H_

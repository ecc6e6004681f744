// File I/O on the standard library alone, for the step client. file_util.h has the same functions
// with absl::Status. Errors name the path; files and directories are created private to the user.

#ifndef BATON_BASE_POSIX_IO_H_
#define BATON_BASE_POSIX_IO_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "baton/base/file_descriptor.h"
#include "baton/base/system_error.h"

namespace baton::posix {

Expected<Pipe> MakePipe();
Expected<Fd> Open(const std::string& path, int flags);

// Waits for space if `fd` is non-blocking.
Expected<> WriteAll(int fd, std::string_view data);
// One read(2), restarted after a signal. Returns 0 at end of file.
Expected<size_t> ReadSome(int fd, char* buffer, size_t size);
// Reads to end of file. More than `max_size` bytes is EFBIG.
Expected<std::string> ReadAll(int fd, size_t max_size = SIZE_MAX);
Expected<std::string> ReadFile(const std::string& path, size_t max_size = SIZE_MAX);

// Replaces `path` atomically.
Expected<> WriteFile(const std::string& path, std::string_view data, Durability durability);
// Syncs the directory that contains `path`.
Expected<> SyncParent(const std::string& path);
// Creates `path` and any missing parents.
Expected<> MakeDirs(const std::string& path, Durability durability);
// Returns the names in the directory, unsorted.
Expected<std::vector<std::string>> ListDir(const std::string& path);
Expected<std::string> ReadLink(const std::string& path);

// Returns `path` without its last component: "." if it has no slash.
std::string GetDirName(std::string_view path);
std::string GetBaseName(std::string_view path);

}  // namespace baton::posix

#endif  // BATON_BASE_POSIX_IO_H_

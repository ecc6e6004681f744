#include "baton/base/posix_io.h"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <climits>
#include <cstdio>
#include <cstdlib>

namespace baton::posix {
namespace {

bool IsDirectory(const std::string& path) {
  struct stat info = {};
  return stat(path.c_str(), &info) == 0 && S_ISDIR(info.st_mode);
}

SystemError PrependPath(const std::string& path, const SystemError& error) {
  return {error.number, path + ": " + error.message};
}

Expected<> WriteAndRename(const Fd& file, const std::string& from, const std::string& to,
                          std::string_view data, Durability durability) {
  if (Expected<> written = WriteAll(file.get(), data); !written) {
    return std::unexpected(PrependPath(to, written.error()));
  }
  const bool synced = durability == Durability::kSynced;
  if (synced && fdatasync(file.get()) != 0) return MakeSystemError(errno, "cannot sync ", to);
  if (rename(from.c_str(), to.c_str()) != 0) return MakeSystemError(errno, "cannot write ", to);
  return synced ? SyncParent(to) : Expected<>();
}

}  // namespace

Expected<Pipe> MakePipe() {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return MakeSystemError(errno, "cannot create a pipe");
  return Pipe{Fd(ends[0]), Fd(ends[1])};
}

Expected<Fd> Open(const std::string& path, int flags) {
  Fd fd(open(path.c_str(), flags | O_CLOEXEC, 0600));
  if (!fd.valid()) return MakeSystemError(errno, "cannot open ", path);
  return fd;
}

Expected<> WriteAll(int fd, std::string_view data) {
  while (!data.empty()) {
    const ssize_t written = write(fd, data.data(), data.size());
    if (written >= 0) {
      data.remove_prefix(written);
    } else if (errno == EAGAIN) {
      pollfd writable{.fd = fd, .events = POLLOUT};
      poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      return MakeSystemError(errno, "cannot write");
    }
  }
  return {};
}

Expected<size_t> ReadSome(int fd, char* buffer, size_t size) {
  const ssize_t count = TEMP_FAILURE_RETRY(read(fd, buffer, size));
  if (count < 0) return MakeSystemError(errno, "cannot read");
  return count;
}

Expected<std::string> ReadAll(int fd, size_t max_size) {
  std::string text;
  char buffer[16 << 10];
  while (true) {
    BATON_ASSIGN_IF_EXPECTED(const size_t count, ReadSome(fd, buffer, sizeof buffer));
    if (count == 0) return text;
    if (count > max_size - text.size()) {
      return std::unexpected(
          SystemError{EFBIG, "over the limit of " + std::to_string(max_size) + " bytes"});
    }
    text.append(buffer, count);
  }
}

Expected<std::string> ReadFile(const std::string& path, size_t max_size) {
  BATON_ASSIGN_IF_EXPECTED(const Fd file, Open(path, O_RDONLY));
  return ReadAll(file.get(), max_size).transform_error([&](const SystemError& error) {
    return PrependPath(path, error);
  });
}

Expected<> WriteFile(const std::string& path, std::string_view data, Durability durability) {
  std::string temporary_path = path + ".XXXXXX";
  const Fd file(mkostemp(temporary_path.data(), O_CLOEXEC));
  if (!file.valid()) return MakeSystemError(errno, "cannot write ", path);
  Expected<> result = WriteAndRename(file, temporary_path, path, data, durability);
  if (!result) unlink(temporary_path.c_str());
  return result;
}

Expected<> SyncParent(const std::string& path) {
  const std::string parent = GetDirName(path);
  BATON_ASSIGN_IF_EXPECTED(const Fd directory, Open(parent, O_RDONLY | O_DIRECTORY));
  if (fsync(directory.get()) != 0) return MakeSystemError(errno, "cannot sync ", parent);
  return {};
}

Expected<> MakeDirs(const std::string& path, Durability durability) {
  if (IsDirectory(path)) return {};
  if (const std::string parent = GetDirName(path);
      parent != path && access(parent.c_str(), F_OK) != 0) {
    BATON_RETURN_IF_UNEXPECTED(MakeDirs(parent, durability));
  }
  if (mkdir(path.c_str(), 0700) != 0) {
    const int error_number = errno;
    if (!IsDirectory(path)) {
      return MakeSystemError(error_number, "cannot create the directory ", path);
    }
  }
  return durability == Durability::kSynced ? SyncParent(path) : Expected<>();
}

Expected<std::vector<std::string>> ListDir(const std::string& path) {
  DIR* const directory = opendir(path.c_str());
  if (directory == nullptr) return MakeSystemError(errno, "cannot list ", path);
  std::vector<std::string> names;
  errno = 0;
  while (const dirent* entry = readdir(directory)) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") names.emplace_back(name);
    errno = 0;
  }
  const int error_number = errno;
  closedir(directory);
  if (error_number != 0) return MakeSystemError(error_number, "cannot list ", path);
  return names;
}

Expected<std::string> ReadLink(const std::string& path) {
  char target[PATH_MAX];
  const ssize_t size = readlink(path.c_str(), target, sizeof target);
  if (size < 0) return MakeSystemError(errno, "cannot read the link ", path);
  return std::string(target, size);
}

std::string GetDirName(std::string_view path) {
  const size_t slash = path.rfind('/');
  if (slash == std::string_view::npos) return ".";
  return std::string(path.substr(0, slash == 0 ? 1 : slash));
}

std::string GetBaseName(std::string_view path) {
  return std::string(path.substr(path.rfind('/') + 1));
}

}  // namespace baton::posix

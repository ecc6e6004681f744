#include "baton/apps/run/store/workspace.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <algorithm>
#include <filesystem>
#include <optional>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "baton/base/clock.h"
#include "baton/base/digest.h"
#include "baton/base/file_util.h"
#include "baton/base/posix_io.h"
#include "baton/base/status.h"

namespace baton::run {
namespace {

constexpr int64_t kMaxWalkedFiles = 1'000'000;
constexpr size_t kDigestChunkSize = 256 << 10;

int64_t ToNanoseconds(const statx_timestamp& time) {
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

// Leaves errno set if it returns std::nullopt.
std::optional<FileInfo> StatFile(int directory_fd, const std::string& name, std::string path,
                                 int flags) {
  struct statx info = {};
  if (statx(directory_fd, name.c_str(), flags, STATX_BASIC_STATS | STATX_BTIME, &info) != 0)
    return std::nullopt;
  return FileInfo{
      .path = std::move(path),
      .mode = static_cast<uint32_t>(info.stx_mode & (S_IFMT | S_IXUSR)),
      .size = info.stx_size,
      .modified_at_ns = ToNanoseconds(info.stx_mtime),
      .changed_at_ns = ToNanoseconds(info.stx_ctime),
      .created_at_ns = (info.stx_mask & STATX_BTIME) != 0 ? ToNanoseconds(info.stx_btime) : 0};
}

bool IsKernelFileSystem(int fd) {
  struct statfs info = {};
  return fstatfs(fd, &info) == 0 && (info.f_type == PROC_SUPER_MAGIC || info.f_type == SYSFS_MAGIC);
}

bool IsRunDirectory(const std::vector<std::string>& names) {
  return std::ranges::contains(names, "run.json") && std::ranges::contains(names, "journal.jsonl");
}

// Returns a digest that no other call returns, so that the content counts as changed.
std::string MakeUnreadableDigest() { return "unreadable " + GenerateRandomHex(8); }

std::string DigestContent(const std::string& path, uint64_t size) {
  const absl::StatusOr<Fd> file = Open(path, O_RDONLY | O_NONBLOCK);
  if (!file.ok()) return "";
  std::string digest;
  for (uint64_t offset = 0; offset < size || digest.empty(); offset += kDigestChunkSize) {
    const absl::StatusOr<std::string> chunk =
        ReadAt(file->get(), offset, std::min(kDigestChunkSize, size - offset));
    if (!chunk.ok()) return "";
    digest = offset == 0 ? ComputeFingerprint(*chunk)
                         : ComputeFingerprint(digest + ComputeFingerprint(*chunk));
  }
  return digest;
}

std::string DescribeMetadata(const FileInfo& file) {
  return absl::StrCat(file.size, " bytes at ", file.modified_at_ns);
}

bool IsPathCharacter(char c) { return absl::ascii_isalnum(c) || c == '.' || c == '_' || c == '-'; }

// Returns whether `name` is that of a backup, swap or lock file of Vim or Emacs.
bool IsEditorFile(std::string_view name) {
  return name.ends_with('~') || name.starts_with(".#") ||
         (name.starts_with('#') && name.ends_with('#')) ||
         (name.starts_with('.') && (name.ends_with(".swp") || name.ends_with(".swo")));
}

}  // namespace

bool FileInfo::IsDirectory() const { return S_ISDIR(mode); }

bool IsTimestampTooRecent(const FileInfo& file, int64_t observed_at_us) {
  const bool has_whole_seconds = file.changed_at_ns % 1'000'000'000 == 0;
  const int64_t resolution_us = has_whole_seconds ? 2'000'000 : 20'000;
  return file.changed_at_ns / 1000 + resolution_us > observed_at_us;
}

bool IsWithin(std::string_view inner, std::string_view outer) {
  if (outer == ".") return !inner.starts_with('/');
  return absl::ConsumePrefix(&inner, outer) && (inner.empty() || inner[0] == '/' || outer == "/");
}

Workspace::Workspace(Options options)
    : options_(std::move(options)),
      excluded_paths_(options_.excluded_paths.begin(), options_.excluded_paths.end()) {}

std::string Workspace::MakeRelative(const std::string& directory, const std::string& path) const {
  std::string absolute = (std::filesystem::path(directory) / path).lexically_normal();
  if (absolute.size() > 1 && absolute.ends_with('/')) absolute.pop_back();
  if (absolute == root()) return ".";
  return IsWithin(absolute, root()) ? absolute.substr(root() == "/" ? 1 : root().size() + 1)
                                    : absolute;
}

std::string Workspace::MakeAbsolute(const std::string& path) const {
  return path.starts_with('/') ? path : absl::StrCat(root(), "/", path);
}

std::string Workspace::RestoreOriginalRoot(std::string_view text) const {
  if (root() == options_.original_root || root() == "/") return std::string(text);
  std::string restored;
  for (size_t index = 0; (index = text.find(root())) != std::string_view::npos;) {
    const size_t end = index + root().size();
    const bool is_whole_path = end == text.size() || !IsPathCharacter(text[end]);
    absl::StrAppend(&restored, text.substr(0, index),
                    is_whole_path ? options_.original_root : root());
    text.remove_prefix(end);
  }
  return restored.append(text);
}

bool Workspace::IsExcluded(const std::string& path) const {
  const std::string_view name = std::string_view(path).substr(path.rfind('/') + 1);
  if (name == ".git" || IsEditorFile(name) || excluded_paths_.contains(path)) return true;
  return std::ranges::any_of(options_.excluded_patterns, [&](const std::string& pattern) {
    // As in .gitignore, a pattern without a slash matches a name at any depth.
    return fnmatch(pattern.c_str(), path.c_str(), FNM_LEADING_DIR) == 0 ||
           (!pattern.contains('/') && fnmatch(pattern.c_str(), GetBaseName(path).c_str(), 0) == 0);
  });
}

absl::Status Workspace::Walk(const std::string& path,
                             absl::FunctionRef<void(FileInfo)> visit) const {
  const std::optional<FileInfo> directory = StatFile(AT_FDCWD, MakeAbsolute(path), path, 0);
  if (!directory) return ErrnoError("cannot read ", path);
  int64_t remaining_count = kMaxWalkedFiles;
  return WalkDirectory(*directory, remaining_count, visit);
}

absl::Status Workspace::WalkDirectory(const FileInfo& directory, int64_t& remaining_count,
                                      absl::FunctionRef<void(FileInfo)> visit) const {
  const std::string absolute_path = MakeAbsolute(directory.path);
  absl::StatusOr<Fd> fd = Open(absolute_path, O_RDONLY | O_DIRECTORY);
  // It was removed during the walk.
  if (absl::IsNotFound(fd.status())) return absl::OkStatus();
  ABSL_RETURN_IF_ERROR(fd.status());
  if (IsKernelFileSystem(fd->get())) return absl::OkStatus();
  ABSL_ASSIGN_OR_RETURN(const std::vector<std::string> names,
                        ToStatus(posix::ListDir(absolute_path)));
  visit(directory);
  if (directory.path != "." && IsRunDirectory(names)) return absl::OkStatus();
  std::vector<FileInfo> subdirectories;
  for (const std::string& name : names) {
    std::string path = directory.path == "." ? name : absl::StrCat(directory.path, "/", name);
    if (IsExcluded(path)) continue;
    if (--remaining_count < 0)
      return absl::ResourceExhaustedError(absl::StrCat("it has over ", kMaxWalkedFiles, " files"));
    std::optional<FileInfo> file = StatFile(fd->get(), name, std::move(path), AT_SYMLINK_NOFOLLOW);
    if (!file && errno != ENOENT) return ErrnoError("cannot read ", directory.path, "/", name);
    if (file && file->IsDirectory()) {
      subdirectories.push_back(*std::move(file));
    } else if (file && (S_ISREG(file->mode) || S_ISLNK(file->mode))) {
      visit(*std::move(file));
    }
  }
  fd->Close();
  for (const FileInfo& subdirectory : subdirectories) {
    ABSL_RETURN_IF_ERROR(WalkDirectory(subdirectory, remaining_count, visit));
  }
  return absl::OkStatus();
}

std::string Workspace::DigestFile(const FileInfo& file) {
  if (S_ISLNK(file.mode))
    return ComputeFingerprint(
        RestoreOriginalRoot(posix::ReadLink(MakeAbsolute(file.path)).value_or("")));
  {
    const MutexLock lock(mutex_);
    const auto cached = digests_.find(file.path);
    if (cached != digests_.end() && cached->second.modified_at_ns == file.modified_at_ns &&
        cached->second.changed_at_ns == file.changed_at_ns) {
      return cached->second.digest;
    }
  }
  const bool is_cacheable = !IsTimestampTooRecent(file, GetUnixMicros());
  std::string digest = DigestContent(MakeAbsolute(file.path), file.size);
  // An unreadable file is represented as a large one is.
  if (digest.empty()) return DescribeMetadata(file);
  const MutexLock lock(mutex_);
  if (is_cacheable) digests_[file.path] = {file.modified_at_ns, file.changed_at_ns, digest};
  return digest;
}

PathState Workspace::InspectDirectory(const std::string& path) {
  PathState state;
  std::vector<std::string> lines;
  const absl::Status walked = Walk(path, [&](FileInfo file) {
    if (S_ISLNK(file.mode)) {
      std::optional<FileInfo> target = StatFile(AT_FDCWD, MakeAbsolute(file.path), file.path, 0);
      state.changed_at_ns = std::max(state.changed_at_ns, file.changed_at_ns);
      if (target && S_ISREG(target->mode)) file = *std::move(target);
    }
    // A rename changes a directory's change time, and not its content.
    state.changed_at_ns = std::max(state.changed_at_ns,
                                   file.IsDirectory() ? file.modified_at_ns : file.changed_at_ns);
    if (!file.IsDirectory())
      lines.push_back(absl::StrCat(file.path, "\n", file.mode, DigestFile(file)));
  });
  std::ranges::sort(lines);
  std::string listing = "directory";
  for (const std::string& line : lines) listing.append(1, '\0').append(line);
  state.digest = walked.ok() ? ComputeFingerprint(listing) : MakeUnreadableDigest();
  return state;
}

PathState Workspace::InspectPath(const std::string& path, uint64_t max_digested_size) {
  const std::optional<FileInfo> file = StatFile(AT_FDCWD, MakeAbsolute(path), path, 0);
  if (!file && errno != ENOENT && errno != ENOTDIR) return {MakeUnreadableDigest(), INT64_MAX};
  if (!file) {
    std::optional<FileInfo> ancestor;
    for (std::string parent = MakeAbsolute(path); !ancestor && parent != "/";) {
      parent = GetDirName(parent);
      ancestor = StatFile(AT_FDCWD, parent, "", 0);
    }
    return {"", ancestor ? ancestor->modified_at_ns : 0};
  }
  if (file->IsDirectory()) return InspectDirectory(path);
  if (!S_ISREG(file->mode)) return {"special file", file->changed_at_ns};
  const std::string content =
      file->size > max_digested_size ? DescribeMetadata(*file) : DigestFile(*file);
  return {((file->mode & S_IXUSR) != 0 ? "x" : "") + content, file->changed_at_ns};
}

}  // namespace baton::run

// The directory in which `baton run` starts, and the content of the files in it.

#ifndef BATON_APPS_RUN_STORE_WORKSPACE_H_
#define BATON_APPS_RUN_STORE_WORKSPACE_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "baton/base/mutex.h"

namespace baton::run {

struct FileInfo {
  bool IsDirectory() const;

  // Relative to the workspace, or absolute if it is outside.
  std::string path;
  // The file type and the owner's execute bit.
  uint32_t mode = 0;
  uint64_t size = 0;
  int64_t modified_at_ns = 0;
  int64_t changed_at_ns = 0;
  // 0 if the file system does not record it.
  int64_t created_at_ns = 0;
};

// Returns whether a write after `observed_at_us` could leave the timestamps of `file` unchanged.
bool IsTimestampTooRecent(const FileInfo& file, int64_t observed_at_us);

struct PathState {
  // Empty if the path does not exist.
  std::string digest;
  // The latest change time of anything in it; if it does not exist, that of its nearest ancestor.
  int64_t changed_at_ns = 0;
};

// Thread-safe.
class Workspace {
 public:
  struct Options {
    // Both absolute: where the workspace is, and where it was in the run's first attempt.
    std::string root;
    std::string original_root;
    // Walks skip these files and directories, `.git`, editors' own files, run directories, and what
    // matches a pattern.
    std::vector<std::string> excluded_paths;
    std::vector<std::string> excluded_patterns;
  };

  explicit Workspace(Options options);

  const std::string& root() const { return options_.root; }

  // Resolves `path` against the absolute `directory`, without following symbolic links. The result
  // is relative to the workspace if it is inside; the workspace itself is ".".
  std::string MakeRelative(const std::string& directory, const std::string& path) const;
  std::string MakeAbsolute(const std::string& path) const;

  // Replaces the workspace's path in `text` with its original path, so that a digest of the result
  // does not change when the workspace is moved.
  std::string RestoreOriginalRoot(std::string_view text) const;

  bool IsExcluded(const std::string& path) const;

  // Visits the directory `path`, and the directories, regular files and symbolic links below it, in
  // no particular order. Fails if one cannot be read, or there are more than a million.
  absl::Status Walk(const std::string& path, absl::FunctionRef<void(FileInfo)> visit) const;

  // Returns a digest of the content of a regular file, or of the target of a symbolic link.
  std::string DigestFile(const FileInfo& file);

  // Follows a symbolic link at `path`. A file larger than `max_digested_size` is represented by its
  // size and modification time.
  PathState InspectPath(const std::string& path, uint64_t max_digested_size = UINT64_MAX);

 private:
  struct CachedDigest {
    int64_t modified_at_ns;
    int64_t changed_at_ns;
    std::string digest;
  };

  absl::Status WalkDirectory(const FileInfo& directory, int64_t& remaining_count,
                             absl::FunctionRef<void(FileInfo)> visit) const;
  PathState InspectDirectory(const std::string& path);

  const Options options_;
  const absl::flat_hash_set<std::string> excluded_paths_;
  Mutex mutex_;
  absl::flat_hash_map<std::string, CachedDigest> digests_ ABSL_GUARDED_BY(mutex_);
};

// Returns whether the path `inner` is `outer` or is below it.
bool IsWithin(std::string_view inner, std::string_view outer);

}  // namespace baton::run

#endif  // BATON_APPS_RUN_STORE_WORKSPACE_H_

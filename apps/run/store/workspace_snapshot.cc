#include "baton/apps/run/store/workspace_snapshot.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <map>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "baton/apps/run/store/git_files.h"
#include "baton/base/clock.h"
#include "baton/base/digest.h"
#include "baton/base/file_util.h"

namespace baton::run {
namespace {

constexpr int64_t kMaxDigestedFiles = 20'000;
constexpr uint64_t kMaxDigestedBytes = 256 << 20;

using PathSet = absl::flat_hash_set<std::string>;

enum class EditTime { kNotInAttempt, kEarly, kLate };

// A tracked file is source, so a write to it that no passed step can explain is an edit.
EditTime ClassifyEdit(const FileInfo& file, const PathSet& tracked, const PathSet& outputs,
                      const AttemptActivity& activity) {
  const int64_t changed_at_us = file.changed_at_ns / 1000;
  if (changed_at_us <= activity.started_at_us || !tracked.contains(file.path))
    return EditTime::kNotInAttempt;
  for (std::string path = file.path; !outputs.contains(path); path = GetDirName(path)) {
    if (path == ".")
      return changed_at_us > activity.last_pass_at_us ? EditTime::kLate : EditTime::kEarly;
  }
  return EditTime::kNotInAttempt;
}

class ChangeCollector {
 public:
  explicit ChangeCollector(Workspace& workspace) : workspace_(workspace) {}

  void AddModified(const FileInfo& file) {
    changes_[file.path] = absl::StrCat(file.size, " ", file.modified_at_ns);
  }
  void AddPath(const std::string& path) { changes_.try_emplace(path); }
  void AddNew(FileInfo file) {
    if (file.size > 0) new_files_.push_back(std::move(file));
  }

  WorkspaceChanges Finish(std::string error, std::vector<std::string> early_edits) {
    std::vector<std::string> new_paths;
    new_paths.reserve(new_files_.size());
    for (const FileInfo& file : new_files_) new_paths.push_back(file.path);
    const PathSet ignored = FilterIgnoredFiles(workspace_.root(), new_paths);
    for (const FileInfo& file : new_files_) {
      if (!ignored.contains(file.path)) AddModified(file);
    }
    WorkspaceChanges result{.error = std::move(error), .early_edits = std::move(early_edits)};
    std::string listing = result.error;
    for (const auto& [path, state] : changes_) {
      result.paths.push_back(path);
      absl::StrAppend(&listing, path, "\n", state, "\n");
    }
    result.fingerprint = ComputeFingerprint(listing);
    return result;
  }

 private:
  Workspace& workspace_;
  std::map<std::string, std::string> changes_;
  std::vector<FileInfo> new_files_;
};

bool HasFileChanged(Workspace& workspace, const FileInfo& file,
                    const WorkspaceSnapshot::File& before, int64_t taken_at_us) {
  if (file.mode != before.mode() || (file.size != before.size() && !S_ISLNK(file.mode)))
    return true;
  const bool has_same_modification_time = file.modified_at_ns == before.modified_at_ns();
  if (before.digest().empty()) return !has_same_modification_time;
  if (has_same_modification_time && file.changed_at_ns == before.changed_at_ns() &&
      !IsTimestampTooRecent(file, taken_at_us)) {
    return false;
  }
  return workspace.DigestFile(file) != before.digest();
}

// Returns whether the last change to `directory` was the creation of one of its entries.
bool IsExplainedByCreation(const std::string& directory, int64_t modified_at_ns) {
  constexpr int64_t kToleranceNs = 20'000'000;
  return std::ranges::any_of(ListDir(directory), [&](const std::string& name) {
    struct statx info = {};
    if (statx(AT_FDCWD, (directory + "/" + name).c_str(), AT_SYMLINK_NOFOLLOW, STATX_BTIME,
              &info) != 0)
      return false;
    return (info.stx_mask & STATX_BTIME) != 0 &&
           info.stx_btime.tv_sec * 1'000'000'000 + info.stx_btime.tv_nsec + kToleranceNs >=
               modified_at_ns;
  });
}

}  // namespace

WorkspaceSnapshot TakeSnapshot(Workspace& workspace, const AttemptActivity& activity) {
  WorkspaceSnapshot snapshot;
  snapshot.set_attempt(activity.attempt);
  snapshot.set_taken_at_us(GetUnixMicros());
  std::vector<FileInfo> files;
  const absl::Status walked = workspace.Walk(".", [&](FileInfo file) {
    if (!file.IsDirectory()) files.push_back(std::move(file));
  });
  if (!walked.ok()) {
    snapshot.set_error(walked.message());
    return snapshot;
  }
  const PathSet tracked = ListTrackedFiles(workspace.root());
  const PathSet outputs(activity.outputs.begin(), activity.outputs.end());
  std::ranges::stable_partition(files,
                                [&](const FileInfo& file) { return tracked.contains(file.path); });
  int64_t remaining_files = kMaxDigestedFiles;
  uint64_t remaining_bytes = kMaxDigestedBytes;
  for (const FileInfo& file : files) {
    WorkspaceSnapshot::File& entry = *snapshot.add_files();
    entry.set_path(file.path);
    entry.set_size(file.size);
    entry.set_mode(file.mode);
    entry.set_modified_at_ns(file.modified_at_ns);
    entry.set_changed_at_ns(file.changed_at_ns);
    if (remaining_files > 0 && file.size <= remaining_bytes) {
      --remaining_files;
      remaining_bytes -= file.size;
      entry.set_digest(workspace.DigestFile(file));
    }
    const EditTime edit_time = ClassifyEdit(file, tracked, outputs, activity);
    if (edit_time == EditTime::kLate) snapshot.add_late_edits(file.path);
    if (edit_time == EditTime::kEarly) snapshot.add_early_edits(file.path);
  }
  return snapshot;
}

WorkspaceChanges CompareWithSnapshot(Workspace& workspace, const WorkspaceSnapshot& snapshot) {
  ChangeCollector changes(workspace);
  if (!snapshot.error().empty()) return changes.Finish(snapshot.error(), {});
  absl::flat_hash_map<std::string_view, const WorkspaceSnapshot::File*> unvisited;
  unvisited.reserve(snapshot.files_size());
  for (const WorkspaceSnapshot::File& file : snapshot.files())
    unvisited.emplace(file.path(), &file);
  const absl::Status walked = workspace.Walk(".", [&](FileInfo file) {
    if (file.IsDirectory()) return;
    const auto before = unvisited.extract(file.path);
    if (before.empty()) {
      changes.AddNew(std::move(file));
    } else if (HasFileChanged(workspace, file, *before.mapped(), snapshot.taken_at_us())) {
      changes.AddModified(file);
    }
  });
  if (!walked.ok()) return ChangeCollector(workspace).Finish(std::string(walked.message()), {});
  // An exclusion may have been added since the snapshot.
  const auto add_unless_excluded = [&](const std::string& path) {
    for (std::string prefix = path; !workspace.IsExcluded(prefix); prefix = GetDirName(prefix)) {
      if (!prefix.contains('/')) return changes.AddPath(path);
    }
  };
  for (const auto& [path, file] : unvisited) add_unless_excluded(file->path());
  for (const std::string& path : snapshot.late_edits()) add_unless_excluded(path);
  return changes.Finish("", {snapshot.early_edits().begin(), snapshot.early_edits().end()});
}

WorkspaceChanges CompareWithEndTime(Workspace& workspace, const AttemptActivity& activity) {
  const int64_t ended_at_ns = activity.ended_at_us * 1000;
  const PathSet tracked = ListTrackedFiles(workspace.root());
  const PathSet outputs(activity.outputs.begin(), activity.outputs.end());
  ChangeCollector changes(workspace);
  std::vector<std::string> early_edits;
  PathSet modified_directories;
  const absl::Status walked = workspace.Walk(".", [&](FileInfo file) {
    if (file.IsDirectory()) {
      if (file.modified_at_ns <= ended_at_ns || file.created_at_ns > ended_at_ns) return;
      modified_directories.insert(file.path);
      if (!IsExplainedByCreation(workspace.MakeAbsolute(file.path), file.modified_at_ns))
        changes.AddPath(file.path + "/");
      return;
    }
    const EditTime edit_time = ClassifyEdit(file, tracked, outputs, activity);
    if (file.created_at_ns > ended_at_ns && !tracked.contains(file.path)) {
      changes.AddNew(std::move(file));
    } else if (file.changed_at_ns > ended_at_ns || edit_time == EditTime::kLate) {
      changes.AddModified(file);
    } else if (edit_time == EditTime::kEarly) {
      early_edits.push_back(file.path);
    }
  });
  for (const std::string& path : tracked) {
    if (modified_directories.empty()) break;
    std::string existing = path;
    while (existing != "." && !PathExists(workspace.MakeAbsolute(existing)))
      existing = GetDirName(existing);
    if (existing != path && modified_directories.contains(existing) && !workspace.IsExcluded(path))
      changes.AddPath(path);
  }
  return changes.Finish(std::string(walked.message()), std::move(early_edits));
}

}  // namespace baton::run

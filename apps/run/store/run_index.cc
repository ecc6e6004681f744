#include "baton/apps/run/store/run_index.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstdio>
#include <set>

#include "absl/time/clock.h"
#include "baton/apps/run/protocol/endpoints.h"
#include "baton/base/digest.h"
#include "baton/base/file_util.h"
#include "baton/base/posix_io.h"
#include "baton/base/status.h"
#include "baton/base/string_util.h"

namespace baton::run {
namespace {

absl::StatusOr<std::string> GetRunsDirectory() {
  ABSL_ASSIGN_OR_RETURN(const std::string root, GetStateRoot());
  return root + "/runs";
}

// Returns the link by which `workspace` is found after a rename; empty if the file system does not
// record birth times, without which a reused inode number would match.
std::string GetInodeLink(const std::string& runs_directory, const std::string& workspace) {
  struct statx info = {};
  if (statx(AT_FDCWD, workspace.c_str(), 0, STATX_INO | STATX_BTIME, &info) != 0 ||
      (info.stx_mask & STATX_BTIME) == 0) {
    return "";
  }
  return absl::StrCat(runs_directory, "/.inode-", info.stx_ino, "-", info.stx_btime.tv_sec, "-",
                      info.stx_btime.tv_nsec);
}

// Returns the index directory of `workspace`, which may not exist.
std::string GetIndexDirectory(const std::string& runs_directory, const std::string& workspace) {
  const std::string by_path =
      absl::StrCat(runs_directory, "/", TakeFirstChars(GetBaseName(workspace), 32), "-",
                   Sha256Hex(workspace).substr(0, 12));
  const std::string by_inode = GetInodeLink(runs_directory, workspace);
  return PathExists(by_inode) ? GetAbsolutePath(by_inode) : by_path;
}

absl::StatusOr<std::string> FindEnclosingIndex() {
  ABSL_ASSIGN_OR_RETURN(const std::string runs_directory, GetRunsDirectory());
  for (std::string workspace = GetAbsolutePath(".");; workspace = GetDirName(workspace)) {
    std::string index = GetIndexDirectory(runs_directory, workspace);
    if (posix::ReadLink(index + "/latest")) return index;
    if (workspace == GetDirName(workspace))
      return absl::NotFoundError("no run was started in this workspace");
  }
}

}  // namespace

absl::StatusOr<WorkspaceIndex> WorkspaceIndex::Open() {
  ABSL_ASSIGN_OR_RETURN(const std::string runs_directory, GetRunsDirectory());
  const std::string workspace = GetAbsolutePath(".");
  std::string directory = GetIndexDirectory(runs_directory, workspace);
  ABSL_RETURN_IF_ERROR(MakeDirs(directory, Durability::kSynced));
  ABSL_ASSIGN_OR_RETURN(Fd lock, LockFile(directory + "/index.lock"));
  if (const std::string link = GetInodeLink(runs_directory, workspace);
      !link.empty() && !PathExists(link)) {
    ABSL_RETURN_IF_ERROR(ReplaceSymlink(link, GetBaseName(directory)));
  }
  return WorkspaceIndex(std::move(directory), std::move(lock));
}

std::string WorkspaceIndex::GetCommandLink(std::string_view command_key) const {
  return directory_ + "/latest-" + Sha256Hex(command_key).substr(0, 16);
}

std::optional<RunPaths> WorkspaceIndex::FindLatestRun(std::string_view command_key) const {
  RunPaths paths{GetAbsolutePath(GetCommandLink(command_key))};
  return PathExists(paths.state()) ? std::optional(paths) : std::nullopt;
}

std::string WorkspaceIndex::MakeRunPath() const {
  return absl::StrCat(directory_,
                      absl::FormatTime("/%Y%m%d-%H%M%S-", absl::Now(), absl::UTCTimeZone()),
                      GenerateRandomHex(3));
}

absl::Status WorkspaceIndex::Register(const RunDirectory& run, std::string_view command_key) const {
  const bool is_inside = GetDirName(run.paths().directory) == GetAbsolutePath(directory_);
  // Relative if possible, so that the state directory can be moved.
  const std::string target = is_inside ? GetBaseName(run.paths().directory) : run.paths().directory;
  std::vector<std::string> links = {GetCommandLink(command_key), directory_ + "/latest"};
  if (!is_inside) links.push_back(directory_ + "/" + run.state().name());
  std::erase_if(
      links, [&](const std::string& link) { return posix::ReadLink(link).value_or("") == target; });
  for (const std::string& link : links) {
    ABSL_RETURN_IF_ERROR(ReplaceSymlink(link, target));
  }
  return links.empty() ? absl::OkStatus() : SyncParent(links[0]);
}

absl::StatusOr<std::vector<IndexedRun>> ListRuns(bool all_workspaces) {
  ABSL_ASSIGN_OR_RETURN(const std::string runs_directory, GetRunsDirectory());
  std::vector<std::string> indexes;
  if (all_workspaces) {
    for (const std::string& name : ListDir(runs_directory))
      indexes.push_back(runs_directory + "/" + name);
  } else if (const absl::StatusOr<std::string> index = FindEnclosingIndex(); index.ok()) {
    indexes.push_back(*index);
  }
  std::set<std::string> directories;
  for (const std::string& index : indexes) {
    for (const std::string& name : ListDir(index))
      directories.insert(GetAbsolutePath(index + "/" + name));
  }
  std::vector<IndexedRun> runs;
  for (const std::string& directory : directories) {
    if (absl::StatusOr<RunState> state = ReadRunState({directory}); state.ok())
      runs.push_back({{directory}, *std::move(state)});
  }
  std::ranges::sort(runs, std::greater(),
                    [](const IndexedRun& run) { return run.state.started_at_ms(); });
  return runs;
}

absl::StatusOr<RunPaths> FindRun(const std::string& run) {
  if (run.empty()) {
    if (const std::optional<Endpoints> endpoints = Endpoints::FromEnvironment()) {
      return RunPaths{GetDirName(GetAbsolutePath(endpoints->heartbeat_link()))};
    }
    ABSL_ASSIGN_OR_RETURN(const std::string index, FindEnclosingIndex());
    if (PathExists(index + "/latest/run.json")) return RunPaths{GetAbsolutePath(index + "/latest")};
    ABSL_ASSIGN_OR_RETURN(const std::vector<IndexedRun> runs, ListRuns(/*all_workspaces=*/false));
    if (runs.empty()) return absl::NotFoundError("no run of this workspace exists any more");
    return runs[0].paths;
  }
  if (PathExists(RunPaths{run}.state())) return RunPaths{GetAbsolutePath(run)};
  for (const bool all_workspaces : {false, true}) {
    for (const IndexedRun& indexed : ListRuns(all_workspaces).value_or(std::vector<IndexedRun>())) {
      if (indexed.state.name() == run) return indexed.paths;
    }
  }
  return absl::NotFoundError(
      run + (PathExists(run) ? " holds no run" : " does not exist, and is not the id of a run"));
}

}  // namespace baton::run

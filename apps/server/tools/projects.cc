#include "baton/apps/server/tools/projects.h"

#include <algorithm>
#include <filesystem>
#include <system_error>

#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "baton/apps/git/git_command.h"
#include "baton/base/file_util.h"
#include "baton/base/json_text.h"
#include "baton/base/status.h"
#include "baton/base/string_util.h"

namespace baton::server {

namespace {

bool IsWithin(const std::string& path, std::string_view directory) {
  return (path + "/").starts_with(absl::StrCat(absl::StripSuffix(directory, "/"), "/"));
}

absl::StatusOr<std::string> ResolvePath(const std::string& directory, const std::string& path) {
  std::error_code error;
  std::string resolved = std::filesystem::canonical(std::filesystem::path(directory) / path, error);
  if (error) return InvalidError(error.message());
  return resolved;
}

// Returns whether `path` is in the counterpart of `root` in another worktree of its repository.
bool IsInWorktree(const std::string& root, const std::string& path) {
  const absl::StatusOr<std::string> prefix = git::QueryGit(root, {"rev-parse", "--show-prefix"});
  if (!prefix.ok()) return false;
  for (std::string_view line :
       git::SplitAtNul(git::RunGit(root, {"worktree", "list", "--porcelain", "-z"}).value_or(""))) {
    if (!absl::ConsumePrefix(&line, "worktree ")) continue;
    const absl::StatusOr<std::string> counterpart = ResolvePath(std::string(line), *prefix);
    if (counterpart.ok() && IsWithin(path, *counterpart)) return true;
  }
  return false;
}

}  // namespace

std::optional<std::string> ResolveWithin(const std::string& directory, const std::string& path) {
  const absl::StatusOr<std::string> resolved = ResolvePath(directory, path);
  return resolved.ok() && IsWithin(*resolved, directory) ? std::optional(*resolved) : std::nullopt;
}

absl::StatusOr<std::string> ResolveWorkingDirectory(const Project& project,
                                                    const std::string& cwd) {
  if (cwd.empty() || cwd == ".") return project.root;
  absl::StatusOr<std::string> resolved = ResolvePath(project.root, cwd + "/.");
  if (!resolved.ok())
    return InvalidError("cwd is not a directory: ", cwd, ": ", resolved.status().message());
  if (IsWithin(*resolved, project.root) || IsInWorktree(project.root, *resolved)) return resolved;
  return InvalidError("cwd leaves the project");
}

absl::StatusOr<Projects> Projects::Open(const std::vector<std::string>& roots,
                                        const std::string& state) {
  Projects opened;
  for (const std::string& given : roots.empty() ? std::vector<std::string>{"."} : roots) {
    const std::string root = GetAbsolutePath(given);
    if (given.empty() || !PathExists(root + "/.")) {
      return InvalidError("--root: '", given, "' is not a directory");
    }
    const std::string name = root == "/" ? root : ToUtf8(GetBaseName(root));
    const auto twin = std::ranges::find(opened.projects_, name, &Project::name);
    if (twin == opened.projects_.end()) {
      opened.projects_.push_back({name, root, Store(state, root)});
    } else if (twin->root != root) {
      return InvalidError("--root: ", twin->root, " and ", root, " would both be the project ",
                          name, "; serve their common parent instead");
    }
  }
  return opened;
}

std::string Projects::JoinNames() const {
  return absl::StrJoin(projects_, ", ", [](std::string* out, const Project& p) { *out += p.name; });
}

absl::StatusOr<const Project*> Projects::FindByName(std::string_view name) const {
  if (name.empty() && projects_.size() == 1) return projects_.data();
  const auto project = std::ranges::find(projects_, name, &Project::name);
  if (project == projects_.end()) return InvalidError("project must be one of ", JoinNames());
  return &*project;
}

absl::StatusOr<const Project*> Projects::FindByJob(std::string_view job_id) const {
  for (const Project& project : projects_) {
    if (project.store.Find(job_id)) return &project;
  }
  return absl::NotFoundError(absl::StrCat("there is no Job '", TakeFirstChars(job_id, 128),
                                          "'; list_jobs shows the known ones"));
}

}  // namespace baton::server

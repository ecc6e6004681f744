// The git worktree of one agent call. Its directory exists while the agent works; its branch
// remains until it is pruned.

#ifndef BATON_APPS_GIT_WORKTREE_H_
#define BATON_APPS_GIT_WORKTREE_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace baton::git {

struct WorktreeCommit {
  // The base itself if nothing changed.
  std::string id;
  // Relative to the root of the repository.
  std::vector<std::string> changed_files;
  // Whether the agent created a repository, of whose files git commits none.
  bool has_nested_repository = false;
};

class Worktree {
 public:
  // Checks out the commit `base` of the repository that contains `source_directory` into `path`, on
  // the new branch "baton/" + the last component of `path`. It first writes `path` + ".json".
  static absl::StatusOr<Worktree> Create(const std::string& source_directory,
                                         const std::string& base, const std::string& path);
  // Returns the worktrees that were created in `directory`.
  static std::vector<Worktree> List(const std::string& directory);

  // Commits every change that git does not ignore, points the branch at the result, and removes
  // the directory.
  absl::StatusOr<WorktreeCommit> CommitAndRemove(const std::string& message) const;

  // Deletes the branch if it is merged or empty, after committing what a crash left. Returns
  // whether nothing remains. With `is_dry_run` it changes nothing.
  absl::StatusOr<bool> Prune(bool is_dry_run) const;

  const std::string& branch() const { return branch_; }
  const std::string& base() const { return base_; }
  // The counterpart of `source_directory`.
  const std::string& working_directory() const { return working_directory_; }

 private:
  Worktree(std::string path, std::string repository, std::string base);

  absl::StatusOr<std::string> QueryWorktree(std::vector<std::string> arguments) const;
  absl::Status RunLocked(const std::vector<std::string>& arguments) const;

  std::string path_;
  // The git directory that all worktrees share.
  std::string repository_;
  std::string base_;
  std::string branch_;
  std::string working_directory_;
};

}  // namespace baton::git

#endif  // BATON_APPS_GIT_WORKTREE_H_

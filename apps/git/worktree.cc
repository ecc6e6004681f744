#include "baton/apps/git/worktree.h"

#include <algorithm>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "baton/apps/git/git_command.h"
#include "baton/base/file_util.h"
#include "baton/base/json_text.h"
#include "baton/base/status.h"

namespace baton::git {
namespace {

constexpr std::string_view kBranchPrefix = "baton/";
constexpr std::string_view kRecordSuffix = ".json";
constexpr char kBranchRefs[] = "refs/heads/";

}  // namespace

Worktree::Worktree(std::string path, std::string repository, std::string base)
    : path_(std::move(path)),
      repository_(std::move(repository)),
      base_(std::move(base)),
      branch_(absl::StrCat(kBranchPrefix, GetBaseName(path_))) {}

absl::StatusOr<Worktree> Worktree::Create(const std::string& source_directory,
                                          const std::string& base, const std::string& path) {
  const auto resolve = [&](const std::string& first, const std::string& second) {
    return QueryGit(source_directory, {"rev-parse", first, second});
  };
  ABSL_ASSIGN_OR_RETURN(const std::string repository,
                        resolve("--path-format=absolute", "--git-common-dir"));
  ABSL_ASSIGN_OR_RETURN(const std::string prefix, resolve("--quiet", "--show-prefix"));
  ABSL_ASSIGN_OR_RETURN(const std::string commit, resolve("--verify", base + "^{commit}"));
  Worktree worktree(path, repository, commit);
  ABSL_RETURN_IF_ERROR(MakeDirs(GetDirName(path)));
  // A path is any bytes.
  ABSL_RETURN_IF_ERROR(WriteFile(
      absl::StrCat(path, kRecordSuffix),
      JsonObject().Set("repository", absl::CEscape(repository)).Set("base", commit).Line()));
  ABSL_RETURN_IF_ERROR(worktree.RunLocked(
      {"worktree", "add", "--quiet", "--no-checkout", "-b", worktree.branch_, path, commit}));
  ABSL_RETURN_IF_ERROR(
      worktree.QueryWorktree({"reset", "--quiet", "--hard", "--no-recurse-submodules"}).status());
  worktree.working_directory_ = GetAbsolutePath(absl::StrCat(path, "/", prefix));
  // Git does not track a directory that has no tracked file.
  ABSL_RETURN_IF_ERROR(MakeDirs(worktree.working_directory_));
  return worktree;
}

std::vector<Worktree> Worktree::List(const std::string& directory) {
  std::vector<Worktree> worktrees;
  for (const std::string& name : ListDir(directory)) {
    if (!name.ends_with(kRecordSuffix)) continue;
    const std::string path = absl::StrCat(directory, "/", name);
    const absl::StatusOr<JsonDoc> record = JsonDoc::Parse(ReadFile(path).value_or(""));
    std::string repository;
    if (!record.ok() || !absl::CUnescape(record->root()["repository"].Str(), &repository)) continue;
    worktrees.push_back(Worktree(std::string(absl::StripSuffix(path, kRecordSuffix)), repository,
                                 record->root()["base"].Str()));
  }
  return worktrees;
}

// The git directory is given, since an agent may have deleted the .git file, and git would then
// find an enclosing repository.
absl::StatusOr<std::string> Worktree::QueryWorktree(std::vector<std::string> arguments) const {
  arguments.insert(arguments.begin(),
                   {absl::StrCat("--git-dir=", repository_, "/worktrees/", GetBaseName(path_)),
                    "--work-tree=" + path_});
  return QueryGit(path_, arguments);
}

// These commands read every worktree's files, and fail on one that is partly created or removed.
absl::Status Worktree::RunLocked(const std::vector<std::string>& arguments) const {
  ABSL_ASSIGN_OR_RETURN(const Fd lock, LockFile(repository_ + "/baton-worktrees"));
  return RunGit(repository_, arguments).status();
}

absl::StatusOr<WorktreeCommit> Worktree::CommitAndRemove(const std::string& message) const {
  ABSL_RETURN_IF_ERROR(QueryWorktree({"add", "--all"}).status());
  // The agent may have made commits itself.
  ABSL_ASSIGN_OR_RETURN(std::string commit, QueryWorktree({"rev-parse", "--verify", "HEAD"}));
  if (!QueryWorktree({"diff-index", "--quiet", "--cached", commit}).ok()) {
    ABSL_ASSIGN_OR_RETURN(const std::string tree, QueryWorktree({"write-tree"}));
    std::vector<std::string> arguments = {"commit-tree", "--no-gpg-sign", "-p", commit,
                                          "-m",          message,         tree};
    if (!QueryWorktree({"var", "GIT_AUTHOR_IDENT"}).ok() ||
        !QueryWorktree({"var", "GIT_COMMITTER_IDENT"}).ok()) {
      arguments.insert(arguments.begin(),
                       {"-c", "user.name=Baton", "-c", "user.email=baton@localhost"});
    }
    ABSL_ASSIGN_OR_RETURN(commit, QueryWorktree(arguments));
  }
  ABSL_RETURN_IF_ERROR(QueryWorktree({"update-ref", kBranchRefs + branch_, commit}).status());
  ABSL_ASSIGN_OR_RETURN(const std::string names,
                        QueryWorktree({"diff-tree", "-r", "-z", "--name-only", base_, commit}));
  ABSL_ASSIGN_OR_RETURN(const std::string summary,
                        QueryWorktree({"diff-tree", "-r", "--summary", base_, commit}));
  WorktreeCommit result{commit, SplitAtNul(names)};
  result.has_nested_repository = summary.contains("create mode 160000") &&
                                 !std::ranges::contains(result.changed_files, ".gitmodules");
  // Git keeps a directory that has content outside the commit.
  RunLocked({"worktree", "remove", path_}).IgnoreError();
  return result;
}

absl::StatusOr<bool> Worktree::Prune(bool is_dry_run) const {
  if (PathExists(path_)) {
    // A checkout that was interrupted has no index, and no agent has worked in it.
    const bool is_checked_out =
        PathExists(absl::StrCat(repository_, "/worktrees/", GetBaseName(path_), "/index"));
    if (is_dry_run && !QueryWorktree({"status", "--porcelain"}).value_or("?").empty() &&
        is_checked_out)
      return false;
    if (!is_dry_run) {
      ABSL_RETURN_IF_ERROR(is_checked_out
                               ? CommitAndRemove("Unfinished work of an agent").status()
                               : RunLocked({"worktree", "remove", "--force", "--force", path_}));
      if (PathExists(path_)) {
        return RefusalError("the worktree ", path_,
                            " has files that no commit has. Save them, and delete it with `git "
                            "worktree remove --force`");
      }
    }
  }
  const absl::StatusOr<std::string> tip =
      QueryGit(repository_, {"rev-parse", "--verify", kBranchRefs + branch_});
  if (!tip.ok()) return true;
  ABSL_ASSIGN_OR_RETURN(const std::string refs,
                        QueryGit(repository_, {"for-each-ref", "--format=%(refname)", "--contains",
                                               *tip, kBranchRefs}));
  const std::vector<std::string_view> names = absl::StrSplit(refs, '\n', absl::SkipEmpty());
  const bool is_merged = std::ranges::any_of(names, [](std::string_view name) {
    return !name.starts_with(absl::StrCat(kBranchRefs, kBranchPrefix));
  });
  if (!is_merged && *tip != base_) return false;
  if (!is_dry_run) {
    ABSL_RETURN_IF_ERROR(RunLocked({"branch", "--delete", "--force", branch_}));
  }
  return true;
}

}  // namespace baton::git

#include "baton/apps/git/agent_commit.h"

#include <filesystem>
#include <system_error>

#include "baton/apps/git/git_command.h"

namespace baton::git {
namespace {

bool IsAncestor(const AgentCommit& commit, const std::string& tip) {
  return RunGit(commit.directory,
                {"merge-base", "--is-ancestor", "--end-of-options", commit.id, tip})
      .ok();
}

}  // namespace

bool AgentCommit::IsMerged() const { return IsAncestor(*this, "HEAD"); }

bool AgentCommit::IsOnBranch() const { return IsAncestor(*this, "refs/heads/" + branch); }

bool AgentCommit::ExplainsChange(const std::string& path) const {
  const auto list_changes = [&](const std::string& revisions) {
    return QueryGit(directory, {"--literal-pathspecs", "diff", "--name-only", "--end-of-options",
                                revisions, "--", path});
  };
  std::error_code ignored;
  if (!std::filesystem::is_directory(path, ignored))
    return !list_changes(base + ".." + id).value_or("").empty();
  return !list_changes(base + ".." + id).value_or("").empty() &&
         list_changes(id).value_or("?").empty();
}

}  // namespace baton::git

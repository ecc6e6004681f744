// The commit that an agent left in its worktree, as the repository has it now.

#ifndef BATON_APPS_GIT_AGENT_COMMIT_H_
#define BATON_APPS_GIT_AGENT_COMMIT_H_

#include <string>

namespace baton::git {

struct AgentCommit {
  // Both return false if git cannot tell. Merged means into the HEAD of `directory`.
  bool IsMerged() const;
  bool IsOnBranch() const;
  // Returns whether `path` is a file that the commit changed, or a directory that differs from
  // the base by the commit alone.
  bool ExplainsChange(const std::string& path) const;

  // In the repository.
  std::string directory;
  std::string id;
  std::string base;
  std::string branch;
};

}  // namespace baton::git

#endif  // BATON_APPS_GIT_AGENT_COMMIT_H_

// Runs an engine in a git worktree of its own, and adds what git recorded to its report.

#ifndef BATON_APPS_ENGINES_WORKTREE_ENGINE_H_
#define BATON_APPS_ENGINES_WORKTREE_ENGINE_H_

#include <stop_token>
#include <string>

#include "baton/contract/wire.h"
#include "baton/runner/runner.h"

namespace baton::engines {

// Returns an engine that runs `engine` in a new worktree at `path`, which starts from the commit
// `base` of the repository around `engine.cwd`. `message` is that of its commit.
EngineCommand WrapInWorktree(EngineCommand engine, const std::string& path, const std::string& base,
                             const std::string& message);

// The work of that engine.
Result RunWorktreeEngine(const std::string& plan, const Request& request,
                         const std::stop_token& stop);

struct WorktreeReport {
  static WorktreeReport FromJson(const JsonText& report);

  std::string branch;
  std::string commit;
  std::string base;
};

}  // namespace baton::engines

#endif  // BATON_APPS_ENGINES_WORKTREE_ENGINE_H_

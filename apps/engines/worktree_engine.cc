#include "baton/apps/engines/worktree_engine.h"

#include <algorithm>

#include "baton/apps/engines/nested_engine.h"
#include "baton/apps/git/git_command.h"
#include "baton/apps/git/worktree.h"
#include "baton/base/process/subprocess.h"
#include "baton/base/status.h"

namespace baton::engines {
namespace {

constexpr std::string_view kGitMembers[] = {"branch", "commit", "base", "changed_files"};

// The agent's own members of those names are dropped.
JsonText MakeReport(const JsonText& output, const git::Worktree& worktree,
                    const git::WorktreeCommit& commit) {
  const JsonDoc doc = output.Doc();
  JsonObject report;
  if (!doc.root().is_object()) report.Set("answer", output);
  doc.root().ForEachMember([&](JsonView key, JsonView value) {
    if (!std::ranges::contains(kGitMembers, key.Str())) report.Set(key.Str(), JsonText(value));
  });
  report.Set("branch", worktree.branch()).Set("commit", commit.id).Set("base", worktree.base());
  return report.Set("changed_files", commit.changed_files).Done();
}

absl::StatusOr<Result> RunInWorktree(JsonView plan, const Request& request,
                                     const std::stop_token& stop) {
  const std::vector<std::string> path = DecodeCommand(plan["path"]);
  if (path.size() != 1) return InvalidError("the plan has no `path`");
  ABSL_ASSIGN_OR_RETURN(const git::Worktree worktree,
                        git::Worktree::Create(".", plan["base"].Str(), path[0]));
  EngineCommand engine{.argv = DecodeCommand(plan["engine"]),
                       .cwd = worktree.working_directory(),
                       .env = GetEnvironment(),
                       .deadline = kNoDeadline,
                       // Less than the runner's, to leave time for the commit.
                       .grace = absl::Seconds(4)};
  // Each of these would lead the agent back to the shared directory.
  const std::vector<std::string> names = git::ListRepositoryVariables();
  std::erase_if(*engine.env, [&](const std::string& entry) {
    return entry.starts_with("PWD=") ||
           std::ranges::contains(names, entry.substr(0, entry.find('=')));
  });
  engine.env->push_back("PWD=" + engine.cwd);
  ABSL_ASSIGN_OR_RETURN(Result result, RunNestedEngine(engine, request, stop));
  const absl::StatusOr<git::WorktreeCommit> commit =
      worktree.CommitAndRemove(plan["message"].Str());
  if (!commit.ok() && result.status == Result::Status::kCompleted) {
    result.status = Result::Status::kFailed;
    result.reason =
        absl::StrCat("cannot commit the work in ", path[0], ": ", commit.status().message());
  } else if (result.status == Result::Status::kCompleted && commit->has_nested_repository) {
    result.status = Result::Status::kFailed;
    result.reason = absl::StrCat(
        "the agent created a git repository, whose files cannot be committed. They are in ",
        path[0]);
  } else if (result.status == Result::Status::kCompleted) {
    result.output = MakeReport(result.output, worktree, *commit);
  } else if (commit.ok() && !commit->changed_files.empty()) {
    absl::StrAppend(&result.reason, " (its unfinished work is on the branch ", worktree.branch(),
                    ")");
  }
  return result;
}

}  // namespace

EngineCommand WrapInWorktree(EngineCommand engine, const std::string& path, const std::string& base,
                             const std::string& message) {
  engine.argv = MakeNestingCommand("worktree", JsonObject()
                                                   .Set("engine", EncodeCommand(engine.argv))
                                                   .Set("path", EncodeCommand({path}))
                                                   .Set("base", base)
                                                   .Set("message", message)
                                                   .Done());
  return engine;
}

Result RunWorktreeEngine(const std::string& plan, const Request& request,
                         const std::stop_token& stop) {
  return RunWithPlan(plan, [&](JsonView json) { return RunInWorktree(json, request, stop); });
}

WorktreeReport WorktreeReport::FromJson(const JsonText& report) {
  const JsonDoc doc = report.Doc();
  return {doc.root()["branch"].Str(), doc.root()["commit"].Str(), doc.root()["base"].Str()};
}

}  // namespace baton::engines

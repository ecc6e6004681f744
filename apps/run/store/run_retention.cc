#include "baton/apps/run/store/run_retention.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "baton/apps/git/worktree.h"
#include "baton/apps/run/store/output_store.h"
#include "baton/apps/run/store/run_index.h"
#include "baton/apps/run/store/step_history.h"
#include "baton/base/diagnostics.h"
#include "baton/base/file_util.h"
#include "baton/base/status.h"
#include "baton/journal/journal.h"

namespace baton::run {
namespace {

// run.json is last, so that an interrupted move or deletion can be repeated.
std::vector<std::string> ListRunFiles(const RunPaths& paths) {
  std::vector<std::string> files = paths.ListDataFiles();
  const std::string journal_prefix = GetBaseName(paths.journal()) + ".torn-";
  for (const std::string& name : ListDir(paths.directory)) {
    if (name.starts_with(journal_prefix)) files.push_back(paths.directory + "/" + name);
  }
  files.push_back(paths.state());
  return files;
}

absl::Status DeleteRun(const RunPaths& paths) {
  for (const std::string& file : ListRunFiles(paths)) RemoveTree(file);
  if (PathExists(paths.state())) return RefusalError("cannot delete ", paths.state());
  RemoveTree(paths.host_lock());
  if (ReadFile(paths.gitignore()).value_or("") == kGitignoreText) RemoveTree(paths.gitignore());
  rmdir(paths.directory.c_str());
  return absl::OkStatus();
}

// Returns the branches that remain, because they have work that is not merged.
absl::StatusOr<std::vector<std::string>> PruneWorktrees(const RunPaths& paths, bool is_dry_run) {
  std::vector<std::string> branches;
  for (const git::Worktree& worktree : git::Worktree::List(paths.worktrees_directory())) {
    ABSL_ASSIGN_OR_RETURN(const bool is_removed, worktree.Prune(is_dry_run));
    if (!is_removed) branches.push_back(worktree.branch());
  }
  return branches;
}

struct PruneResult {
  bool is_deleted = false;
  std::string reason;
};

absl::StatusOr<PruneResult> PruneRun(const RunDirectory& run, const PruneOptions& options) {
  if (!HasSucceeded(run.state()) && !options.force)
    return PruneResult{false, "it is unfinished; --force deletes it"};
  const absl::StatusOr<std::vector<std::string>> branches =
      PruneWorktrees(run.paths(), options.dry_run);
  if (!branches.ok()) return PruneResult{false, std::string(branches.status().message())};
  const std::string unmerged = "not merged: " + absl::StrJoin(*branches, " ");
  if (!branches->empty() && !options.force)
    return PruneResult{false, unmerged + "; --force deletes the run and leaves those branches"};
  if (!options.dry_run) {
    ABSL_RETURN_IF_ERROR(DeleteRun(run.paths()));
  }
  return PruneResult{true, branches->empty() ? "" : "its branches remain that are " + unmerged};
}

absl::Time GetEndTime(const RunState& state) {
  const int64_t ended_at_us =
      state.attempts().empty() ? 0 : state.attempts().rbegin()->ended_at_us();
  return std::max(absl::FromUnixMicros(ended_at_us), absl::FromUnixMillis(state.started_at_ms()));
}

}  // namespace

absl::StatusOr<RunDirectory> ArchiveRun(const RunDirectory& run) {
  const std::string archive = run.paths().directory + "/" + GetBaseName(run.state().name());
  ABSL_RETURN_IF_ERROR(MakeDirs(archive, Durability::kSynced));
  for (const std::string& file : ListRunFiles(run.paths())) {
    if (rename(file.c_str(), (archive + "/" + GetBaseName(file)).c_str()) != 0 && errno != ENOENT)
      return ErrnoError("cannot move ", file, " to ", archive);
  }
  ABSL_RETURN_IF_ERROR(SyncParent(RunPaths{archive}.state()));
  return RunDirectory::Open(archive);
}

void DeleteOutputOfReplacedRun(const RunPaths& paths) {
  if (!PathExists(paths.stdout_directory()) && !PathExists(paths.stderr_directory())) return;
  const absl::StatusOr<RunDirectory> run = RunDirectory::Open(paths.directory);
  if (!run.ok() || run->state().keep_output()) return;
  StepHistory history;
  ReadJournalRecords(paths.journal(), std::bind_front(&StepHistory::ApplyRecord, &history))
      .IgnoreError();
  for (const RecordedStep& step : history.steps()) {
    for (const RecordedLaunch& launch : step.launches) {
      if (launch.outcome == Outcome::Kind::kFinished) DeleteStoredOutput(paths, launch.launch_id);
    }
  }
}

absl::StatusOr<std::string> PruneRuns(const PruneOptions& options) {
  ABSL_ASSIGN_OR_RETURN(const std::vector<IndexedRun> runs, ListRuns(options.all_workspaces));
  std::string text;
  for (const IndexedRun& indexed : runs) {
    // Its lock keeps a resume out, and its state may have changed since it was listed.
    const absl::StatusOr<RunDirectory> run = RunDirectory::Open(indexed.paths.directory);
    const RunState& state = run.ok() ? run->state() : indexed.state;
    if (absl::Now() - GetEndTime(state) < options.older_than) continue;
    ABSL_ASSIGN_OR_RETURN(const PruneResult result,
                          run.ok() ? PruneRun(*run, options)
                                   : PruneResult(false, std::string(run.status().message())));
    const char* action = !result.is_deleted ? "kept" : options.dry_run ? "would delete" : "deleted";
    absl::StrAppend(
        &text,
        EscapeControlCharacters(absl::StrCat(action, " ", state.name(), " (", state.program(), ")",
                                             result.reason.empty() ? "" : ": ", result.reason)),
        "\n");
  }
  return text;
}

}  // namespace baton::run

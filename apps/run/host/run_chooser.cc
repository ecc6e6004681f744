#include "baton/apps/run/host/run_chooser.h"

#include <utility>

#include "baton/apps/run/host/resume_messages.h"
#include "baton/apps/run/host/script_identity.h"
#include "baton/apps/run/store/run_index.h"
#include "baton/apps/run/store/run_retention.h"
#include "baton/apps/run/store/workspace.h"
#include "baton/base/file_util.h"
#include "baton/base/status.h"
#include "baton/base/string_util.h"

namespace baton::run {
namespace {

// Equal for every spelling of one script with the same arguments.
std::string GetCommandKey(const std::vector<std::string>& argv) {
  const std::optional<Script> script = FindScript(argv);
  if (!script) return ShellJoin(argv);
  const Workspace workspace({.root = GetAbsolutePath(".")});
  return absl::StrCat(workspace.MakeRelative("/", script->path), "\n",
                      ShellJoin(absl::MakeSpan(argv).subspan(script->index + 1)));
}

// Returns whether `request` continues `latest`, the last run of the same command.
absl::StatusOr<bool> ShouldResume(const RunRequest& request,
                                  const std::optional<RunPaths>& latest) {
  if (!latest && request.resume)
    return RefusalError(
        "nothing to resume: this command has no run in this workspace. `baton list` shows its "
        "runs");
  if (!latest || request.fresh) return false;
  ABSL_ASSIGN_OR_RETURN(const bool is_live, IsRunLive(*latest));
  if (is_live)
    return RefusalError("this command is still running in ", latest->directory,
                        ".\nWait for it, or use --fresh to start another run beside it.");
  const absl::StatusOr<RunState> state = ReadRunState(*latest);
  if (state.ok() && HasSucceeded(*state)) {
    if (request.resume)
      return RefusalError("nothing to resume: the last run of this command succeeded");
    return false;
  }
  if (request.resume || request.auto_resume) return true;
  if (PathExists(latest->journal()) && GetFileSize(latest->journal()) == 0 && state.ok() &&
      state->record_count() == 0)
    return false;
  return RefusalError(
      "the last run of this command, ", latest->directory,
      state.ok() && state->has_failed_step() ? ", has a failed step" : ", did not finish",
      ".\n--fresh runs every step again. To continue it instead:\n",
      CommandAdvisor(request, "", /*is_guest=*/false).FormatResumeCommand());
}

// Returns whether `request` continues the run in its --dir. `index` may be null.
absl::StatusOr<bool> ShouldResumeDirectory(const RunRequest& request, const WorkspaceIndex* index) {
  const RunPaths paths{request.directory};
  if (!request.resume && !request.auto_resume && PathExists(paths.state())) {
    return RefusalError(paths.directory,
                        " already holds a run, and --fresh does not clear it. Choose another "
                        "--dir, or continue it:\n",
                        CommandAdvisor(request, "", /*is_guest=*/false).FormatResumeCommand());
  }
  if (!request.auto_resume) return request.resume;
  if (!PathExists(paths.state())) return false;
  ABSL_ASSIGN_OR_RETURN(const RunDirectory run, RunDirectory::Open(paths.directory));
  if (!HasSucceeded(run.state())) return true;
  if (request.dry_run) return false;
  ABSL_ASSIGN_OR_RETURN(const RunDirectory archived, ArchiveRun(run));
  if (index != nullptr) {
    ABSL_RETURN_IF_ERROR(index->Register(archived, GetCommandKey(request.argv)));
  }
  return false;
}

}  // namespace

std::string GetProgramName(const std::vector<std::string>& argv) {
  const std::optional<Script> script = FindScript(argv);
  return GetBaseName(argv[script ? script->index : 0]);
}

absl::StatusOr<std::optional<RunDirectory>> ChooseRun(const RunRequest& request) {
  const bool has_directory = !request.directory.empty();
  // A run with a --dir does not need the state root.
  const absl::StatusOr<WorkspaceIndex> index = WorkspaceIndex::Open();
  if (!index.ok() && !has_directory) return index.status();
  const std::string command_key = GetCommandKey(request.argv);
  std::optional<RunPaths> latest;
  if (index.ok()) {
    // Version 0.1.0 registered a run under its exact command line.
    latest = index->FindLatestRun(command_key).or_else([&] {
      return index->FindLatestRun(ShellJoin(request.argv));
    });
  }
  ABSL_ASSIGN_OR_RETURN(const bool resumes,
                        has_directory
                            ? ShouldResumeDirectory(request, index.ok() ? &*index : nullptr)
                            : ShouldResume(request, latest));
  if (!resumes && request.dry_run) return std::nullopt;
  const std::string directory = has_directory ? request.directory
                                : resumes     ? latest->directory
                                              : index->MakeRunPath();
  ABSL_ASSIGN_OR_RETURN(RunDirectory run,
                        resumes ? RunDirectory::Open(directory)
                                : RunDirectory::Create(directory, GetProgramName(request.argv)));
  if (has_directory) run.state().set_keep_output(true);
  if (request.dry_run || !index.ok()) return run;
  ABSL_RETURN_IF_ERROR(index->Register(run, command_key));
  if (!resumes && !has_directory && latest) DeleteOutputOfReplacedRun(*latest);
  return run;
}

}  // namespace baton::run

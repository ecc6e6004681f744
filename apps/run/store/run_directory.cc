#include "baton/apps/run/store/run_directory.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "baton/base/deadline.h"
#include "baton/base/digest.h"
#include "baton/base/file_util.h"
#include "baton/base/json_text.h"
#include "baton/base/process/process_lock.h"
#include "baton/base/status.h"
#include "baton/base/string_util.h"
#include "google/protobuf/json/json.h"

namespace baton::run {

absl::StatusOr<RunState> ReadRunState(const RunPaths& paths) {
  if (!PathExists(paths.state())) return absl::NotFoundError(paths.directory + " holds no run");
  ABSL_ASSIGN_OR_RETURN(const std::string text, ReadFile(paths.state()));
  RunState state;
  const absl::Status parsed = google::protobuf::json::JsonStringToMessage(
      StripBom(text), &state, {.ignore_unknown_fields = true});
  if (!parsed.ok()) return RefusalError(paths.state(), " is corrupt: ", parsed.message());
  if (state.version() != 1)
    return RefusalError(paths.state(), " has version ", state.version(), ", expected 1");
  return state;
}

absl::StatusOr<bool> IsRunLive(const RunPaths& paths) {
  ABSL_ASSIGN_OR_RETURN(const bool has_host, IsLocked(paths.host_lock()));
  if (has_host) return true;
  return ToStatus(IsProcessLockHeld({paths.program_lock()}));
}

bool HasSucceeded(const RunState& state) {
  return state.has_exit_code() && state.exit_code() == 0 && !state.has_failed_step();
}

const RunAttempt* FindAttempt(const RunState& state, int number) {
  const auto found = std::ranges::find(state.attempts(), number, &RunAttempt::number);
  return found == state.attempts().end() ? nullptr : &*found;
}

const std::string& GetLatestWorkspace(const RunState& state) {
  return state.workspace().empty() ? GetOriginalWorkspace(state) : state.workspace();
}

const std::string& GetOriginalWorkspace(const RunState& state) {
  return state.exact_original_workspace().empty() ? state.folder()
                                                  : state.exact_original_workspace();
}

absl::Status ReplaceSymlink(const std::string& link, const std::string& target) {
  const std::string temporary_link = link + ".new";
  unlink(temporary_link.c_str());
  if (symlink(target.c_str(), temporary_link.c_str()) != 0 ||
      rename(temporary_link.c_str(), link.c_str()) != 0) {
    return ErrnoError("cannot create the link ", link);
  }
  return absl::OkStatus();
}

absl::StatusOr<RunDirectory> RunDirectory::Lock(const std::string& directory) {
  RunPaths paths{GetAbsolutePath(directory)};
  ABSL_ASSIGN_OR_RETURN(Fd lock, baton::Open(paths.host_lock(), O_RDWR | O_CREAT));
  // `baton status` holds a shared lock for an instant.
  for (int retry_count = 0;; ++retry_count) {
    const absl::StatusOr<bool> locked = TryLock(lock.get());
    ABSL_RETURN_IF_ERROR(AnnotateStatus(paths.host_lock(), locked.status()));
    if (*locked) break;
    if (retry_count == 10) return RefusalError("another `baton run` is using ", paths.directory);
    Wait({}, Deadline::After(std::chrono::milliseconds(5)));
  }
  ABSL_ASSIGN_OR_RETURN(const bool has_program,
                        ToStatus(IsProcessLockHeld({paths.program_lock()})));
  if (has_program) {
    return RefusalError("the program of the run in ", paths.directory,
                        " is still running; end it or wait");
  }
  return RunDirectory(std::move(paths), std::move(lock));
}

absl::StatusOr<RunDirectory> RunDirectory::Open(const std::string& directory) {
  if (!PathExists(RunPaths{directory}.state())) return RefusalError(directory, " holds no run");
  ABSL_ASSIGN_OR_RETURN(RunDirectory run, Lock(directory));
  ABSL_ASSIGN_OR_RETURN(run.state_, ReadRunState(run.paths_));
  return run;
}

absl::StatusOr<RunDirectory> RunDirectory::Create(const std::string& directory,
                                                  const std::string& program) {
  ABSL_RETURN_IF_ERROR(MakeDirs(directory, Durability::kSynced));
  ABSL_ASSIGN_OR_RETURN(RunDirectory run, Lock(directory));
  const RunPaths& paths = run.paths_;
  if (PathExists(paths.state()) || GetFileSize(paths.journal()) > 0) {
    return RefusalError(
        directory, " already holds a run. Add --resume to continue it, or choose another --dir.\n",
        "--fresh does not clear a run directory.");
  }
  if (ListDir(paths.directory) == std::vector{GetBaseName(paths.host_lock())})
    WriteFile(paths.gitignore(), kGitignoreText).IgnoreError();
  for (const std::string& file : {paths.journal(), paths.events()}) {
    ABSL_RETURN_IF_ERROR(baton::Open(file, O_WRONLY | O_CREAT).status());
  }
  ABSL_RETURN_IF_ERROR(run.Initialize(program));
  return run;
}

absl::StatusOr<RunDirectory> RunDirectory::Attach(const std::string& directory,
                                                  const std::string& program,
                                                  const std::string& journal,
                                                  const std::string& events) {
  ABSL_RETURN_IF_ERROR(MakeDirs(directory, Durability::kSynced));
  ABSL_ASSIGN_OR_RETURN(RunDirectory run, Lock(directory));
  for (const auto& [link, target] :
       {std::pair(run.paths_.journal(), journal), std::pair(run.paths_.events(), events)}) {
    if (!target.empty()) {
      ABSL_RETURN_IF_ERROR(ReplaceSymlink(link, GetAbsolutePath(target)));
    }
  }
  ABSL_RETURN_IF_ERROR(baton::Open(run.paths_.journal(), O_WRONLY | O_CREAT).status());
  if (PathExists(run.paths_.state())) {
    ABSL_ASSIGN_OR_RETURN(run.state_, ReadRunState(run.paths_));
  } else {
    ABSL_RETURN_IF_ERROR(run.Initialize(program));
  }
  run.state_.set_keep_output(true);
  return run;
}

absl::Status RunDirectory::Initialize(const std::string& program) {
  const std::string workspace = GetAbsolutePath(".");
  state_.set_version(1);
  state_.set_name("r" + GenerateRandomHex(3));
  state_.set_program(ToUtf8(program));
  state_.set_folder(ToUtf8(workspace));
  if (state_.folder() != workspace) state_.set_exact_original_workspace(workspace);
  state_.set_salt(GenerateRandomHex(16));
  return Save();
}

absl::Status RunDirectory::Save() const {
  std::string text;
  ABSL_RETURN_IF_ERROR(google::protobuf::json::MessageToJsonString(
      state_, &text, {.add_whitespace = true, .preserve_proto_field_names = true}));
  return WriteFile(paths_.state(), text, Durability::kSynced);
}

}  // namespace baton::run

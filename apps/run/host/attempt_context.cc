#include "baton/apps/run/host/attempt_context.h"

namespace baton::run {

int AttemptContext::HandleStepError(const absl::Status& error, const Caller& caller) {
  const int exit_code = absl::IsInvalidArgument(error) ? kExitUsage : kExitRefused;
  // A signal to the process group may have reached the caller first.
  if (!absl::IsCancelled(error) || control.GetHaltReason() || is_interrupted()) {
    control.Halt({absl::IsCancelled(error) ? "" : std::string(error.message()), exit_code}, caller);
  }
  const std::optional<HaltReason> reason = control.GetHaltReason();
  return reason && reason->exit_code == kExitWaiting ? kExitWaiting : exit_code;
}

void AttemptContext::NoteStdoutFile(const std::string& path) {
  const MutexLock lock(mutex);
  if (!path.empty()) stdout_files.insert(path);
}

std::vector<std::string> AttemptContext::ListStdoutFiles() {
  const MutexLock lock(mutex);
  std::vector<std::string> paths;
  paths.reserve(stdout_files.size());
  for (const std::string& path : stdout_files)
    paths.push_back(run.workspace().MakeRelative("/", path));
  return paths;
}

}  // namespace baton::run

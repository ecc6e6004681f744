#include "baton/apps/run/host/program_environment.h"

#include <algorithm>
#include <cstdlib>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "baton/apps/run/protocol/script_stop.h"
#include "baton/base/digest.h"
#include "baton/base/file_util.h"
#include "baton/base/process/subprocess.h"
#include "baton/base/status.h"
#include "baton/handoff/coordinates.h"

namespace baton::run {

ProgramEnvironment::ProgramEnvironment(Endpoints endpoints, OpenedRun& run)
    : endpoints_(std::move(endpoints)),
      run_(run),
      bash_env_entry_("BASH_ENV=" + endpoints_.bash_startup_file()) {
  if (const char* path = std::getenv("BASH_ENV")) user_bash_env_ = path;
}

absl::Status ProgramEnvironment::CreateFiles(const std::string& client_path) const {
  ABSL_RETURN_IF_ERROR(MakeDirs(endpoints_.bin_directory()));
  ABSL_RETURN_IF_ERROR(ReplaceSymlink(endpoints_.bin_directory() + "/baton", client_path));
  ABSL_RETURN_IF_ERROR(ReplaceSymlink(endpoints_.heartbeat_link(), run_.paths().heartbeat()));
  std::string commands = GetBashStartupCommands();
  if (user_bash_env_ && !user_bash_env_->empty()) {
    // bash expands the value of BASH_ENV as if it were in double quotes.
    const std::string path =
        absl::StrCat("\"", absl::StrReplaceAll(*user_bash_env_, {{"\"", "\\\""}}), "\"");
    absl::StrAppend(&commands, "if [ -e ", path, " ]; then . ", path, "; fi\n");
  }
  return WriteFile(endpoints_.bash_startup_file(), commands);
}

std::vector<std::string> ProgramEnvironment::GetProgramChanges() const {
  const char* path = std::getenv("PATH");
  return {
      absl::StrCat(kSocketVariable, "=", endpoints_.script_socket()),
      absl::StrCat("PATH=", endpoints_.bin_directory(), ":", path != nullptr ? path : kDefaultPath),
      bash_env_entry_};
}

std::vector<std::string> ProgramEnvironment::GetStepChanges(
    const std::vector<std::string>& entries) const {
  std::vector<std::string> changes = {kHandoffVariable, kSocketVariable};
  if (std::ranges::contains(entries, bash_env_entry_))
    changes.push_back(user_bash_env_ ? "BASH_ENV=" + *user_bash_env_ : "BASH_ENV");
  return changes;
}

std::string ProgramEnvironment::Record(const std::vector<std::string>& entries) {
  const std::string fingerprint =
      ComputeFingerprint(absl::StrJoin(entries, std::string_view("\0", 1)));
  const MutexLock lock(mutex_);
  std::string& name = record_names_[fingerprint];
  if (!name.empty()) return name;
  std::vector<std::string> stable_entries =
      ApplyEnvironmentChanges(entries, GetStepChanges(entries));
  for (std::string& entry : stable_entries) {
    entry = run_.workspace().RestoreOriginalRoot(
        absl::StrReplaceAll(entry, {{endpoints_.bin_directory(), ""}}));
  }
  return name = run_.environments().Record(stable_entries);
}

std::string ProgramEnvironment::RecordProgramEnvironment() {
  return Record(ApplyEnvironmentChanges(GetEnvironment(), GetProgramChanges()));
}

std::vector<std::string> ApplyEnvironmentChanges(std::vector<std::string> entries,
                                                 const std::vector<std::string>& changes) {
  for (const std::string& change : changes) {
    const std::string prefix = change.substr(0, change.find('=')) + "=";
    std::erase_if(entries, [&](const std::string& entry) { return entry.starts_with(prefix); });
    if (change.contains('=')) entries.push_back(change);
  }
  return entries;
}

}  // namespace baton::run

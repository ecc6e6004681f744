#include "baton/apps/git/git_command.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "baton/base/process/supervised_process.h"
#include "baton/base/status.h"

namespace baton::git {

absl::StatusOr<std::string> RunGit(const std::string& directory,
                                   const std::vector<std::string>& arguments,
                                   std::string_view input) {
  std::vector<std::string> argv = {"git", "--no-optional-locks"};
  for (const char* setting : {"core.fsmonitor=false", "core.hooksPath=/dev/null", "gc.auto=0",
                              "maintenance.auto=false"}) {
    argv.insert(argv.end(), {"-c", setting});
  }
  argv.append_range(arguments);
  std::string output;
  std::string errors;
  const ProcessResult result =
      RunProcess({.spawn = {.argv = std::move(argv),
                            .cwd = directory,
                            .env_changes = ListRepositoryVariables()},
                  .input = input,
                  .on_stdout = [&](std::string_view bytes) { output += bytes; },
                  .on_stderr = [&](std::string_view bytes) { errors += bytes; },
                  .timeout = std::chrono::minutes(10)});
  if (result.ok()) return output;
  absl::StripAsciiWhitespace(&errors);
  return RefusalError("git: ", errors.empty() ? result.ToString() : errors);
}

absl::StatusOr<std::string> QueryGit(const std::string& directory,
                                     const std::vector<std::string>& arguments) {
  ABSL_ASSIGN_OR_RETURN(const std::string output, RunGit(directory, arguments));
  return std::string(absl::StripSuffix(output, "\n"));
}

std::vector<std::string> SplitAtNul(std::string_view output) {
  return absl::StrSplit(output, absl::ByChar('\0'), absl::SkipEmpty());
}

std::vector<std::string> ListRepositoryVariables() {
  return {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"};
}

}  // namespace baton::git

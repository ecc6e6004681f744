#include "baton/apps/run/store/git_files.h"

#include "baton/apps/git/git_command.h"
#include "baton/base/file_util.h"

namespace baton::run {
namespace {

bool IsInRepository(std::string directory) {
  for (; !PathExists(directory + "/.git"); directory = GetDirName(directory)) {
    if (directory == GetDirName(directory)) return false;
  }
  return true;
}

absl::flat_hash_set<std::string> ListPaths(const std::string& directory,
                                           const std::vector<std::string>& arguments,
                                           std::string_view input) {
  if (!IsInRepository(directory)) return {};
  const std::vector<std::string> paths =
      git::SplitAtNul(git::RunGit(directory, arguments, input).value_or(""));
  return {paths.begin(), paths.end()};
}

}  // namespace

absl::flat_hash_set<std::string> ListTrackedFiles(const std::string& directory) {
  return ListPaths(directory, {"ls-files", "-z", "--recurse-submodules"}, "");
}

absl::flat_hash_set<std::string> FilterIgnoredFiles(const std::string& directory,
                                                    const std::vector<std::string>& paths) {
  if (paths.empty()) return {};
  std::string input;
  for (const std::string& path : paths) input.append(path).push_back('\0');
  return ListPaths(directory, {"check-ignore", "-z", "--stdin"}, input);
}

}  // namespace baton::run

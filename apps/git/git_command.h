// Runs git.

#ifndef BATON_APPS_GIT_GIT_COMMAND_H_
#define BATON_APPS_GIT_GIT_COMMAND_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace baton::git {

// Returns the stdout of `git ARGUMENTS` in `directory`, or an error with its stderr. It runs no
// hook, and ignores the variables that select another repository.
absl::StatusOr<std::string> RunGit(const std::string& directory,
                                   const std::vector<std::string>& arguments,
                                   std::string_view input = "");

// The same, without the final newline.
absl::StatusOr<std::string> QueryGit(const std::string& directory,
                                     const std::vector<std::string>& arguments);

// Splits the output of a command with -z.
std::vector<std::string> SplitAtNul(std::string_view output);

// Returns the names of the variables by which git finds a repository other than by its directory.
std::vector<std::string> ListRepositoryVariables();

}  // namespace baton::git

#endif  // BATON_APPS_GIT_GIT_COMMAND_H_

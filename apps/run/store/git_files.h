// Asks git about the files of a workspace. Without git or a repository, both return nothing.

#ifndef BATON_APPS_RUN_STORE_GIT_FILES_H_
#define BATON_APPS_RUN_STORE_GIT_FILES_H_

#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"

namespace baton::run {

// All paths are relative to `directory`.
absl::flat_hash_set<std::string> ListTrackedFiles(const std::string& directory);
absl::flat_hash_set<std::string> FilterIgnoredFiles(const std::string& directory,
                                                    const std::vector<std::string>& paths);

}  // namespace baton::run

#endif  // BATON_APPS_RUN_STORE_GIT_FILES_H_

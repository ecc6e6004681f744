#ifndef BATON_APPS_RUN_HOST_LOG_FILES_H_
#define BATON_APPS_RUN_HOST_LOG_FILES_H_

#include <string>
#include <vector>

namespace baton::run {

// Returns the absolute paths of the regular files behind this process's stdout and stderr. For a
// pipe, they are the files that its reader, such as `tee`, has open for writing.
std::vector<std::string> FindLogFiles();

}  // namespace baton::run

#endif  // BATON_APPS_RUN_HOST_LOG_FILES_H_

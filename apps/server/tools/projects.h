// The directories that a server works in.

#ifndef BATON_APPS_SERVER_TOOLS_PROJECTS_H_
#define BATON_APPS_SERVER_TOOLS_PROJECTS_H_

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "baton/apps/server/jobs/store.h"

namespace baton::server {

struct Project {
  std::string name;
  // Absolute, with no symbolic links.
  std::string root;
  Store store;
};

// `path`, taken from `directory`, if it exists and does not lead out of `directory`, as by ".." or
// a symbolic link.
std::optional<std::string> ResolveWithin(const std::string& directory, const std::string& path);

// Returns an error unless `cwd` is a directory in the project, or in a git worktree of it.
absl::StatusOr<std::string> ResolveWorkingDirectory(const Project& project, const std::string& cwd);

class Projects {
 public:
  static absl::StatusOr<Projects> Open(const std::vector<std::string>& roots,
                                       const std::string& state);

  const std::vector<Project>& all() const { return projects_; }
  // "api, web"
  std::string JoinNames() const;

  // An empty name stands for the only project.
  absl::StatusOr<const Project*> FindByName(std::string_view name) const;

  // NotFound unless one of the projects has the Job.
  absl::StatusOr<const Project*> FindByJob(std::string_view job_id) const;

 private:
  std::vector<Project> projects_;
};

}  // namespace baton::server

#endif  // BATON_APPS_SERVER_TOOLS_PROJECTS_H_

#ifndef BATON_APPS_RUN_STORE_RUN_PATHS_H_
#define BATON_APPS_RUN_STORE_RUN_PATHS_H_

#include <string>
#include <vector>

namespace baton::run {

inline constexpr char kGitignoreText[] = "# A run directory of Baton.\n*\n";

// The files of one run. docs/formats.md describes them.
struct RunPaths {
  std::string state() const { return directory + "/run.json"; }
  std::string journal() const { return directory + "/journal.jsonl"; }
  std::string events() const { return directory + "/events.jsonl"; }
  std::string ids() const { return directory + "/ids"; }
  std::string heartbeat() const { return directory + "/heartbeat"; }
  std::string workspace_snapshot() const { return directory + "/workspace.pb"; }
  std::string host_lock() const { return directory + "/host.lock"; }
  std::string program_lock() const { return directory + "/program.lock"; }
  // A step client holds one byte of it for each launch, so that a resume can wait for the result.
  std::string client_lock() const { return directory + "/callers.lock"; }
  std::string environments() const { return directory + "/env"; }
  std::string stdout_directory() const { return directory + "/stdout"; }
  std::string stderr_directory() const { return directory + "/stderr"; }
  std::string agents_directory() const { return directory + "/agents"; }
  std::string worktrees_directory() const { return directory + "/worktrees"; }
  // Keeps a --dir out of git. Baton writes it only into an empty directory.
  std::string gitignore() const { return directory + "/.gitignore"; }
  // Version 0.1.0 kept the resume token of a suspended step here.
  std::string version1_receipts() const { return directory + "/receipts"; }
  std::string stdout_copy(const std::string& launch_id) const {
    return stdout_directory() + "/" + launch_id;
  }
  std::string stderr_log(const std::string& launch_id) const {
    return stderr_directory() + "/" + launch_id;
  }
  std::string agent_directory(const std::string& launch_id) const {
    return agents_directory() + "/" + launch_id;
  }
  // Every file and directory but `state` and `host_lock`.
  std::vector<std::string> ListDataFiles() const {
    return {journal(),          journal() + ".launches", events(),           ids(),
            heartbeat(),        workspace_snapshot(),    program_lock(),     client_lock(),
            environments(),     stdout_directory(),      stderr_directory(), version1_receipts(),
            agents_directory(), worktrees_directory()};
  }

  std::string directory;
};

}  // namespace baton::run

#endif  // BATON_APPS_RUN_STORE_RUN_PATHS_H_

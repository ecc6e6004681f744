#include "baton/apps/remote/exit_status.h"

#include <algorithm>
#include <csignal>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "baton/base/file_util.h"
#include "baton/base/process/subprocess.h"

namespace baton::remote {
namespace {

constexpr int kFatalSignals[] = {SIGHUP, SIGINT,  SIGQUIT, SIGILL,  SIGABRT, SIGBUS,
                                 SIGFPE, SIGKILL, SIGSEGV, SIGTERM, SIGXCPU};
// Programs that run a script, which may call anything.
constexpr std::string_view kScriptRunners[] = {"ash", "bash", "dash", "ksh",  "sh",
                                               "zsh", "npm",  "npx",  "pnpm", "yarn"};

// Returns whether the status may have come from one of `programs`.
bool MayComeFrom(std::initializer_list<std::string_view> programs, int64_t exit_code,
                 absl::Span<const std::string> argv) {
  if (argv.empty()) return true;
  const std::string text = absl::StrJoin(argv, " ");
  const std::vector<std::string_view> words =
      absl::StrSplit(text, absl::ByAnyChar(" \t\n;&|()'\"`/"));
  if (std::ranges::find_first_of(words, programs) != words.end()) return true;
  const bool runs_script =
      argv[0].contains('/') || std::ranges::find_first_of(words, kScriptRunners) != words.end();
  return runs_script && !text.contains(absl::StrCat("exit ", exit_code));
}

}  // namespace

Outcome InterpretExitStatus(int64_t exit_code, absl::Span<const std::string> argv) {
  const std::string status = absl::StrCat("exit status ", exit_code);
  const auto signal = static_cast<int>(exit_code - 128);
  // git exits with 129 after a usage error.
  const bool is_git_usage = exit_code == 129 && !argv.empty() && GetBaseName(argv[0]) == "git";
  if (std::ranges::contains(kFatalSignals, signal) && !is_git_usage) {
    return Outcome::Failed(absl::StrCat(status, ", as after ", GetSignalName(signal)));
  }
  if (exit_code == 124 && MayComeFrom({"timeout", "gtimeout"}, exit_code, argv)) {
    return Outcome::Failed(status + ", as after a timeout");
  }
  if (exit_code == 255 &&
      MayComeFrom({"ssh", "autossh", "scp", "sftp", "rsync"}, exit_code, argv)) {
    return Outcome::Failed(status + ", as after a lost ssh connection");
  }
  return Outcome::Failed(status, Effect::kEnded);
}

}  // namespace baton::remote

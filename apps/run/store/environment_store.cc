#include "baton/apps/run/store/environment_store.h"

#include <fnmatch.h>

#include <algorithm>
#include <iterator>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "baton/base/digest.h"
#include "baton/base/file_util.h"
#include "baton/base/json_text.h"

namespace baton::run {
namespace {

// docs/resume.md lists these glob patterns.
constexpr std::string_view kIncidentalVariables =
    // Shells, terminals and logins.
    "_ OLDPWD PWD SHLVL TERM TERM_* COLORTERM COLORFGBG COLUMNS LINES LS_COLORS NO_COLOR TMUX "
    "TMUX_PANE STY WINDOW WINDOWID DISPLAY WAYLAND_DISPLAY XAUTHORITY SSH_AGENT_PID SSH_AUTH_SOCK "
    "SSH_CLIENT SSH_CONNECTION SSH_TTY GPG_TTY XDG_SESSION_* DBUS_SESSION_BUS_ADDRESS VTE_VERSION "
    "GNOME_TERMINAL_* KONSOLE_* KITTY_* ALACRITTY_* WEZTERM_* ITERM_* VSCODE_* WT_SESSION HOSTNAME "
    "BATON_SOCKET BATON_TREE WORKFLOW_HOST "
    // GitHub Actions.
    "ACTIONS_* RUNNER_NAME RUNNER_TEMP RUNNER_TRACKING_ID RUNNER_WORKSPACE RUNNER_PERFLOG "
    "RUNNER_DEBUG "
    "GITHUB_ACTION GITHUB_ENV GITHUB_EVENT_PATH GITHUB_OUTPUT GITHUB_PATH GITHUB_STATE "
    "GITHUB_STEP_SUMMARY GITHUB_RUN_ATTEMPT GITHUB_RUN_ID GITHUB_RUN_NUMBER GITHUB_TOKEN "
    "GITHUB_TRIGGERING_ACTOR GITHUB_WORKSPACE ImageVersion "
    // GitLab CI.
    "CI_JOB_ID CI_JOB_URL CI_JOB_TOKEN CI_JOB_JWT* CI_JOB_STARTED_AT CI_JOB_STATUS CI_PIPELINE_ID "
    "CI_PIPELINE_IID CI_PIPELINE_URL CI_PIPELINE_CREATED_AT CI_RUNNER_* CI_CONCURRENT_* "
    "CI_BUILDS_DIR "
    "CI_PROJECT_DIR CI_REGISTRY_PASSWORD CI_REPOSITORY_URL CI_DEPENDENCY_PROXY_PASSWORD "
    "CI_SERVER_TLS_CA_FILE GITLAB_ENV GITLAB_USER_* RUNNER_TEMP_PROJECT_DIR "
    // Buildkite.
    "BUILDKITE_AGENT_* BUILDKITE_JOB_ID BUILDKITE_JOB_LOG_TMPFILE BUILDKITE_RETRY_COUNT "
    "BUILDKITE_BUILD_ID "
    "BUILDKITE_BUILD_NUMBER BUILDKITE_BUILD_URL BUILDKITE_BUILD_CHECKOUT_PATH BUILDKITE_ENV_* "
    "BUILDKITE_STEP_ID BUILDKITE_REBUILT_FROM_* BUILDKITE_TRACE_CONTEXT "
    // Jenkins.
    "BUILD_DISPLAY_NAME BUILD_ID BUILD_NUMBER BUILD_TAG BUILD_URL EXECUTOR_NUMBER NODE_NAME "
    "NODE_LABELS "
    "HUDSON_COOKIE JENKINS_NODE_COOKIE JENKINS_SERVER_COOKIE RUN_*_DISPLAY_URL RUN_DISPLAY_URL "
    "WORKSPACE_TMP "
    // Slurm.
    "SLURM_JOB_ID SLURM_JOBID SLURM_ARRAY_JOB_ID SLURM_JOB_NODELIST SLURM_NODELIST SLURMD_NODENAME "
    "SLURM_JOB_START_TIME SLURM_JOB_END_TIME SLURM_RESTART_COUNT SLURM_TASK_PID SLURM_SUBMIT_HOST "
    "SLURM_SUBMIT_DIR SLURM_TOPOLOGY_* SLURM_STEP* SLURM_SRUN_* SLURM_LAUNCH_NODE_IPADDR "
    "SLURM_CPU_BIND* "
    // systemd, Make and W3C trace context.
    "INVOCATION_ID JOURNAL_STREAM SYSTEMD_EXEC_PID MANAGERPID NOTIFY_SOCKET MEMORY_PRESSURE_* "
    "MAKE_TERMOUT MAKE_TERMERR CARGO_MAKEFLAGS TRACEPARENT TRACESTATE BAGGAGE";

constexpr char kUnknownVariables[] = "(unknown variables)";

// Make passes its jobserver, which is new in each process, beside flags and variables that count.
std::string RemoveJobserverFlags(std::string_view name, std::string_view value) {
  if (name != "MAKEFLAGS" && name != "MFLAGS") return std::string(value);
  std::vector<std::string_view> words = absl::StrSplit(value, ' ', absl::SkipEmpty());
  std::erase_if(words, [](std::string_view word) {
    return word.starts_with("--jobserver-") || word.starts_with("-j");
  });
  return absl::StrJoin(words, " ");
}

bool MatchesAny(const std::vector<std::string>& patterns, const std::string& name) {
  return std::ranges::any_of(patterns, [&](const std::string& pattern) {
    const bool may_match = pattern[0] == name[0] || !absl::ascii_isalpha(pattern[0]);
    return may_match && fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
  });
}

}  // namespace

std::string ComputeSaltedDigest(std::string_view salt, std::string_view value) {
  return Sha256Hex(salt, value).substr(0, 32);
}

bool IsIncidentalVariable(std::string_view name) {
  static const std::vector<std::string>& patterns =
      *new std::vector<std::string>(absl::StrSplit(kIncidentalVariables, ' '));
  return MatchesAny(patterns, std::string(name));
}

bool EnvironmentStore::IsIgnored(const std::string& variable) const {
  return IsIncidentalVariable(variable) || MatchesAny(ignored_, variable);
}

std::string EnvironmentStore::Record(const std::vector<std::string>& entries) {
  Digests digests;
  for (const std::string& entry : entries) {
    const std::pair<std::string_view, std::string_view> parts =
        absl::StrSplit(entry, absl::MaxSplits('=', 1));
    const auto [name, value] = parts;
    if (IsIncidentalVariable(name)) continue;
    digests.emplace(
        ToUtf8(name),
        ComputeSaltedDigest(salt_, absl::StrCat(name, "=", RemoveJobserverFlags(name, value))));
  }
  JsonObject json;
  for (const auto& [name, digest] : digests) json.Set(name, digest);
  const std::string text = json.Line();
  std::string name = ComputeSaltedDigest(salt_, text);
  // If this fails, a resume in another environment asks for a decision.
  const std::string path = absl::StrCat(directory_, "/", name);
  if (!read_only_ && GetFileSize(path) != text.size() &&
      MakeDirs(directory_, Durability::kSynced).ok())
    WriteFile(path, text, Durability::kSynced).IgnoreError();
  const MutexLock lock(mutex_);
  records_[name] = std::move(digests);
  return name;
}

const EnvironmentStore::Digests& EnvironmentStore::Load(const std::string& name) {
  const auto [record, is_new] = records_.try_emplace(name);
  if (!is_new) return record->second;
  const absl::StatusOr<JsonDoc> doc =
      JsonDoc::Parse(ReadFile(absl::StrCat(directory_, "/", GetBaseName(name))).value_or(""));
  if (!doc.ok()) return record->second = {{kUnknownVariables, name}};
  doc->root().ForEachMember([&](JsonView variable, JsonView digest) {
    record->second.emplace(variable.Str(), digest.Str());
  });
  return record->second;
}

const std::vector<std::string>& EnvironmentStore::ListChanges(const std::string& before,
                                                              const std::string& after) {
  static const std::vector<std::string>& none = *new std::vector<std::string>;
  if (before == after) return none;
  const MutexLock lock(mutex_);
  const auto [entry, is_new] = changes_.try_emplace({before, after});
  std::vector<std::string>& names = entry->second;
  if (!is_new) return names;
  std::vector<std::pair<std::string, std::string>> different;
  std::ranges::set_symmetric_difference(Load(before), Load(after), std::back_inserter(different));
  for (const auto& [name, digest] : different) {
    if (name == kUnknownVariables) return names = {name};
    if (!IsIgnored(name) && (names.empty() || names.back() != name)) names.push_back(name);
  }
  return names;
}

bool EnvironmentStore::HasSameValue(const std::string& variable, const std::string& first,
                                    const std::string& second) {
  return !std::ranges::binary_search(ListChanges(first, second), variable);
}

}  // namespace baton::run

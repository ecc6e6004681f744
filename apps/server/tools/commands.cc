// The tools that run a command. Each only says what to run; Launch does the rest.

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/time/time.h"
#include "baton/apps/server/tools/handlers.h"
#include "baton/apps/server/tools/schema.h"
#include "baton/apps/server/tools/skills.h"
#include "baton/base/digest.h"
#include "baton/base/file_util.h"
#include "baton/base/status.h"
#include "baton/base/string_util.h"

namespace baton::server {
namespace {

constexpr size_t kMaxArgBytes = 8192;
constexpr size_t kMaxArgsBytes = 16000;
constexpr size_t kSummaryChars = 200;

struct Interpreter {
  // Absent for a second extension of one language.
  std::optional<RunScript::Language> language;
  std::string_view extension;
  std::string_view words;
};

constexpr Interpreter kInterpreters[] = {
    {RunScript::sh, ".sh", "sh"},
    {RunScript::bash, ".bash", "bash"},
    {RunScript::python, ".py", "python3"},
    {RunScript::javascript, ".js", "node"},
    {std::nullopt, ".mjs", "node"},
    {std::nullopt, ".cjs", "node"},
    {RunScript::typescript, ".ts", "node"},
    {RunScript::powershell, ".ps1", "pwsh -NoProfile -NonInteractive -File"},
};

struct Adapter {
  ProjectBuild::Adapter name;
  std::string_view markers;
  std::string_view command;
};

// In order of precedence: a Makefile often only wraps one of the others.
constexpr Adapter kAdapters[] = {
    {ProjectBuild::bazel, "MODULE.bazel WORKSPACE WORKSPACE.bazel", "bazel build //..."},
    {ProjectBuild::cmake, "CMakeLists.txt", "cmake -S . -B build && cmake --build build"},
    {ProjectBuild::cargo, "Cargo.toml", "cargo build"},
    {ProjectBuild::go, "go.mod", "go build ./..."},
    {ProjectBuild::npm, "package.json", "npm run build"},
    {ProjectBuild::make, "GNUmakefile makefile Makefile", "make"},
};

absl::Status AddArgs(const google::protobuf::RepeatedPtrField<std::string>& args,
                     Command& command) {
  size_t total = 0;
  for (const std::string& arg : args) {
    total += arg.size();
    if (arg.size() > kMaxArgBytes || total > kMaxArgsBytes) {
      return InvalidError("args is over the limit of ", kMaxArgBytes, " bytes each and ",
                          kMaxArgsBytes, " in all");
    }
    command.argv.push_back(arg);
  }
  return absl::OkStatus();
}

void SetInterpreter(const Interpreter& interpreter, std::string script, Command& command) {
  command.argv = absl::StrSplit(interpreter.words, ' ');
  command.argv.push_back(std::move(script));
}

// A shell would take a byte-order mark or a carriage return for part of a word, and lose `set -e`.
std::string NormalizeScript(std::string_view script) {
  return absl::StrReplaceAll(StripBom(script), {{"\r\n", "\n"}});
}

// Gives `command`, which runs `script` with a shell, the options of a first line such as
// "#!/bin/bash -e". Scripts that need bash are commonly declared as sh too.
void ApplyShebang(std::string_view script, Command& command) {
  if (!script.starts_with("#!")) return;
  std::vector<std::string> words = absl::StrSplit(script.substr(2, script.find('\n') - 2),
                                                  absl::ByAnyChar(" \t"), absl::SkipEmpty());
  std::erase_if(words, [](const std::string& word) { return word == "-" || word == "--"; });
  const auto shell =
      std::ranges::find_if(words, [](const std::string& word) { return word.ends_with("sh"); });
  if (shell == words.end()) return;
  if (shell->ends_with("bash")) command.argv[0] = "bash";
  command.argv.insert(command.argv.begin() + 1, shell + 1, words.end());
}

// Searches the server's own PATH.
std::optional<std::string> FindProgram(std::string_view name) {
  const char* path = std::getenv("PATH");
  for (const std::string_view directory :
       absl::StrSplit(path != nullptr ? path : kDefaultPath, ':')) {
    if (std::string program = absl::StrCat(directory, "/", name);
        access(program.c_str(), X_OK) == 0)
      return program;
  }
  return std::nullopt;
}

template <typename Arguments>
InputMode GetInputMode(const Arguments& arguments) {
  if constexpr (requires { arguments.tty(); }) {
    if (arguments.tty()) return InputMode::kTerminal;
    if (arguments.interactive()) return InputMode::kPipe;
  }
  return InputMode::kNone;
}

absl::Status PrepareCommand(const RunProcess& arguments, const Project&, Command& command) {
  if (arguments.has_stdin() && command.input_mode != InputMode::kNone)
    return InvalidError("stdin cannot be given with `interactive` or `tty`; use job_write_input");
  command.argv = {arguments.executable()};
  command.input = arguments.stdin();
  return AddArgs(arguments.args(), command);
}

absl::Status PrepareCommand(const RunShell& arguments, const Project&, Command& command) {
  const std::string shell(arguments.has_shell() ? RunShell::Shell_Name(arguments.shell())
                                                : GetDefaultShell());
  if (arguments.login() && shell != "bash") return InvalidError("login needs shell: bash");
  command.argv = {shell, arguments.login() ? "-lc" : "-c", "--",
                  NormalizeScript(arguments.command())};
  ApplyShebang(NormalizeScript(arguments.command()), command);
  command.summary = arguments.command();
  return absl::OkStatus();
}

absl::Status PrepareCommand(const RunScript& arguments, const Project& project, Command& command) {
  const Interpreter& interpreter = *std::ranges::find(
      kInterpreters, std::optional(arguments.language()), &Interpreter::language);
  ABSL_ASSIGN_OR_RETURN(command.scratch, project.store.MakeScriptDir());
  const std::string path = absl::StrCat(command.scratch->path, "/script", interpreter.extension);
  ABSL_RETURN_IF_ERROR(WriteFile(path, NormalizeScript(arguments.script())));
  SetInterpreter(interpreter, path, command);
  if (arguments.language() == RunScript::sh || arguments.language() == RunScript::bash)
    ApplyShebang(NormalizeScript(arguments.script()), command);
  command.input = arguments.stdin();
  command.summary = TakeFirstChars(arguments.script(), kSummaryChars);
  return AddArgs(arguments.args(), command);
}

absl::Status PrepareCommand(const ProjectBuild& arguments, const Project&, Command& command) {
  std::string markers;
  for (const Adapter& adapter : kAdapters) {
    if (arguments.adapter() != ProjectBuild::auto_ && arguments.adapter() != adapter.name) continue;
    for (const std::string_view marker : absl::StrSplit(adapter.markers, ' ')) {
      absl::StrAppend(&markers, markers.empty() ? "" : ", ", marker);
      if (!PathExists(absl::StrCat(command.cwd, "/", marker))) continue;
      command.summary = adapter.command;
      command.argv = {"sh", "-c", command.summary};
      return absl::OkStatus();
    }
  }
  return InvalidError("adapter: cwd has none of ", markers);
}

absl::Status PrepareCommand(const RunSkillResource& arguments, const Project& project,
                            Command& command) {
  const std::vector<Skill> skills = FindSkills(project.root);
  const auto skill = std::ranges::find(skills, arguments.skill_id(), &Skill::id);
  if (skill == skills.end()) return InvalidError("skill_id is not one that list_skills gives");
  if (skill->revision != arguments.expected_definition_revision()) {
    return InvalidError("expected_definition_revision is not that of ", skill->directory,
                        "/SKILL.md; read it again, and call list_skills");
  }
  const std::string& path = arguments.path();
  const std::optional<std::string> script =
      ResolveWithin(GetAbsolutePath(absl::StrCat(project.root, "/", skill->directory)), path);
  if (!path.starts_with("scripts/") || absl::StrContains(path, "/../") || !script) {
    return InvalidError("path must name a file in the skill's scripts/ directory");
  }
  std::string known;
  for (const Interpreter& interpreter : kInterpreters) {
    absl::StrAppend(&known, " ", interpreter.extension);
    if (!path.ends_with(interpreter.extension)) continue;
    SetInterpreter(interpreter, *script, command);
    if (command.argv[0] == "sh" || command.argv[0] == "bash") {
      ABSL_ASSIGN_OR_RETURN(const std::string text, ReadFile(*script));
      const std::string normalized = NormalizeScript(text);
      ApplyShebang(normalized, command);
      // With -c, $0 is still the file.
      if (normalized != text) {
        command.summary = ShellJoin(command.argv);
        command.argv.insert(command.argv.end() - 1, {"-c", normalized});
      }
    }
    return AddArgs(arguments.args(), command);
  }
  return InvalidError("path must end in one of", known);
}

absl::StatusOr<Command> MakeBaseCommand(const CommandOptions& options, const Project& project) {
  Command command;
  ABSL_ASSIGN_OR_RETURN(command.cwd, ResolveWorkingDirectory(project, options.cwd()));
  const Validate& validate = options.validate();
  const auto search = [](std::string_view name, std::string_view pattern,
                         std::optional<StreamSearch>& into) {
    if (pattern.empty()) return absl::OkStatus();
    absl::StatusOr<StreamSearch> made = StreamSearch::For(pattern);
    if (!made.ok()) return AnnotateStatus(name, made.status());
    into = *std::move(made);
    return absl::OkStatus();
  };
  ABSL_RETURN_IF_ERROR(
      search("validate.stdout_matches", validate.stdout_matches(), command.stdout_matches));
  ABSL_RETURN_IF_ERROR(
      search("validate.stdout_lacks", validate.stdout_lacks(), command.stdout_lacks));
  if (const std::string& file = validate.file_exists(); !file.empty()) {
    command.file_exists = file.starts_with('/') ? file : absl::StrCat(command.cwd, "/", file);
  }
  return command;
}

// One spelling of `cwd`, empty for the root. It asks nothing of the disk, which the command may
// change before its call is sent again.
std::string NormalizeCwd(const std::string& root, const std::string& cwd) {
  std::vector<std::string> steps = absl::StrSplit(
      cwd.starts_with('/') ? cwd : absl::StrCat(root, "/", cwd), '/', absl::SkipEmpty());
  std::erase(steps, ".");
  std::string path = "/" + absl::StrJoin(steps, "/");
  return path == root ? "" : path;
}

// Two calls are the same if they differ only in spelling, in labels and in how long they wait.
template <typename Arguments>
std::string DigestRequest(std::string_view tool, const Project& project, Arguments arguments) {
  CommandOptions& options = *arguments.mutable_options();
  options.clear_project();
  options.clear_sync_wait_secs();
  options.clear_session_id();
  options.clear_purpose();
  options.set_cwd(NormalizeCwd(project.root, options.cwd()));
  DropDefaults(arguments);
  return Sha256Hex(absl::StrCat(tool, "\n", arguments.SerializeAsString()));
}

template <typename Arguments>
HandlerResult LaunchCommand(const Context& context, const Arguments& arguments) {
  const CommandOptions& options = arguments.options();
  ABSL_ASSIGN_OR_RETURN(const Project* project, context.projects.FindByName(options.project()));
  Receipt receipt = NewReceipt();
  receipt.set_tool(context.tool);
  receipt.set_timeout_secs(options.timeout_secs());
  if (options.has_purpose()) receipt.set_purpose(options.purpose());
  if (options.has_session_id()) receipt.set_session_id(options.session_id());
  if (options.has_idempotency_key()) {
    receipt.set_request_digest(DigestRequest(context.tool, *project, arguments));
  }
  const auto prepare = [&]() -> absl::StatusOr<Command> {
    ABSL_ASSIGN_OR_RETURN(Command command, MakeBaseCommand(options, *project));
    command.input_mode = GetInputMode(arguments);
    command.environment.assign_range(options.env());
    ABSL_RETURN_IF_ERROR(PrepareCommand(arguments, *project, command));
    if (command.summary.empty()) command.summary = ShellJoin(command.argv);
    // A PATH in `env` is for the command, and need not have the shell that runs it.
    if (!command.environment.empty() && !std::is_same_v<Arguments, RunProcess> &&
        command.argv[0].ends_with("sh"))
      command.argv[0] = FindProgram(command.argv[0]).value_or(command.argv[0]);
    command.summary.resize(TakeFirstChars(command.summary, kSummaryChars).size());
    return command;
  };
  absl::Duration wait =
      GetInputMode(arguments) == InputMode::kNone ? context.sync_wait : absl::ZeroDuration();
  if (options.has_sync_wait_secs()) wait = absl::Seconds(options.sync_wait_secs());
  ABSL_ASSIGN_OR_RETURN(
      const Report report,
      context.supervisor.Run(project->store, std::move(receipt), options.idempotency_key(), prepare,
                             context.MakeCaller(wait)));
  return MakeCommandResult(report);
}

}  // namespace

std::string_view GetDefaultShell() {
  static const bool has_bash = FindProgram("bash").has_value();
  return has_bash ? "bash" : "sh";
}

HandlerResult Handle(const Context& context, const RunProcess& arguments) {
  return LaunchCommand(context, arguments);
}
HandlerResult Handle(const Context& context, const RunScript& arguments) {
  return LaunchCommand(context, arguments);
}
HandlerResult Handle(const Context& context, const RunShell& arguments) {
  return LaunchCommand(context, arguments);
}
HandlerResult Handle(const Context& context, const ProjectBuild& arguments) {
  return LaunchCommand(context, arguments);
}
HandlerResult Handle(const Context& context, const RunSkillResource& arguments) {
  return LaunchCommand(context, arguments);
}

HandlerResult Handle(const Context& context, const ListSkills& arguments) {
  ABSL_ASSIGN_OR_RETURN(const Project* project, context.projects.FindByName(arguments.project()));
  ToolResult result{.success = true};
  Json& skills = result.output["skills"] = Json::array();
  for (const Skill& skill : FindSkills(project->root)) {
    skills.push_back({{"skill_id", skill.id},
                      {"name", skill.name},
                      {"description", skill.description},
                      {"definition_revision", skill.revision},
                      {"directory", skill.directory},
                      {"scripts", skill.scripts}});
  }
  return result;
}

}  // namespace baton::server

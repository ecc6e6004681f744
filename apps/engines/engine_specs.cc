#include "baton/apps/engines/engine_specs.h"

#include <algorithm>
#include <filesystem>
#include <ranges>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "baton/apps/engines/engine_registry.h"
#include "baton/apps/engines/launcher.h"
#include "baton/apps/engines/nested_engine.h"
#include "baton/base/status.h"
#include "baton/base/string_util.h"

namespace baton::engines {
namespace {

constexpr std::string_view kCommandOption = "--command";

std::string MakeAbsolute(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::absolute(path, ignored);
}

std::string MakeCommandOptionAbsolute(const std::string& value, const BuiltInEngine& engine) {
  const bool is_command_line = engine.options == BuiltInEngine::Options::kCommandLine;
  std::vector<std::string> argv =
      is_command_line ? ShellSplit(value).value_or(std::vector<std::string>()) : std::vector{value};
  if (argv.empty()) return value;
  MakeCommandAbsolute(argv);
  return is_command_line ? ShellJoin(argv) : argv[0];
}

}  // namespace

std::pair<std::string, std::string> SplitEngineOption(const std::string& option) {
  const auto end = std::ranges::find_if(
      option, [](char c) { return !absl::ascii_isalnum(c) && c != '_' && c != '-'; });
  if (end == option.begin() || end == option.end() || *end != '=') return {"", option};
  return {{option.begin(), end}, {end + 1, option.end()}};
}

void MakeCommandAbsolute(std::vector<std::string>& argv) {
  if (argv[0].contains('/')) argv[0] = MakeAbsolute(argv[0]);
  const auto script = std::ranges::find_if(
      argv.begin() + 1, argv.end(), [](const std::string& word) { return !word.starts_with('-'); });
  // The arguments of a program that is given by its path are its own.
  std::error_code ignored;
  const bool is_interpreter = !argv[0].contains('/') || argv[0].contains("/bin/");
  if (is_interpreter && script != argv.end() && script->find_first_of("./") != std::string::npos &&
      std::filesystem::is_regular_file(*script, ignored)) {
    *script = MakeAbsolute(*script);
  }
}

absl::StatusOr<std::vector<std::string>> ParseEngineSpec(const std::string& spec) {
  std::vector<std::string> argv =
      ShellSplit(spec.empty() ? "auto" : spec).value_or(std::vector<std::string>());
  if (argv.empty()) return InvalidError("--engine is blank, or has a quote that is not closed");
  if (spec.contains("{result_file}")) {
    MakeCommandAbsolute(argv);
    return argv;
  }
  const BuiltInEngine* engine = FindBuiltInEngine(argv[0]);
  if (engine == nullptr && argv[0] != "auto") {
    return InvalidError("--engine must be one of ", JoinEngineNames(),
                        ", or a command that names {result_file}");
  }
  const std::string prefix = absl::StrCat(kCommandOption, "=");
  for (size_t i = 1; engine != nullptr && i < argv.size() && argv[i] != "--"; ++i) {
    if (argv[i - 1] == kCommandOption) {
      argv[i] = MakeCommandOptionAbsolute(argv[i], *engine);
    } else if (argv[i].starts_with(prefix)) {
      argv[i] = prefix + MakeCommandOptionAbsolute(argv[i].substr(prefix.size()), *engine);
    }
  }
  return MakeBuiltInCommand(argv[0], {argv.begin() + 1, argv.end()});
}

absl::StatusOr<EngineCommand> EngineSpecs::MakeCommand(const std::string& launcher,
                                                       absl::Duration deadline) const {
  EngineCommand engine{.deadline = deadline};
  ABSL_ASSIGN_OR_RETURN(engine.argv, ParseEngineSpec(fallback));
  if (!named.empty()) {
    JsonObject commands;
    for (const auto& [name, spec] : named) {
      ABSL_ASSIGN_OR_RETURN(const std::vector<std::string> argv, ParseEngineSpec(spec));
      commands.Set(name, EncodeCommand(argv));
    }
    engine.argv = MakeNestingCommand("select", JsonObject()
                                                   .Set("named", commands.Done())
                                                   .Set("fallback", EncodeCommand(engine.argv))
                                                   .Done());
  }
  std::optional<std::vector<std::string>> launcher_argv = ShellSplit(launcher);
  if (!launcher_argv) return InvalidError("--launcher has a quote that is not closed");
  if (launcher_argv->empty()) return engine;
  MakeCommandAbsolute(*launcher_argv);
  return WrapInLauncher(*launcher_argv, engine);
}

absl::StatusOr<EngineTraits> EngineSpecs::GetTraits(const std::string& kind) const {
  const auto entry = named.find(kind);
  const bool uses_fallback = entry == named.end() && !fallback.empty();
  const std::vector<std::string> argv = ShellSplit(entry == named.end() ? fallback : entry->second)
                                            .value_or(std::vector<std::string>());
  const bool is_default_kind = kind == "agent";
  // A built-in engine ignores the kind, so it would run a call whose --kind is misspelled.
  const bool has_engine = uses_fallback ? is_default_kind || argv.empty() || argv[0] == kind ||
                                              FindBuiltInEngine(argv[0]) == nullptr
                                        : FindBuiltInEngine(kind) != nullptr;
  if (entry == named.end() && !named.empty() && !has_engine) {
    return InvalidError(
        is_default_kind ? "no engine was chosen" : "no engine is called '" + kind + "'",
        ". Give --kind one of ", absl::StrJoin(std::views::keys(named), ", "),
        uses_fallback ? "" : ", " + JoinEngineNames());
  }
  const bool is_writable = std::ranges::contains(argv, "--writable");
  return EngineTraits{uses_fallback ? "" : kind, is_writable,
                      is_writable || (!argv.empty() && argv[0] == "mcp")};
}

Result RunSelectorEngine(const std::string& plan, const Request& request,
                         const std::stop_token& stop) {
  return RunWithPlan(plan, [&](JsonView json) {
    const JsonView named = json["named"][request.kind];
    return RunNestedEngine(
        {.argv = DecodeCommand(named.exists() ? named : json["fallback"]), .deadline = kNoDeadline},
        request, stop);
  });
}

}  // namespace baton::engines

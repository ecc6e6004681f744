#include "baton/contract/engine.h"

#include <functional>
#include <memory>

#include "baton/apps/engines/engine_registry.h"
#include "baton/apps/engines/engine_specs.h"
#include "baton/apps/engines/launcher.h"
#include "baton/apps/engines/worktree_engine.h"
#include "baton/base/status.h"
#include "baton/cli/subcommands.h"
#include "baton/conformance/hosts/hosts.h"

namespace baton::cli {
namespace {

using OptionSet = engines::BuiltInEngine::Options;

struct Flags {
  std::string result_file;
  engines::AgentOptions agent;
  std::string host;
  std::string plan;
};

void AddAgentOptions(Command& command, OptionSet kind, engines::AgentOptions& options) {
  if (kind == OptionSet::kProgram) {
    command.AddOption("--command PATH", options.command, "The program, if it is not on PATH")
        .AddOption("--model NAME", options.model, "The model");
  } else {
    command.AddOption("--command CMD", options.command, "The command line that starts the agent")
        .SetRequired();
  }
  command.AddFlag("--writable", options.writable, "Let it change files in its working directory")
      .AddTrailingArguments("ARGS", options.arguments, "More arguments for the program, after --");
}

}  // namespace

void AddEngine(Command baton) {
  const auto flags = std::make_shared<Flags>();
  Command engine =
      baton.AddSubcommand("engine", "Run one agent call: read a request, and write its result");
  const auto add_engine = [&](std::string_view name, std::string_view help, const Engine& run) {
    Command command = engine.AddSubcommand(std::string(name), std::string(help));
    command.AddOption("--result-file PATH", flags->result_file, "The file to write the result to")
        .SetRequired();
    command.SetAction(
        [flags, run] { return ServeRequest({flags->result_file, /*honours_schema=*/true}, run); });
    return command;
  };
  for (const engines::BuiltInEngine& built_in : engines::ListBuiltInEngines()) {
    Command command = add_engine(built_in.name, built_in.description,
                                 std::bind_front(built_in.run, std::cref(flags->agent)));
    if (built_in.options != OptionSet::kNone)
      AddAgentOptions(command, built_in.options, flags->agent);
  }
  add_engine("auto", "The engine that the request's kind names", engines::RunEngineOfKind);
  add_engine("compared-host", "",
             std::bind_front(conformance::RunHostEngine, std::cref(flags->host)))
      .SetHidden()
      .AddOption("--host NAME", flags->host, "");
  for (const auto& [name, run] : {std::pair("launcher", &engines::RunLauncherEngine),
                                  std::pair("select", &engines::RunSelectorEngine),
                                  std::pair("worktree", &engines::RunWorktreeEngine)}) {
    add_engine(name, "", std::bind_front(run, std::cref(flags->plan)))
        .SetHidden()
        .AddOption("PLAN", flags->plan, "");
  }
  engine.AddSubcommand("relay", "").SetHidden().SetAction(engines::RunRelay);
}

absl::Status CheckEngineOption(const std::string& option) {
  const std::string spec = engines::SplitEngineOption(option).second;
  if (spec.contains("{result_file}")) return absl::OkStatus();
  ABSL_ASSIGN_OR_RETURN(std::vector<std::string> argv, engines::ParseEngineSpec(spec));
  argv.erase(argv.begin());
  const absl::StatusOr<CommandLineParser::Result> parsed = CommandLineParser(AddEngine).Parse(argv);
  if (parsed.ok() && parsed->action) return absl::OkStatus();
  return InvalidError("--engine ", argv[1], ": ",
                      parsed.ok() ? parsed->text : parsed.status().message());
}

}  // namespace baton::cli

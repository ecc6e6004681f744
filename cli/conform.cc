#include <memory>

#include "baton/cli/subcommands.h"
#include "baton/conformance/conformance.h"

namespace baton::cli {
namespace {

struct Flags {
  conformance::Options options;
  std::string probe_out, probe_request;
};

void AddCommonOptions(Command& command, const std::shared_ptr<Flags>& flags,
                      const std::string& role) {
  conformance::Options& options = flags->options;
  command
      .AddOption("--out DIR", options.out,
                 "Write report.json, report.md, report.html and junit.xml")
      .AddFlag("--list", options.list, "List the cases, and run none")
      .AddOption("--filter RE", options.filter, "Only the cases whose id this matches")
      .AddFlag("--strict", options.strict, "Fail on a SHOULD too")
      .AddOption("--known-failing FILE", options.known_failing,
                 "The ids of cases that must fail, one a line")
      .AddOption("--cases FILE", options.case_files, "More cases or workflows, as textproto")
      .AddOption("--baseline FILE", options.baseline, "Show what differs from this report.json")
      .AddOption("--timeout DURATION", options.timeout, "For each case (default: 25s)")
      .AddFlag("--fail-fast", options.fail_fast, "Skip the remaining cases after a failure")
      .SetAction([flags, role] {
        flags->options.role = role;
        return conformance::RunConformance(flags->options);
      });
}

}  // namespace

void AddConform(Command baton) {
  const auto flags = std::make_shared<Flags>();
  Command conform =
      baton.AddSubcommand("conform", "Run the fixed workflows, or test another implementation");
  AddCommonOptions(conform, flags, "");
  const std::pair<std::string, const char*> roles[] = {
      {"host", "An MCP host that runs a chain of steps"},
      {"server", "An MCP server with the execution view"},
      {"handoff", "A workflow host; the script to launch is added to COMMAND"},
      {"runner", "An implementation of the hosted library"},
      {"engine", "An engine; COMMAND names {result_file}"}};
  for (const auto& [role, help] : roles) {
    Command command = conform.AddSubcommand(role, help);
    AddCommonOptions(command, flags, role);
    if (role == "server")
      AddServerOptions(command, flags->options.url, flags->options.token_file,
                       flags->options.project);
    if (role == "engine" || role == "handoff") {
      command
          .AddOption("--kind K", flags->options.kind,
                     "The kind to ask the engine for (default: echo)")
          .AddOption("--input JSON", flags->options.input, "Its input (default: a short prompt)");
    }
    command.AddTrailingArguments("COMMAND", flags->options.command,
                                 "The program under test, after --");
  }
  conform.AddSubcommand("own-host", "").SetHidden().SetAction(conformance::RunOwnHost);
  conform.AddSubcommand("own-runner", "").SetHidden().SetAction(conformance::RunOwnRunner);
  conform.AddSubcommand("probe", "")
      .SetHidden()
      .AddOption("OUT", flags->probe_out, "")
      .AddOption("REQUEST", flags->probe_request, "")
      .SetAction(
          [flags] { return conformance::ProbeHandoff(flags->probe_out, flags->probe_request); });
}

}  // namespace baton::cli

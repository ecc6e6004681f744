// Each function declares the flags of one or more subcommands.

#ifndef BATON_CLI_SUBCOMMANDS_H_
#define BATON_CLI_SUBCOMMANDS_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "baton/apps/run/host/step_options.h"
#include "baton/cli/command.h"

namespace baton::cli {

void AddCompletion(Command baton);
void AddConform(Command baton);
void AddEngine(Command baton);
// `status`, `list`, `logs` and `report`.
void AddInspectionCommands(Command baton);
// `resolve` and `prune`.
void AddMaintenanceCommands(Command baton);
void AddRun(Command baton);
void AddServe(Command baton);
// `exec`, `agent`, `phase`, `approve` and `invalidate`, as they behave outside a run.
void AddStepCommands(Command baton);

// A run::StepCommandParser.
absl::StatusOr<run::StepCommand> ParseStepCommand(const std::vector<std::string>& arguments);

// Rejects a value of `baton run --engine` that gives a built-in engine options it does not have.
absl::Status CheckEngineOption(const std::string& option);

// Adds --url, --token-file and --project.
void AddServerOptions(Command& command, std::string& url, std::string& token_file,
                      std::string& project);

}  // namespace baton::cli

#endif  // BATON_CLI_SUBCOMMANDS_H_

#include <functional>
#include <map>
#include <memory>
#include <utility>

#include "baton/apps/run/host/run_maintenance.h"
#include "baton/apps/run/protocol/endpoints.h"
#include "baton/base/diagnostics.h"
#include "baton/base/status.h"
#include "baton/cli/subcommands.h"

namespace baton::cli {
namespace {

using StepAction = std::function<absl::StatusOr<int>(run::StepCommand)>;

void AddCommonOptions(Command& command, run::CommonStepOptions& options) {
  run::BatchOptions& batch = options.batch;
  command
      .AddOption("--dep PATH", options.dependencies,
                 "A file or directory that it reads; other files then never make it stale")
      .AddFlag("--no-deps", options.no_dependencies, "It reads no file")
      .AddOption("--out PATH", options.outputs, "A file or directory that it must create")
      .AddOption("--retries N", options.retries, "Try again after a failure, with backoff")
      .AddOption("--retry-delay DURATION", options.retry_delay, "Before the first retry")
      .AddFlag("--each", batch.each, "One step for each line of stdin, which replaces {}")
      .AddFlag("-0,--null", batch.null_separated, "With --each: items end at NUL")
      .AddOption("--colsep SEP", batch.column_separator,
                 "With --each: split each item into {1}, {2}, ...")
      .AddFlag("--header", batch.has_header, "With --each: skip the first line")
      .AddOption("--jobs N", batch.jobs, "With --each: items at once")
      .AddOption("--rate N/s", batch.rate,
                 "With --each: the most starts in a second, or with N/m in a minute")
      .AddOption("--min-ok N", batch.min_ok, "With --each: succeed if this many pass")
      .AddFlag("--fail-fast", batch.fail_fast, "With --each: stop at the first failure");
}

void AddExec(Command baton, const StepAction& action) {
  const auto options = std::make_shared<run::ExecOptions>();
  Command exec = baton.AddSubcommand("exec", "In a run: a command, at most once");
  exec.AddOption("--label L", options->common.label,
                 "Its name in tables and options (default: like 'npm ci')")
      .AddOption("--key K", options->key,
                 "Identify it by this, and not by its arguments, directory, variables and stdin")
      .AddOption("--timeout DURATION", options->timeout, "Terminate it after this long")
      .AddFlag("--repeatable", options->repeatable, "It is safe to run again")
      .AddOption("--check COMMAND", options->check,
                 "A shell command that passes if the step has had its effect")
      .AddFlag("--stdin", options->common.reads_stdin, "Read stdin whole, as a part of the step");
  AddCommonOptions(exec, options->common);
  AddServerOptions(exec, options->url, options->token_file, options->project);
  exec.AddTrailingArguments("COMMAND", options->argv, "The command and its arguments, after --")
      .SetRequired()
      .SetAction([=] { return action(std::exchange(*options, {})); });
}

void AddAgent(Command baton, const StepAction& action) {
  const auto options = std::make_shared<run::AgentOptions>();
  Command agent = baton.AddSubcommand("agent", "In a run: ask an agent, and print its report");
  agent
      .AddOption("--kind K", options->kind,
                 "Chooses the engine: a NAME of --engine, or a built-in one")
      .AddOption("--label L", options->common.label,
                 "Its name in tables and options (default: the prompt's start)")
      .AddOption("--schema FILE", options->schema_file, "A JSON Schema for the answer")
      .AddOption("--max-steps N", options->max_steps, "The most steps that the agent may take")
      .AddFlag("--once", options->once, "At most once: for a call that has effects")
      .AddFlag("--worktree", options->worktree,
               "Work in a git worktree, and commit to a new branch")
      .AddOption("--continue STEP", options->continued_step,
                 "Continue the conversation of the earlier call with this label")
      .AddFlag("--text", options->text, "Print the report's `answer` alone")
      .AddFlag("--stdin", options->common.reads_stdin, "Append stdin to the prompt");
  AddCommonOptions(agent, options->common);
  agent.AddOption("--prompt-file FILE", options->prompt_file, "In place of PROMPT; - is stdin")
      .AddOption("--input JSON", options->input, "The call's exact input, in place of PROMPT")
      .AddOption("PROMPT", options->prompt, "What to ask")
      .SetAction([=] { return action(std::exchange(*options, {})); });
}

void AddPhase(Command baton, const StepAction& action) {
  const auto options = std::make_shared<run::PhaseOptions>();
  baton.AddSubcommand("phase", "In a run: name the steps that follow")
      .AddOption("TITLE", options->title, "The phase's name")
      .SetRequired()
      .SetAction([=] { return action(std::exchange(*options, {})); });
}

void AddApprove(Command baton, const StepAction& action) {
  const auto options = std::make_shared<run::ApproveOptions>();
  baton.AddSubcommand("approve", "In a run: wait for a person's approval")
      .AddOption("--label L", options->label, "Its name in tables and options (default: approve)")
      .AddOption("--dep PATH", options->dependencies,
                 "What is approved; other files then never make it stale")
      .AddOption("MESSAGE", options->message, "The question")
      .SetRequired()
      .SetAction([=] { return action(std::exchange(*options, {})); });
}

void AddInvalidate(Command baton, const StepAction& action) {
  const auto words = std::make_shared<std::vector<std::string>>();
  baton.AddSubcommand("invalidate", "Make the next resume run a step again")
      .AddPositionals("STEP", *words, 2, "[RUN] STEP: a number, a label or a pattern of labels")
      .SetRequired()
      .SetAction([=] {
        const std::vector<std::string> given = std::exchange(*words, {});
        return action(run::InvalidateOptions{given.size() == 2 ? given.front() : "", given.back()});
      });
}

constexpr std::pair<std::string_view, void (*)(Command, const StepAction&)> kStepCommands[] = {
    {"exec", AddExec},
    {"agent", AddAgent},
    {"phase", AddPhase},
    {"approve", AddApprove},
    {"invalidate", AddInvalidate}};

absl::StatusOr<int> HandleOutsideRun(const run::StepCommand& command) {
  ABSL_RETURN_IF_ERROR(run::ValidateStepCommand(command));
  if (const auto* options = std::get_if<run::InvalidateOptions>(&command))
    return PrintMessage(run::InvalidateSteps(options->run, options->step));
  PrintDiagnostic(
      "this is not inside a run. Start your script with `baton run -- SCRIPT`.\nSteps do not nest: "
      "a step's own command, or an agent, is outside the run.");
  return run::kExitRefused;
}

}  // namespace

void AddServerOptions(Command& command, std::string& url, std::string& token_file,
                      std::string& project) {
  command.AddOption("--url URL", url, "An MCP server that has the execution view")
      .AddOption("--token-file FILE", token_file, "Its bearer token")
      .AddOption("--project ID", project, "The project, if it has more than one");
}

void AddStepCommands(Command baton) {
  for (const auto& [name, add] : kStepCommands) add(baton, HandleOutsideRun);
}

absl::StatusOr<run::StepCommand> ParseStepCommand(const std::vector<std::string>& arguments) {
  // Declaring the options costs more than replaying a step, so each thread keeps its parsers.
  thread_local std::map<std::string, CommandLineParser> parsers;
  thread_local run::StepCommand command;
  const std::string name = arguments.empty() ? "" : arguments[0];
  const auto declare = [&](Command baton) {
    for (const auto& [subcommand, add] : kStepCommands) {
      if (subcommand != name) continue;
      add(baton, [](run::StepCommand parsed) {
        command = std::move(parsed);
        return 0;
      });
    }
  };
  const absl::StatusOr<CommandLineParser::Result> result =
      parsers.try_emplace(name, declare).first->second.Parse(arguments);
  if (!result.ok() || !result->action) {
    // Only an action resets the options.
    parsers.erase(name);
    return result.ok() ? absl::StatusOr<run::StepCommand>(run::HelpText{result->text})
                       : result.status();
  }
  ABSL_RETURN_IF_ERROR(result->action().status());
  return std::move(command);
}

}  // namespace baton::cli

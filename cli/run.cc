#include <memory>

#include "baton/apps/run/host/run_host.h"
#include "baton/base/status.h"
#include "baton/cli/subcommands.h"

namespace baton::cli {

void AddRun(Command baton) {
  const auto request = std::make_shared<run::RunRequest>();
  run::StepDecisions& decisions = request->decisions;
  baton.AddSubcommand("run", "Run a program as a workflow that can be resumed")
      .AddOption("--dir DIR", request->directory,
                 "The run directory (default: under $XDG_STATE_HOME/baton)")
      .AddFlag("--fresh", request->fresh, "Start a new run, though the last one is unfinished")
      .AddFlag("--resume", request->resume,
               "Continue the last run, replaying the steps that passed")
      .AddFlag("--auto-resume", request->auto_resume,
               "Continue the last run if it is unfinished, else start a new one")
      .AddOption("--from STEP", decisions.from,
                 "On resume: run this step and every later one again")
      .AddOption("--redo STEP", decisions.redo, "On resume: run this step again")
      .AddOption("--keep STEP", decisions.keep, "On resume: replay this step, though it is stale")
      .AddOption("--insert-before STEP", decisions.insert_before,
                 "On resume: a step that is taken for an edit of this one is new")
      .AddFlag("--keep-all", decisions.keep_all,
               "On resume: no step is affected by changed files or earlier steps")
      .AddFlag("--accept-changes", request->accept_changes,
               "On resume: run again each step whose arguments or prompt were edited")
      .AddOption("--approve STEP", decisions.approve,
                 "On resume: approve this `baton approve` step")
      .AddFlag("--dry-run", request->dry_run,
               "On resume: print what would happen, and change nothing")
      .AddFlag("--json", request->json, "With --dry-run: print one line of JSON")
      .AddOption("--ignore-env NAMES", request->ignore_env,
                 "Variables that no step depends on: names or patterns, separated by commas")
      .AddOption("--ignore-path GLOB", request->ignore_path, "Files that no step depends on")
      .AddOption("--timeout DURATION", request->timeout, "Stop the attempt after this long")
      .AddOption("--engine [NAME=]SPEC", request->engines,
                 "A built-in engine, or a command with {result_file}; with NAME, for --kind NAME")
      .AddOption("--launcher CMD", request->launcher,
                 "Start engines through this, such as srun or 'ssh HOST'")
      .AddOption("--jobs N", request->jobs, "Steps at once (default: 4)")
      .AddOption("--deadline DURATION", request->engine_deadline,
                 "For each engine child (default: 10m)")
      .AddOption("--max-children N", request->max_children,
                 "Ids for each attempt (default: 1000000)")
      .AddOption("--max-tokens N", request->max_tokens,
                 "Launch no agent once the run has used this many")
      .AddOption("--max-cost USD", request->max_cost_usd, "The same for cost; inf lifts it")
      .AddOption("--max-wait DURATION", request->max_wait,
                 "Wait up to this long for usage limits to reset (default: stop with exit code 75)")
      .AddOption("--scope S", request->scope, "Replay only calls that were made with this scope")
      .AddTrailingArguments("PROGRAM", request->argv, "The program and its arguments, after --")
      .SetRequired()
      .SetAction([request]() -> absl::StatusOr<int> {
        for (const std::string& option : request->engines) {
          ABSL_RETURN_IF_ERROR(CheckEngineOption(option));
        }
        return run::HostRun(*request, ParseStepCommand);
      });
}

}  // namespace baton::cli

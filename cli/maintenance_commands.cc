#include <memory>

#include "baton/apps/run/host/run_maintenance.h"
#include "baton/apps/run/store/run_retention.h"
#include "baton/base/status.h"
#include "baton/cli/subcommands.h"

namespace baton::cli {
namespace {

struct ResolveFlags {
  std::vector<std::string> words;
  bool passed = false;
  bool rerun = false;
};

struct PruneFlags {
  run::PruneOptions options;
  std::optional<absl::Duration> older_than;
};

}  // namespace

void AddMaintenanceCommands(Command baton) {
  const auto resolve = std::make_shared<ResolveFlags>();
  baton.AddSubcommand("resolve", "Record the outcome of a step that is in doubt")
      .AddPositionals("STEP", resolve->words, 2,
                      "[RUN] STEP: a number, label or id that `baton status` shows")
      .SetRequired()
      .AddFlag("--passed", resolve->passed, "It had its effect: do not run it again")
      .AddFlag("--rerun", resolve->rerun, "It did not: run it again on resume")
      .SetAction([resolve]() -> absl::StatusOr<int> {
        if (resolve->passed == resolve->rerun)
          return InvalidError("give one of --passed and --rerun");
        const std::vector<std::string>& words = resolve->words;
        return PrintMessage(run::ResolveStep(words.size() == 2 ? words.front() : "", words.back(),
                                             resolve->passed));
      });

  const auto prune = std::make_shared<PruneFlags>();
  baton.AddSubcommand("prune", "Delete the ended runs of this workspace")
      .AddOption("--older-than DURATION", prune->older_than,
                 "Only those that ended this long ago, such as 30d")
      .AddFlag("--all", prune->options.all_workspaces, "Of all workspaces")
      .AddFlag("--force", prune->options.force, "Unfinished runs too")
      .AddFlag("--dry-run", prune->options.dry_run, "List them, and delete nothing")
      .SetAction([prune] {
        prune->options.older_than = prune->older_than.value_or(absl::ZeroDuration());
        return PrintOutput(run::PruneRuns(prune->options));
      });
}

}  // namespace baton::cli

#include <memory>

#include "baton/apps/report/logs.h"
#include "baton/apps/report/report_writer.h"
#include "baton/apps/report/status.h"
#include "baton/cli/subcommands.h"

namespace baton::cli {
namespace {

absl::StatusOr<int> ToExitCode(const absl::Status& status) {
  return status.ok() ? absl::StatusOr<int>(0) : status;
}

}  // namespace

void AddInspectionCommands(Command baton) {
  const auto list = std::make_shared<report::ListOptions>();
  baton.AddSubcommand("list", "List the runs of this workspace")
      .AddFlag("--all", list->all_workspaces, "Of all workspaces")
      .AddFlag("--json", list->json, "Print one line of JSON")
      .SetAction([list] { return PrintOutput(report::FormatRunList(*list)); });

  const auto status = std::make_shared<report::StatusOptions>();
  baton.AddSubcommand("status", "Show the steps of a run by their latest result")
      .AddOption("RUN", status->run,
                 "A short id or a run directory (default: the workspace's latest run)")
      .AddFlag("--failed", status->failed, "List every failed step, with the end of its stderr")
      .AddFlag("--json", status->json, "Print one line of JSON")
      .SetAction([status] { return PrintOutput(report::FormatStatus(*status)); });

  const auto logs = std::make_shared<report::LogsOptions>();
  baton.AddSubcommand("logs", "Print the stdout and stderr of steps")
      .AddPositionals("STEP", logs->arguments, 2,
                      "[RUN] STEP: a number, a label or a pattern of labels (default: all)")
      .AddFlag("--failed", logs->failed, "Only of steps that failed or are in doubt")
      .AddFlag("-f,--follow", logs->follow, "Continue until the steps have ended")
      .SetAction([logs] { return ToExitCode(report::PrintLogs(*logs)); });

  const auto page = std::make_shared<report::ReportOptions>();
  baton.AddSubcommand("report", "Write a run, or any journal, as one HTML page")
      .AddOption("RUN", page->run,
                 "A short id, a run directory or a journal (default: the workspace's latest run)")
      .AddOption("-o,--output FILE", page->output_path, "The page; - for stdout")
      .SetRequired()
      .AddFlag("--watch", page->watch, "Keep it up to date until the run ends")
      .AddFlag("--stderr", page->includes_stderr, "Include the end of each step's stderr")
      .SetAction([page] { return ToExitCode(report::WriteReport(*page)); });
}

}  // namespace baton::cli

// A run as its files show it. Nothing here locks, repairs or writes them.

#ifndef BATON_APPS_REPORT_RUN_VIEW_H_
#define BATON_APPS_REPORT_RUN_VIEW_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "baton/apps/run/store/run_paths.h"
#include "baton/apps/run/store/run_state.pb.h"
#include "baton/apps/run/store/step_history.h"
#include "baton/base/file_descriptor.h"
#include "baton/journal/entry.h"

namespace baton::report {

// kUnknown is for a journal on its own.
enum class RunStatus { kUnknown, kRunning, kFinished, kFailed, kWaiting, kCrashed };

// "running", "finished", ...
std::string_view GetStatusName(RunStatus status);

// Steps by their latest result, and the usage of all their launches.
struct StepCounts {
  std::string phase;
  int64_t passed = 0;
  int64_t failed = 0;
  int64_t unfinished = 0;
  int64_t in_doubt = 0;
  UsageTotals usage;
};

struct RunView {
  bool IsResumable() const;
  // "running" in place of "unfinished" while the run is live.
  std::string_view GetResultName(const run::RecordedStep& step) const;

  // `directory` is empty for a journal on its own.
  run::RunPaths paths;
  std::string journal;
  Fd journal_file;
  run::RunState state;
  RunStatus status = RunStatus::kUnknown;

  run::StepHistory history;
  std::vector<run::StepRow> rows;
  // The launches that are open.
  History launches;
  StepCounts total;
  // In order of first appearance.
  std::vector<StepCounts> phases;
  bool has_agent_calls = false;
};

// `name` is as for run::FindRun, or is a journal file.
absl::StatusOr<RunView> LoadRunView(const std::string& name);

// `launch` must have an outcome.
absl::StatusOr<Entry> ReadLaunchEntry(const RunView& run, const run::RecordedLaunch& launch);

// Returns the end of a launch's stderr log, with its control characters escaped.
std::string ReadStderrTail(const RunView& run, const run::RecordedLaunch& launch,
                           size_t line_count);

// "2027-01-07 18:30", in local time.
std::string FormatDate(int64_t unix_ms);

}  // namespace baton::report

#endif  // BATON_APPS_REPORT_RUN_VIEW_H_

#include "baton/apps/run/host/opened_run.h"

#include <sys/stat.h>

#include <algorithm>

#include "absl/strings/numbers.h"
#include "baton/apps/run/host/launch_recovery.h"
#include "baton/base/clock.h"
#include "baton/base/file_util.h"
#include "baton/base/status.h"

namespace baton::run {

absl::StatusOr<std::unique_ptr<OpenedRun>> OpenedRun::Open(RunDirectory directory,
                                                           Options options) {
  if (options.workspace.empty()) options.workspace = GetLatestWorkspace(directory.state());
  std::unique_ptr<OpenedRun> run(new OpenedRun(std::move(directory), std::move(options)));
  run->UpdateEnvironments();
  run->UpdateWorkspace();
  ABSL_RETURN_IF_ERROR(run->Load(run->options_.stop));
  ABSL_RETURN_IF_ERROR(run->EstimateEndOfCrashedAttempt());
  return run;
}

// The program's children have been told to stop, so they are waited for even after a signal.
absl::Status OpenedRun::Reload() { return Load({}); }

void OpenedRun::UpdateEnvironments() {
  const auto& ignored = state().options().ignore_env();
  environments_.emplace(paths().environments(), state().salt(),
                        std::vector(ignored.begin(), ignored.end()), options_.read_only);
}

void OpenedRun::UpdateWorkspace() {
  Workspace::Options options{.root = options_.workspace,
                             .original_root = GetOriginalWorkspace(state())};
  const Workspace unfiltered(options);
  // The files of the run are listed for a run directory that is the workspace itself.
  std::vector<std::string> own_paths = paths().ListDataFiles();
  own_paths.insert(own_paths.end(), {GetAbsolutePath(GetStateRoot().value_or(paths().directory)),
                                     paths().directory, paths().state(), state().scratch()});
  for (const std::string& path : own_paths) {
    options.excluded_paths.push_back(unfiltered.MakeRelative("/", path));
  }
  options.excluded_paths.append_range(state().log_files());
  options.excluded_patterns.assign_range(state().options().ignore_path());
  workspace_.emplace(std::move(options));
}

absl::Status OpenedRun::Load(const std::stop_token& stop) {
  const std::string path = paths().journal();
  if (!PathExists(path)) {
    return RefusalError("cannot resume: journal ", path,
                        " does not exist. Restore it, or start a new run to run every step again");
  }
  journal_.reset();
  history_ = {};
  const auto observe = [this](const Record& record, Extent extent) {
    history_.ApplyRecord(record, extent);
  };
  ABSL_ASSIGN_OR_RETURN(journal_, options_.read_only
                                      ? Journal::OpenCopy(path, observe)
                                      : Journal::Open(path, Disk::GetDefault(), observe));
  ABSL_RETURN_IF_ERROR(CheckRecordCount(journal_->CountSyncedRecords()));
  const ProcessRunner engines({.deadline = options_.engine_deadline},
                              options_.read_only ? "" : paths().events());
  ABSL_RETURN_IF_ERROR(RecoverLaunches(*this, engines, options_.read_only, stop));
  history_.LinkSupersededFailures();
  return absl::OkStatus();
}

absl::Status OpenedRun::CheckRecordCount(int64_t record_count) const {
  // Another host may rotate its journal.
  if (!tracks_changes()) return absl::OkStatus();
  int64_t expected_count = 0;
  if (!absl::SimpleAtoi(ReadFile(paths().heartbeat()).value_or(""), &expected_count))
    expected_count = 0;
  expected_count = std::max(expected_count, directory_.state().record_count());
  if (record_count >= expected_count) return absl::OkStatus();
  return RefusalError("cannot resume: journal ", paths().journal(), " has ", record_count,
                      " records, expected at least ", expected_count,
                      ".\nIt was replaced or truncated, so finished steps could run again. Restore "
                      "it, or start a new run.");
}

absl::Status OpenedRun::EstimateEndOfCrashedAttempt() {
  if (state().attempts().empty() || state().attempts().rbegin()->has_ended_at_us())
    return absl::OkStatus();
  RunAttempt& attempt = *state().mutable_attempts()->rbegin();
  int64_t last_heartbeat_us = attempt.started_at_us();
  if (struct stat info = {}; stat(paths().heartbeat().c_str(), &info) == 0) {
    last_heartbeat_us =
        std::max(last_heartbeat_us, absl::ToUnixMicros(absl::TimeFromTimespec(info.st_mtim)));
  }
  int64_t ended_at_us = last_heartbeat_us + kHeartbeatMargin / std::chrono::microseconds(1);
  for (const RecordedStep& step : history_.steps()) {
    if (step.latest().attempt == attempt.number())
      ended_at_us = std::max(ended_at_us, step.latest().ended_at_us);
  }
  attempt.set_ended_at_us(std::min(ended_at_us, GetUnixMicros()));
  return SaveState();
}

absl::Status OpenedRun::Annotate(const RunNote& note, Durability durability) {
  return journal_->Annotate(EncodeRunNote(note), durability);
}

absl::Status OpenedRun::SaveState() {
  if (options_.read_only) return absl::OkStatus();
  if (journal_ != nullptr)
    state().set_record_count(std::max(state().record_count(), journal_->CountSyncedRecords()));
  return directory_.Save();
}

}  // namespace baton::run

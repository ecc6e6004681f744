#include "baton/apps/report/report_writer.h"

#include <unistd.h>

#include <filesystem>

#include "baton/apps/report/run_page.h"
#include "baton/base/deadline.h"
#include "baton/base/file_util.h"
#include "baton/base/process/stop_on_signal.h"
#include "baton/base/status.h"

namespace baton::report {
namespace {

constexpr std::chrono::milliseconds kWatchInterval(500);

absl::Status WritePage(const ReportOptions& options, const RunView& run, bool reloads) {
  ABSL_ASSIGN_OR_RETURN(const std::string page,
                        RenderRunPage(run, {reloads, options.includes_stderr}));
  const std::string& path = options.output_path;
  // Renaming a file into place would destroy a device such as /dev/stdout.
  if (path == "-" || path == "/dev/stdout") return WriteAll(STDOUT_FILENO, page);
  if (std::error_code ignored; PathExists(path) && !std::filesystem::is_regular_file(path, ignored))
    return InvalidError("-o ", path, " is not a regular file");
  return WriteFile(path, page);
}

}  // namespace

absl::Status WriteReport(const ReportOptions& options) {
  ABSL_ASSIGN_OR_RETURN(RunView run, LoadRunView(options.run));
  const std::string directory = run.paths.directory;
  const std::string path = GetAbsolutePath(options.output_path);
  const bool is_file_of_run = !directory.empty() && path.starts_with(directory + "/") &&
                              PathExists(path) && !path.ends_with(".html");
  if (is_file_of_run || path == GetAbsolutePath(run.journal))
    return InvalidError("-o would overwrite ", path);
  ABSL_ASSIGN_OR_RETURN(const StopOnSignal signals, ToStatus(StopOnSignal::Create()));
  // Nothing says when a journal on its own is complete, so that is watched until a signal.
  for (int64_t written_record_count = -1;
       options.watch && (run.status == RunStatus::kRunning || run.status == RunStatus::kUnknown);) {
    if (std::exchange(written_record_count, run.launches.record_count) !=
        run.launches.record_count) {
      ABSL_RETURN_IF_ERROR(WritePage(options, run, /*reloads=*/true));
    }
    if (Wait({}, Deadline::After(kWatchInterval), signals.token()) == WaitResult::kStopped) break;
    ABSL_ASSIGN_OR_RETURN(run, LoadRunView(directory.empty() ? run.journal : directory));
  }
  return WritePage(options, run, /*reloads=*/false);
}

}  // namespace baton::report

// `baton logs`

#ifndef BATON_APPS_REPORT_LOGS_H_
#define BATON_APPS_REPORT_LOGS_H_

#include <string>
#include <vector>

#include "absl/status/status.h"

namespace baton::report {

struct LogsOptions {
  // [RUN] [STEP]. Without STEP, every step is selected.
  std::vector<std::string> arguments;
  // Whether to select only steps that failed or are in doubt.
  bool failed = false;
  // Whether to continue until the selected steps have ended.
  bool follow = false;
};

// Copies the stored stdout and stderr of each step's latest launch to this process's own.
absl::Status PrintLogs(const LogsOptions& options);

}  // namespace baton::report

#endif  // BATON_APPS_REPORT_LOGS_H_

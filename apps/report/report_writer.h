// `baton report`

#ifndef BATON_APPS_REPORT_REPORT_WRITER_H_
#define BATON_APPS_REPORT_REPORT_WRITER_H_

#include <string>

#include "absl/status/status.h"

namespace baton::report {

struct ReportOptions {
  // As for LoadRunView.
  std::string run;
  // "-" for stdout.
  std::string output_path;
  // Whether to rewrite the page until the run ends, or a stop signal arrives.
  bool watch = false;
  bool includes_stderr = false;
};

absl::Status WriteReport(const ReportOptions& options);

}  // namespace baton::report

#endif  // BATON_APPS_REPORT_REPORT_WRITER_H_

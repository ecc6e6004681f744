// `baton status` and `baton list`. Each function returns the text for stdout.

#ifndef BATON_APPS_REPORT_STATUS_H_
#define BATON_APPS_REPORT_STATUS_H_

#include <string>

#include "absl/status/statusor.h"

namespace baton::report {

struct StatusOptions {
  // As for LoadRunView.
  std::string run;
  // Whether to list every step that has not passed, with the end of its stderr.
  bool failed = false;
  bool json = false;
};
absl::StatusOr<std::string> FormatStatus(const StatusOptions& options);

struct ListOptions {
  bool all_workspaces = false;
  bool json = false;
};
absl::StatusOr<std::string> FormatRunList(const ListOptions& options);

}  // namespace baton::report

#endif  // BATON_APPS_REPORT_STATUS_H_

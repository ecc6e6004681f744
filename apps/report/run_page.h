#ifndef BATON_APPS_REPORT_RUN_PAGE_H_
#define BATON_APPS_REPORT_RUN_PAGE_H_

#include <string>

#include "absl/status/statusor.h"
#include "baton/apps/report/run_view.h"

namespace baton::report {

struct RunPageOptions {
  // Whether a browser that shows the page reloads it periodically.
  bool reloads = false;
  // Whether to include the end of each step's stderr.
  bool includes_stderr = false;
};

// Returns one self-contained HTML page.
absl::StatusOr<std::string> RenderRunPage(const RunView& run, const RunPageOptions& options);

}  // namespace baton::report

#endif  // BATON_APPS_REPORT_RUN_PAGE_H_

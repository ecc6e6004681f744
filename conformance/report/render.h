// The forms of a report.

#ifndef BATON_CONFORMANCE_REPORT_RENDER_H_
#define BATON_CONFORMANCE_REPORT_RENDER_H_

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "baton/conformance/report.pb.h"

namespace baton::conformance {

// "ok", "FAIL", ...
std::string_view GetVerdictName(CaseResult::Verdict verdict);

// For a terminal.
std::string RenderText(const Report& report);

// Writes report.json, report.md, report.html and junit.xml.
absl::Status WriteReports(const Report& report, const std::string& directory);

}  // namespace baton::conformance

#endif  // BATON_CONFORMANCE_REPORT_RENDER_H_

// `--baseline`: what differs between two reports.

#ifndef BATON_CONFORMANCE_REPORT_BASELINE_H_
#define BATON_CONFORMANCE_REPORT_BASELINE_H_

#include <string>

#include "absl/status/statusor.h"
#include "baton/conformance/report.pb.h"
#include "re2/re2.h"

namespace baton::conformance {

// Fails with InvalidArgument unless `path` is a report.json of `role`.
absl::StatusOr<Report> ReadBaseline(const std::string& path, const std::string& role);

// Sets the `changes` of `report`. Cases of `baseline` that `filter` does not match are ignored.
void CompareWithBaseline(const Report& baseline, const RE2& filter, Report& report);

}  // namespace baton::conformance

#endif  // BATON_CONFORMANCE_REPORT_BASELINE_H_

// The part of a report that compares the hosts.

#ifndef BATON_CONFORMANCE_REPORT_COMPARISON_H_
#define BATON_CONFORMANCE_REPORT_COMPARISON_H_

#include "baton/conformance/report.pb.h"
#include "baton/conformance/report/document.h"

namespace baton::conformance {

// The conclusions, and the tables that they rest on. Empty if no host was measured.
Document SummarizeComparison(const Report& report);

// The terms, the repairs, and each workflow's numbers.
Document DetailComparison(const Report& report);

}  // namespace baton::conformance

#endif  // BATON_CONFORMANCE_REPORT_COMPARISON_H_

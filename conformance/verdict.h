// Turns observations into verdicts.

#ifndef BATON_CONFORMANCE_VERDICT_H_
#define BATON_CONFORMANCE_VERDICT_H_

#include <set>
#include <string>

#include "absl/status/status.h"
#include "baton/conformance/case_loader.h"
#include "baton/conformance/report.pb.h"
#include "baton/conformance/test_context.h"

namespace baton::conformance {

// `scenario_status` is the result of running the scenario itself.
CaseResult EvaluateCase(const PlannedCase& planned, const TestContext& context,
                        const absl::Status& scenario_status, bool is_strict);

// Marks the known failures, sums the measures, and decides whether the run passed.
void ConcludeReport(const std::set<std::string>& known_ids, Report& report);

}  // namespace baton::conformance

#endif  // BATON_CONFORMANCE_VERDICT_H_

// Runs cases, several at once.

#ifndef BATON_CONFORMANCE_TEST_RUNNER_H_
#define BATON_CONFORMANCE_TEST_RUNNER_H_

#include <set>
#include <stop_token>
#include <string>
#include <vector>

#include "baton/conformance/case_loader.h"
#include "baton/conformance/conformance.h"
#include "baton/conformance/report.pb.h"

namespace baton::conformance {

// Adds their results to `report`, in order. The failure of a case in `known_ids` does not end a
// --fail-fast run.
void RunCases(const Options& options, const std::vector<PlannedCase>& cases,
              const std::set<std::string>& known_ids, const std::stop_token& stop, Report& report);

}  // namespace baton::conformance

#endif  // BATON_CONFORMANCE_TEST_RUNNER_H_

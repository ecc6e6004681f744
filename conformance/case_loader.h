// Chooses the cases of a run, from the built-in ones and the user's files.

#ifndef BATON_CONFORMANCE_CASE_LOADER_H_
#define BATON_CONFORMANCE_CASE_LOADER_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "baton/conformance/suite.pb.h"

namespace baton::conformance {

struct PlannedCase {
  std::string id;
  Case spec;
  // Of a chain that is measured: the first component of its own id, and one of Baton's hosts or
  // else the role.
  std::string workflow;
  std::string host;
  // Whether it runs only to compare the hosts, and so cannot fail by an expectation.
  bool is_measurement = false;
};

// The workflow of the chains whose replies are faulty.
inline constexpr char kFaultsWorkflow[] = "faults";

// `role` is empty for the workflows. A case in one of `paths` replaces a built-in one of its id.
absl::StatusOr<std::vector<PlannedCase>> LoadCases(const std::string& role,
                                                   const std::vector<std::string>& paths);

}  // namespace baton::conformance

#endif  // BATON_CONFORMANCE_CASE_LOADER_H_

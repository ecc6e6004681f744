// Each Run function runs the scenario of a case, and fills in what it observed. An error fails the
// case; Unimplemented skips it.

#ifndef BATON_CONFORMANCE_ROLES_ROLES_H_
#define BATON_CONFORMANCE_ROLES_ROLES_H_

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "baton/base/json.h"
#include "baton/conformance/conformance.h"
#include "baton/conformance/hosts/hosts.h"
#include "baton/conformance/proxy/upstream.h"
#include "baton/conformance/test_context.h"

namespace baton::conformance {

// A chain as a hosted workflow, with one engine child for each step.
struct HostedChain {
  std::vector<std::string> runner;
  const Host& host;
  // Null for Baton's own.
  const Server* server = nullptr;
  // Whether the runner is then started again, on the same journal.
  bool resumes = true;
};

absl::Status RunHostedChain(TestContext& context, const HostedChain& chain);
absl::Status RunScriptCase(TestContext& context);
absl::Status RunHostCase(TestContext& context, const Options& options);
absl::Status RunRunnerCase(TestContext& context, const Options& options);
absl::Status RunHandoffCase(TestContext& context, const Options& options);
absl::Status RunEngineCase(TestContext& context, const Options& options);
absl::Status RunServerCase(TestContext& context, const Options& options, const Server& server);

// Connects to the server under test. An error says why it cannot be tested.
absl::StatusOr<Server> ConnectToSubject(const Options& options, const std::stop_token& stop);

// Returns the engine request that the options describe.
Json MakeValidRequest(const Options& options);

// Returns the content of the journal and the sidecar in the case's directory, by label: `entry`,
// `started` and `finished`; and the counts `entries`, `events` and `open_pairs`.
Json ObserveRecords(const TestContext& context);

}  // namespace baton::conformance

#endif  // BATON_CONFORMANCE_ROLES_ROLES_H_

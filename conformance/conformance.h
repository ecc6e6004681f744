// `baton conform`: runs the cases of a role, prints the verdicts and writes the reports.

#ifndef BATON_CONFORMANCE_CONFORMANCE_H_
#define BATON_CONFORMANCE_CONFORMANCE_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace baton::conformance {

struct Options {
  // "host", "server", "handoff", "runner" or "engine"; empty for Baton's own workflows.
  std::string role;
  // The program under test; or, for a server, the next three.
  std::vector<std::string> command;
  std::string url;
  std::string token_file;
  std::string project;
  // The request for an engine, in the engine and handoff roles. Empty for a default.
  std::string kind;
  std::string input;

  std::string out;
  std::string filter;
  std::string known_failing;
  std::vector<std::string> case_files;
  std::string baseline;
  // For each case.
  std::optional<absl::Duration> timeout;
  bool fail_fast = false;
  bool list = false;
  bool strict = false;
};

// Returns the exit code. Call it before any thread starts.
absl::StatusOr<int> RunConformance(const Options& options);

// Baton's own programs for the host and runner roles; the workflows run on the second.
int RunOwnHost();
int RunOwnRunner();

// The script of the handoff role, which adds what it finds to the file `out`.
int ProbeHandoff(const std::string& out, const std::string& request);

}  // namespace baton::conformance

#endif  // BATON_CONFORMANCE_CONFORMANCE_H_

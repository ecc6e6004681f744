// Runs each call as one engine process, under the child contract of docs/formats.md.
//
//   ProcessRunner runner({.argv = {"baton", "engine", "echo", "--result-file", "{result_file}"}});
//   BATON_ASSIGN_OR_RETURN(const Outcome outcome,
//                          runner.Run({.kind = "echo", .input = PromptInput("Ready?")}, {}, stop));

#ifndef BATON_RUNNER_RUNNER_H_
#define BATON_RUNNER_RUNNER_H_

#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "baton/contract/call.h"
#include "baton/contract/runner.h"
#include "baton/handoff/coordinates.h"
#include "baton/handoff/handoff.h"

namespace baton {

// How to start an engine. It gets the runner's stderr, and never WORKFLOW_HOST.
struct EngineCommand {
  // {kind}, {child} and {result_file} are replaced in every word after the first.
  std::vector<std::string> argv;
  // Empty for the current directory.
  std::string cwd;
  // NAME=value entries, if not this process's own.
  std::optional<std::vector<std::string>> env;
  // At the deadline the engine's stdin closes, and after the grace period its tree is killed.
  absl::Duration deadline = kDefaultDeadline;
  absl::Duration grace = absl::Seconds(5);
};

// Copies share their ids and sidecar. Thread-safe.
class ProcessRunner final : public Runner {
 public:
  // Standalone: the children are cr-1, cr-2, ... An empty `events` path means no sidecar.
  explicit ProcessRunner(EngineCommand engine, std::string events = "");
  // Hosted: the command, ids and sidecar are the host's.
  explicit ProcessRunner(const Handoff& handoff);

  const EngineCommand& engine() const { return engine_; }
  // A copy that starts another engine.
  ProcessRunner With(EngineCommand engine) const;

  std::optional<std::string> NextId() override;

  // With no ids left, returns Skipped, and neither spawns nor announces. A stop request ends the
  // child's whole tree and returns Cancelled.
  absl::StatusOr<Outcome> Run(const Call& call, const Launch& launch,
                              const std::stop_token& stop) override;

  std::optional<Attempt> ReadUsage(const Launch& launch) override;

  // Empties the directory, and keeps it to be renamed for the next launch: on ext4, making and
  // removing one costs a tenth of a trivial launch. The journal removes them all in the end.
  void Release(const Launch& launch) override;

  // Waits for a child that still lives, up to its deadline, and closes its sidecar pair.
  absl::StatusOr<std::optional<Outcome>> Recover(const Call& call, const Launch& launch,
                                                 const std::stop_token& stop) override;

  // These write the sidecar pair of work that takes the place of an engine child. The last closes
  // the pair of a recovered launch, if a crash left it open.
  void AnnounceStart(const Call& call, const std::string& id) const;
  void AnnounceEnd(const std::string& id, const absl::StatusOr<Outcome>& outcome) const;
  void AnnounceRecovery(const std::string& id, const std::optional<Outcome>& outcome) const;

 private:
  struct Shared;

  EngineCommand engine_;
  std::shared_ptr<Shared> shared_;
};

// Returns the path of the result file in a launch's directory.
std::string GetResultPath(const std::string& directory);

}  // namespace baton

#endif  // BATON_RUNNER_RUNNER_H_

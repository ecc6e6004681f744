// How a workflow gets a call done. ProcessRunner launches an engine; implement this to do the work
// in-process, or to wrap another runner.
//
//   class Echo : public Runner {
//     absl::StatusOr<Outcome> Run(const Call& call, const Launch&,
//                                 const std::stop_token&) override {
//       return Outcome::Finished(call.input);
//     }
//   };

#ifndef BATON_CONTRACT_RUNNER_H_
#define BATON_CONTRACT_RUNNER_H_

#include <cstdint>
#include <optional>
#include <stop_token>
#include <string>

#include "absl/status/statusor.h"
#include "baton/contract/call.h"

namespace baton {

// What a workflow records before a call starts. A direct caller of Run may pass `{}`.
struct Launch {
  // The child id, from NextId.
  std::string id;
  // Unique among all launches.
  std::string launch_id;
  // A directory that the runner may create, for the files that Recover needs. Empty if the journal
  // is not on disk.
  std::string directory;
  // Milliseconds since the epoch.
  int64_t started_at = 0;
};

// Every method may be called from many threads at once.
class Runner {
 public:
  virtual ~Runner() = default;

  // Takes the id for one launch: "" if the runner has no ids, std::nullopt if none is left.
  virtual std::optional<std::string> NextId() { return ""; }

  // A call that fails is an Outcome. An error is the runner's own fault, or Cancelled.
  virtual absl::StatusOr<Outcome> Run(const Call& call, const Launch& launch,
                                      const std::stop_token& stop) = 0;

  // Returns the usage that a cancelled launch reported before it ended, if it did.
  virtual std::optional<Attempt> ReadUsage(const Launch& /*launch*/) { return std::nullopt; }

  // Called once the launch's outcome is on disk. Removes its directory.
  virtual void Release(const Launch& launch);

  // Returns the outcome of a launch by a process that has crashed, and ensures that its work is no
  // longer running. Returns std::nullopt if the outcome is lost.
  virtual absl::StatusOr<std::optional<Outcome>> Recover(const Call& /*call*/,
                                                         const Launch& /*launch*/,
                                                         const std::stop_token& /*stop*/) {
    return std::nullopt;
  }

  // Whether a journalled report may still be replayed. If not, the next one is tried, and when
  // none is left the call runs.
  virtual absl::StatusOr<bool> IsFresh(const Call& /*call*/, const Outcome& /*outcome*/) {
    return true;
  }
};

}  // namespace baton

#endif  // BATON_CONTRACT_RUNNER_H_

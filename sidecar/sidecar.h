// Announces launches as they happen, one JSON line each, for a host to follow.
//
//   const Sidecar sidecar("/store/run7.events.jsonl");
//   sidecar.Write(ChildStarted{.child = "run7-sr-5", .kind = "explore", .label = "survey:api"});
//   sidecar.Write(ChildFinished{.child = "run7-sr-5", .status = ChildStatus::kCaptured});

#ifndef BATON_SIDECAR_SIDECAR_H_
#define BATON_SIDECAR_SIDECAR_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "baton/base/file_descriptor.h"
#include "baton/base/mutex.h"

namespace baton {

enum class ChildStatus {
  kCaptured,
  kNoReport,
  kMaxSteps,
  kContextYield,
  kTimedOut,
  kFailed,
  kCancelled,
};

// "captured", "no_report", ...
std::string_view Name(ChildStatus status);

struct ChildStarted {
  std::string child;
  std::string kind;
  std::string label;
};

struct ChildFinished {
  std::string child;
  ChildStatus status = ChildStatus::kFailed;
  int64_t steps = 0;
  // Prompt plus completion.
  int64_t tokens = 0;
  // Why the counters are not the whole spend; empty if they are.
  std::string unaccounted;
};

using SidecarEvent = std::variant<ChildStarted, ChildFinished>;

// Nothing for a line that is not one of the two events.
std::optional<SidecarEvent> ParseSidecarLine(std::string_view line);

// Best effort: an event that cannot be written is dropped, nothing is synced, and no call blocks on
// a reader. Thread-safe, and other processes may append to the same file.
class Sidecar {
 public:
  // An empty path writes nothing.
  explicit Sidecar(std::string path) : path_(std::move(path)) {}

  void Write(const ChildStarted& event) const;
  void Write(const ChildFinished& event) const;

  const std::string& path() const { return path_; }

 private:
  void Append(std::string line) const;

  const std::string path_;
  mutable Mutex mutex_;
  mutable Fd file_ ABSL_GUARDED_BY(mutex_);
  // The file ends inside a line, which the next event must not join.
  mutable bool torn_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace baton

#endif  // BATON_SIDECAR_SIDECAR_H_

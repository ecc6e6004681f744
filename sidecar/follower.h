// Reads a file of lines while it grows.
//
//   Follower follower("/store/run7.events.jsonl");
//   while (true) {
//     ABSL_ASSIGN_OR_RETURN(const auto line, follower.Next(absl::InfiniteDuration(), stop));
//     if (!line) break;
//     if (const std::optional<SidecarEvent> event = ParseSidecarLine(*line)) Show(*event);
//   }

#ifndef BATON_SIDECAR_FOLLOWER_H_
#define BATON_SIDECAR_FOLLOWER_H_

#include <cstdint>
#include <optional>
#include <set>
#include <stop_token>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "baton/base/file_descriptor.h"
#include "baton/base/line_reader.h"

namespace baton {

// Gives each whole line once, and skips blank ones. The file need not exist yet,
// but its directory must before the follower waits. Not thread-safe.
class Follower {
 public:
  // Starts `offset` bytes into the file.
  explicit Follower(std::string path, uint64_t offset = 0)
      : path_(std::move(path)), offset_(offset) {}

  // Nothing if no line is complete within `wait`, or before a stop request.
  absl::StatusOr<std::optional<std::string>> Next(absl::Duration wait = absl::ZeroDuration(),
                                                  const std::stop_token& stop = {});

 private:
  absl::StatusOr<std::optional<std::string>> ReadLine();

  std::string path_;
  uint64_t offset_;
  Fd file_;
  std::optional<LineReader> reader_;
  Fd changes_;
};

// The children that a sidecar shows as started and not finished.
std::set<std::string> UnfinishedChildren(const std::string& path);

}  // namespace baton

#endif  // BATON_SIDECAR_FOLLOWER_H_

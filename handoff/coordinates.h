#ifndef BATON_HANDOFF_COORDINATES_H_
#define BATON_HANDOFF_COORDINATES_H_

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "baton/base/json_text.h"

namespace baton {

inline constexpr char kHandoffVariable[] = "WORKFLOW_HOST";
inline constexpr absl::Duration kDefaultDeadline = absl::Minutes(10);

// The ordinals from `first` to `first + count - 1`.
struct IdBlock {
  int64_t first = 0;
  int64_t count = 0;
};

// What a handoff says.
struct Coordinates {
  std::string exe;
  // {kind}, {child} and {result_file} are replaced in each; some argument must have the last.
  std::vector<std::string> child_args;
  // {n} is replaced by an ordinal.
  std::string child_id;
  IdBlock ids;
  // Empty for a journal in memory, no sidecar, and the current directory.
  std::string journal;
  std::string events;
  std::string cwd;
  // For each child.
  absl::Duration deadline = kDefaultDeadline;
  std::map<std::string, JsonText, std::less<>> extensions;
};

}  // namespace baton

#endif  // BATON_HANDOFF_COORDINATES_H_

// The host's side of a handoff.
//
//   Coordinates run{.exe = "/opt/engine", .child_args = {"{result_file}"}, .child_id = "run7-{n}"};
//   BATON_ASSIGN_OR_RETURN(run.ids, ReserveIds("/store/run7.ids", 32));
//   BATON_ASSIGN_OR_RETURN(const std::string document, WriteHandoff(run));
//   // Start the script with WORKFLOW_HOST set to `document`.

#ifndef BATON_HANDOFF_HOST_H_
#define BATON_HANDOFF_HOST_H_

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "baton/handoff/coordinates.h"

namespace baton {

// The value for WORKFLOW_HOST, or the reason why a script would refuse it.
absl::StatusOr<std::string> WriteHandoff(const Coordinates& coordinates);

// Reserves `count` ordinals that no other call with this file has had or will have, in any process
// and across crashes. The first block starts at 1. The file is made if it is missing; its directory
// is not.
absl::StatusOr<IdBlock> ReserveIds(const std::string& path, int64_t count);

}  // namespace baton

#endif  // BATON_HANDOFF_HOST_H_

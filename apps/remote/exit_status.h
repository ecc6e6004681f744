#ifndef BATON_APPS_REMOTE_EXIT_STATUS_H_
#define BATON_APPS_REMOTE_EXIT_STATUS_H_

#include <cstdint>
#include <string>

#include "absl/types/span.h"
#include "baton/contract/call.h"

namespace baton::remote {

// Returns the failure of a local or remote command that exited with the nonzero `exit_code`. Its
// effect is kEnded only if the status is the command's own verdict. A wrapper such as a shell
// reports a killed child as 128 + N, `timeout` reports 124, and `ssh` reports a lost connection as
// 255. `argv` is empty if it is not known.
Outcome InterpretExitStatus(int64_t exit_code, absl::Span<const std::string> argv);

}  // namespace baton::remote

#endif  // BATON_APPS_REMOTE_EXIT_STATUS_H_

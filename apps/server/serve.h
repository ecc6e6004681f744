// `baton serve`.
//
// The process that calls Serve is only a sentinel. Its forked child, the supervisor, both answers
// requests and runs the commands, so that a call crosses no process boundary. When the sentinel
// ends, the supervisor stops answering and sees its Jobs through. If the supervisor is killed, its
// Jobs are lost, and the sentinel forks another.

#ifndef BATON_APPS_SERVER_SERVE_H_
#define BATON_APPS_SERVER_SERVE_H_

#include "absl/status/statusor.h"
#include "baton/apps/server/options.h"

namespace baton::server {

// Returns the exit code, in both processes. Call it before any thread starts. Over HTTP, each
// supervisor first prints a line of JSON with `url`, `token_file` and `supervisor_pid`.
absl::StatusOr<int> Serve(Options options);

}  // namespace baton::server

#endif  // BATON_APPS_SERVER_SERVE_H_

#ifndef BATON_APPS_SERVER_OPTIONS_H_
#define BATON_APPS_SERVER_OPTIONS_H_

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"

namespace baton::server {

// The options of `baton serve`.
struct Options {
  // The projects. Empty for the current directory.
  std::vector<std::string> roots;
  // Where Jobs are kept. Empty for $XDG_STATE_HOME/baton.
  std::string state;
  // How long a call waits for its command before answering with a Job.
  absl::Duration sync_wait = absl::Seconds(10);
  // A compact view larger than this gives way to the ordinary one. Absent for the protocol's limit.
  std::optional<size_t> result_budget;
  // "[HOST:]PORT". Absent for stdio.
  std::optional<std::string> http;
  // Made if it is missing. Empty for "token" in the state directory.
  std::string token_file;
};

}  // namespace baton::server

#endif  // BATON_APPS_SERVER_OPTIONS_H_

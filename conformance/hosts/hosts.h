// The hosts that `baton conform` compares. They make the same calls, and differ only in how they
// read a reply and whether they retry. None has any instrumentation.

#ifndef BATON_CONFORMANCE_HOSTS_HOSTS_H_
#define BATON_CONFORMANCE_HOSTS_HOSTS_H_

#include <array>
#include <stop_token>
#include <string>
#include <string_view>

#include "baton/contract/wire.h"
#include "baton/execution_view/host.h"

namespace baton::conformance {

inline constexpr std::array<const char*, 5> kHostNames = {"naive", "ordinary", "three-branch",
                                                          "compact", "retrying"};

struct Host {
  std::string_view name;
  std::string_view description;
  // Whether it asks for the view.
  bool opts_in = false;
  execution_view::Reading (*read_command)(const Json& reply);
  execution_view::Reading (*read_job)(const Json& reply, std::string_view job_id);
  // Whether it dispatches a step once more if the outcome is unknown.
  bool retries = false;
};

// Returns null if there is none.
const Host* FindHost(std::string_view name);

// The `mcp` engine, with the host `name` in place of its own.
Result RunHostEngine(const std::string& name, const Request& request, const std::stop_token& stop);

}  // namespace baton::conformance

#endif  // BATON_CONFORMANCE_HOSTS_HOSTS_H_

// The server's tools: each declared once, with the rules of `_wc` and of the gateway.

#ifndef BATON_APPS_SERVER_TOOLS_TOOLBOX_H_
#define BATON_APPS_SERVER_TOOLS_TOOLBOX_H_

#include "absl/status/statusor.h"
#include "baton/apps/server/jobs/supervisor.h"
#include "baton/apps/server/options.h"
#include "baton/apps/server/tools/cursor.h"
#include "baton/apps/server/tools/projects.h"
#include "baton/mcp/server.h"

namespace baton::server {

// Thread-safe. Its arguments must outlive it, and it the server that has its tools.
class Toolbox {
 public:
  Toolbox(const Options& options, const Projects& projects, Supervisor& supervisor)
      : options_(options), projects_(projects), supervisor_(supervisor) {}

  mcp::Tools tools();

 private:
  absl::StatusOr<mcp::CallResult> Call(const mcp::ToolCall& call);

  const Options& options_;
  const Projects& projects_;
  Supervisor& supervisor_;
  ObservationRefs refs_;
};

}  // namespace baton::server

#endif  // BATON_APPS_SERVER_TOOLS_TOOLBOX_H_

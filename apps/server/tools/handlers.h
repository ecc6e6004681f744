// What each tool does. toolbox.cc declares the tools and calls these.

#ifndef BATON_APPS_SERVER_TOOLS_HANDLERS_H_
#define BATON_APPS_SERVER_TOOLS_HANDLERS_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "baton/apps/server/jobs/supervisor.h"
#include "baton/apps/server/tools/arguments.pb.h"
#include "baton/apps/server/tools/cursor.h"
#include "baton/apps/server/tools/projects.h"
#include "baton/apps/server/tools/results.h"
#include "baton/mcp/server.h"

namespace baton::server {

struct Context {
  const Projects& projects;
  Supervisor& supervisor;
  ObservationRefs& refs;
  absl::Duration sync_wait;
  const mcp::ToolCall& call;
  std::string_view tool;
  bool compact;

  Caller MakeCaller(absl::Duration wait) const {
    return {Deadline::After(wait), call.stop, call.cancelled, call.progress};
  }
};

// A canonical result. An error means that nothing was done.
using HandlerResult = absl::StatusOr<ToolResult>;

// commands.cc
// "bash" if it is on the PATH, and otherwise "sh".
std::string_view GetDefaultShell();
HandlerResult Handle(const Context& context, const RunProcess& arguments);
HandlerResult Handle(const Context& context, const RunScript& arguments);
HandlerResult Handle(const Context& context, const RunShell& arguments);
HandlerResult Handle(const Context& context, const ProjectBuild& arguments);
HandlerResult Handle(const Context& context, const RunSkillResource& arguments);
HandlerResult Handle(const Context& context, const ListSkills& arguments);

// observe.cc
HandlerResult Handle(const Context& context, const ObserveJobs& arguments);

// job_tools.cc
HandlerResult Handle(const Context& context, const WaitForJobReadiness& arguments);
HandlerResult Handle(const Context& context, const StopJob& arguments);
HandlerResult Handle(const Context& context, const JobWriteInput& arguments);
HandlerResult Handle(const Context& context, const ListJobs& arguments);
// read_log.cc
HandlerResult Handle(const Context& context, const ReadJobLog& arguments);

// toolbox.cc
HandlerResult Handle(const Context& context, const ReadToolManifest& arguments);

}  // namespace baton::server

#endif  // BATON_APPS_SERVER_TOOLS_HANDLERS_H_

// The `mcp` engine: one command on an MCP server.

#ifndef BATON_APPS_ENGINES_MCP_H_
#define BATON_APPS_ENGINES_MCP_H_

#include <stop_token>

#include "baton/apps/remote/remote_client.h"
#include "baton/contract/wire.h"

namespace baton::engines {

// The input is {"url", "token_file", "tool", "arguments"}, and the report {"exit_code", "job_id",
// "details"}. A failure's reason starts with the outcome, and has that object as its last line.
Result RunMcp(const Request& request, const std::stop_token& stop,
              const remote::ReplyReader& reader = {});

}  // namespace baton::engines

#endif  // BATON_APPS_ENGINES_MCP_H_

// The ready-made engines. Each lives in the file of its name, and runs under ServeRequest.

#ifndef BATON_APPS_ENGINES_ENGINES_H_
#define BATON_APPS_ENGINES_ENGINES_H_

#include <stop_token>
#include <string>
#include <vector>

#include "baton/contract/wire.h"

namespace baton::engines {

// Reports {"answer": the prompt, or else the whole input}, and spends nothing.
Result RunEcho(const Request& request);

struct AgentOptions {
  // The program, if not the one of the engine's name on PATH. For ACP, a command line.
  std::string command;
  std::string model;
  // Otherwise the agent can only read.
  bool writable = false;
  // Added to the program's own.
  std::vector<std::string> arguments;
};

// They report {"answer": text}, or with a schema, {"answer": the structured answer}.
Result RunClaude(const AgentOptions& options, const Request& request, const std::stop_token& stop);
Result RunCodex(const AgentOptions& options, const Request& request, const std::stop_token& stop);
Result RunAcp(const AgentOptions& options, const Request& request, const std::stop_token& stop);

}  // namespace baton::engines

#endif  // BATON_APPS_ENGINES_ENGINES_H_

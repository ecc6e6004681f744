// The engines that are built into `baton`.

#ifndef BATON_APPS_ENGINES_ENGINE_REGISTRY_H_
#define BATON_APPS_ENGINES_ENGINE_REGISTRY_H_

#include <span>
#include <stop_token>
#include <string>
#include <string_view>

#include "baton/apps/engines/engines.h"

namespace baton::engines {

struct BuiltInEngine {
  // The members of AgentOptions that it uses.
  enum class Options { kNone, kProgram, kCommandLine };

  std::string_view name;
  std::string_view description;
  Result (*run)(const AgentOptions&, const Request&, const std::stop_token&);
  Options options = Options::kNone;
};

std::span<const BuiltInEngine> ListBuiltInEngines();
// Returns null if there is none.
const BuiltInEngine* FindBuiltInEngine(std::string_view name);
// "acp, claude, ..."
std::string JoinEngineNames();

// Runs the built-in engine that `request.kind` names.
Result RunEngineOfKind(const Request& request, const std::stop_token& stop);

}  // namespace baton::engines

#endif  // BATON_APPS_ENGINES_ENGINE_REGISTRY_H_

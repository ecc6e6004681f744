#include "baton/apps/engines/engine_registry.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "baton/apps/engines/mcp.h"
#include "baton/workflow/workflow.h"

namespace baton::engines {
namespace {

using enum BuiltInEngine::Options;

constexpr BuiltInEngine kBuiltInEngines[] = {
    {"acp", "An agent that speaks the Agent Client Protocol", RunAcp, kCommandLine},
    {"claude", "Claude Code", RunClaude, kProgram},
    {"codex", "Codex", RunCodex, kProgram},
    {"echo", "Answers with the prompt",
     [](auto&, auto& request, auto&) { return RunEcho(request); }},
    {"mcp", "Runs one command on an MCP server",
     [](auto&, auto& request, auto& stop) { return RunMcp(request, stop); }}};

}  // namespace

std::span<const BuiltInEngine> ListBuiltInEngines() { return kBuiltInEngines; }

const BuiltInEngine* FindBuiltInEngine(std::string_view name) {
  const auto* engine = std::ranges::find(kBuiltInEngines, name, &BuiltInEngine::name);
  return engine == std::end(kBuiltInEngines) ? nullptr : engine;
}

std::string JoinEngineNames() {
  return absl::StrJoin(kBuiltInEngines, ", ", [](std::string* output, const BuiltInEngine& engine) {
    *output += engine.name;
  });
}

Result RunEngineOfKind(const Request& request, const std::stop_token& stop) {
  if (const BuiltInEngine* engine = FindBuiltInEngine(request.kind))
    return engine->run({}, request, stop);
  const std::string cause = request.kind == CallOptions().kind
                                ? "no engine was chosen"
                                : "no engine is called '" + request.kind + "'";
  return Result::Failed(absl::StrCat(cause, ". Give --kind one of ", JoinEngineNames(),
                                     ", or give `baton run` an --engine."),
                        Effect::kNone);
}

}  // namespace baton::engines

// The values of `baton run --engine [NAME=]SPEC`, and the commands that they stand for.

#ifndef BATON_APPS_ENGINES_ENGINE_SPECS_H_
#define BATON_APPS_ENGINES_ENGINE_SPECS_H_

#include <map>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "baton/contract/wire.h"
#include "baton/runner/runner.h"

namespace baton::engines {

// Returns NAME, which is empty if there is none, and SPEC.
std::pair<std::string, std::string> SplitEngineOption(const std::string& option);

// Returns the command of one SPEC. An empty `spec` lets the kind of each call choose a built-in
// engine. Relative paths start from the working directory.
absl::StatusOr<std::vector<std::string>> ParseEngineSpec(const std::string& spec);

// Engines run in their callers' directories, so this makes the path of the program absolute, and
// that of a script which it is given.
void MakeCommandAbsolute(std::vector<std::string>& argv);

struct EngineTraits {
  // Equal for kinds that run the same engine.
  std::string id;
  // Whether the engine is --writable, and whether it may have effects for that or another reason.
  bool is_writable = false;
  bool has_effects = false;
};

struct EngineSpecs {
  // Returns one command for all kinds. `launcher` may be empty.
  absl::StatusOr<EngineCommand> MakeCommand(const std::string& launcher,
                                            absl::Duration deadline) const;
  // Fails with InvalidArgument if the run has named engines, and none for `kind`.
  absl::StatusOr<EngineTraits> GetTraits(const std::string& kind) const;

  // By the kind that selects them.
  std::map<std::string, std::string> named;
  // For every other kind.
  std::string fallback;
};

// The engine of a run that has named engines.
Result RunSelectorEngine(const std::string& plan, const Request& request,
                         const std::stop_token& stop);

}  // namespace baton::engines

#endif  // BATON_APPS_ENGINES_ENGINE_SPECS_H_

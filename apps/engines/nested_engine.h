// Engines that run another engine: the launcher, the worktree engine and the selector. Each gets a
// *plan* as its argument, which holds the command of the other engine.

#ifndef BATON_APPS_ENGINES_NESTED_ENGINE_H_
#define BATON_APPS_ENGINES_NESTED_ENGINE_H_

#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "baton/contract/wire.h"
#include "baton/runner/runner.h"

namespace baton::engines {

// The longest deadline that any reader of a handoff can hold in 32 bits of milliseconds.
inline constexpr absl::Duration kNoDeadline = absl::Hours(24 * 24);

// Returns the command of `baton engine NAME ARGUMENTS`.
std::vector<std::string> MakeBuiltInCommand(std::string_view name,
                                            const std::vector<std::string>& arguments);
// The same with `plan`, encoded so that the runner leaves its placeholders alone.
std::vector<std::string> MakeNestingCommand(std::string_view name, const JsonText& plan);

// Decodes such an argument, and calls `run`. An error is a failure without an effect.
Result RunWithPlan(const std::string& argument,
                   absl::FunctionRef<absl::StatusOr<Result>(JsonView plan)> run);

// A command in a plan. That of a built-in engine uses the `baton` that decodes it.
JsonText EncodeCommand(std::vector<std::string> argv);
std::vector<std::string> DecodeCommand(JsonView json);

// Returns the result of `engine`, also after a stop request if it wrote one.
absl::StatusOr<Result> RunNestedEngine(const EngineCommand& engine, const Request& request,
                                       const std::stop_token& stop);

}  // namespace baton::engines

#endif  // BATON_APPS_ENGINES_NESTED_ENGINE_H_

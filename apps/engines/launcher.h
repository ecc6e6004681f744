// Starts an engine somewhere else, through a command such as `srun` or `ssh HOST`.
//
// The launcher is given one more argument, `sh`, and all else on stdin, so nothing depends on how
// it quotes. That shell starts the relay, which prints a random id. The near end answers with the
// first id that it sees and the request. The relay with that id runs the real engine and prints
// the result, so a launcher that starts several relays still starts one engine. No file is shared.

#ifndef BATON_APPS_ENGINES_LAUNCHER_H_
#define BATON_APPS_ENGINES_LAUNCHER_H_

#include <stop_token>
#include <string>
#include <vector>

#include "baton/contract/wire.h"
#include "baton/runner/runner.h"

namespace baton::engines {

// An engine that runs `engine` through `launcher`. The deadline is kept at the far end.
EngineCommand WrapInLauncher(const std::vector<std::string>& launcher, const EngineCommand& engine);

// The work of that engine. `plan` is the argument that WrapInLauncher gave it.
Result RunLauncherEngine(const std::string& plan, const Request& request,
                         const std::stop_token& stop);

// The far end's `main`.
int RunRelay();

}  // namespace baton::engines

#endif  // BATON_APPS_ENGINES_LAUNCHER_H_

// The `baton` executable. Inside a run it is the step client; for everything else it executes
// `baton-main`. It is linked statically, because a script starts it once for every step.

#include <unistd.h>

#include <algorithm>
#include <string_view>

#include "baton/apps/run/client/step_client.h"
#include "baton/base/diagnostics.h"
#include "baton/base/file_descriptor.h"
#include "baton/base/installation.h"
#include "baton/base/process/signal_monitor.h"
#include "baton/base/system_error.h"

int main(int argc, char** argv) {
  constexpr std::string_view kStepSubcommands[] = {"exec", "agent", "phase", "approve",
                                                   "invalidate"};
  const auto endpoints = baton::run::Endpoints::FromEnvironment();
  if (endpoints && argc > 1 && std::ranges::contains(kStepSubcommands, argv[1])) {
    baton::ReserveStandardDescriptors();
    baton::SetSignalDispositions();
    return baton::run::RunStepClient(*endpoints, {argv + 1, argv + argc});
  }
  const std::string main_path = baton::GetBatonMainPath();
  execv(main_path.c_str(), argv);
  baton::PrintDiagnostic(
      baton::MakeSystemError(
          errno, "cannot execute " + main_path + ", which must be installed beside `baton`")
          .error()
          .message);
  return baton::run::kExitRefused;
}

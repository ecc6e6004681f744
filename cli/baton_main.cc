// The `baton-main` executable, which has every subcommand. Users start it through `baton`.

#include "baton/base/file_descriptor.h"
#include "baton/base/process/signal_monitor.h"
#include "baton/base/process/subprocess.h"
#include "baton/cli/command.h"
#include "baton/cli/subcommands.h"

int main(int argc, char** argv) {
  baton::ReserveStandardDescriptors();
  baton::SetSignalDispositions();
  baton::RaiseOpenFileLimit();

  using namespace baton::cli;
  return RunCommandLine({argv + 1, argv + argc}, [](Command baton) {
    for (const auto add : {AddRun, AddStepCommands, AddInspectionCommands, AddMaintenanceCommands,
                           AddServe, AddEngine, AddConform, AddCompletion})
      add(baton);
  });
}

// What the execution view costs a server and a host.

#include <string>

#include "baton/execution_view/execution_view.h"
#include "baton/execution_view/host.h"
#include "benchmark/benchmark.h"

namespace baton::execution_view {
namespace {

ToolResult Passed(int64_t tail_bytes) {
  return {true,
          {{"execution_state", "completed"},
           {"command_started", true},
           {"command_completed", true},
           {"command_ok", true},
           {"terminal", true},
           {"promoted_to_job", false},
           {"exit_code", 0},
           {"tool_failure", false},
           {"stdout_tail", std::string(tail_bytes, 'x')}}};
}

void ViewDecide(benchmark::State& state) {
  const ToolResult result = Passed(0);
  while (state.KeepRunning()) benchmark::DoNotOptimize(DecideCommand(result));
}
BENCHMARK(ViewDecide);

// Each iteration includes a copy of the canonical result.
void ViewPresentCommand(benchmark::State& state) {
  const ToolResult result = Passed(state.range(1));
  const View view = state.range(0) == 0 ? View::kOrdinary : View::kCompact;
  while (state.KeepRunning()) benchmark::DoNotOptimize(PresentCommand(result, view));
}
BENCHMARK(ViewPresentCommand)->ArgNames({"compact", "tail"})->ArgsProduct({{0, 1}, {0, 12000}});

void ViewPresentEightJobs(benchmark::State& state) {
  const Json job = {
      {"status", "completed"}, {"terminal", true}, {"exit_code", 0}, {"stdout_tail", "done\n"}};
  ToolResult batch{.success = true};
  batch.output["items"] = Json(8, {{"job_id", "j"}, {"success", true}, {"output", job}});
  while (state.KeepRunning()) benchmark::DoNotOptimize(PresentObservation(batch, View::kCompact));
}
BENCHMARK(ViewPresentEightJobs);

void ViewRead(benchmark::State& state) {
  const Json reply = ToJson(PresentCommand(Passed(100), View::kCompact));
  while (state.KeepRunning()) benchmark::DoNotOptimize(ReadCommand(reply));
}
BENCHMARK(ViewRead);

}  // namespace
}  // namespace baton::execution_view

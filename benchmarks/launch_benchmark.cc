#include "baton/base/file_util.h"
#include "baton/base/process/subprocess.h"
#include "baton/benchmarks/floors.h"
#include "baton/benchmarks/workloads.h"
#include "baton/runner/runner.h"
#include "benchmark/benchmark.h"

namespace baton::benchmarks {
namespace {

constexpr int kChildren = 500;

std::string Child() { return GetDirName(GetExecutablePath()) + "/child"; }

void Launch500Bare(benchmark::State& state) {
  const TempDir dir = TempDir::Make().value();
  for (int round = 0; auto _ : state) {
    const std::string out = dir.path() + "/" + std::to_string(++round);
    MakeDirs(out).IgnoreError();
    if (SpawnFloor(Child(), out, kChildren) != kChildren) state.SkipWithError("a child failed");
  }
}
BENCHMARK(Launch500Bare)->UseRealTime();

void Launch500WithJournalAndSidecar(benchmark::State& state) {
  const TempDir dir = TempDir::Make().value();
  for (int round = 0; auto _ : state) {
    const std::string path = dir.path() + "/" + std::to_string(++round);
    ProcessRunner runner({.argv = {Child(), "{result_file}"}}, path + ".events");
    const auto journal = Journal::Open(path).value();
    const Workflow workflow =
        Workflow::Open(runner, {.journal = journal.get(), .max_concurrent = 4}).value();
    if (!CallAll(workflow, kChildren).ok()) state.SkipWithError("a child failed");
  }
}
BENCHMARK(Launch500WithJournalAndSidecar)->UseRealTime();

}  // namespace
}  // namespace baton::benchmarks

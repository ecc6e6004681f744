#include "baton/base/file_util.h"
#include "baton/sidecar/sidecar.h"
#include "benchmark/benchmark.h"

namespace baton {
namespace {

void WriteSidecarPair(benchmark::State& state) {
  const TempDir dir = TempDir::Make().value();
  const Sidecar sidecar(dir.path() + "/events");
  for (auto _ : state) {
    sidecar.Write(ChildStarted{"run7-sr-5", "explore", "survey:api"});
    sidecar.Write(ChildFinished{"run7-sr-5", ChildStatus::kCaptured, 4, 120});
  }
  if (!PathExists(sidecar.path())) state.SkipWithError("nothing was written");
}
BENCHMARK(WriteSidecarPair);

}  // namespace
}  // namespace baton

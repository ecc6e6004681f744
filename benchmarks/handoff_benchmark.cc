#include <cstdlib>

#include "baton/handoff/handoff.h"
#include "baton/handoff/host.h"
#include "benchmark/benchmark.h"

namespace baton {
namespace {

void ParseHandoff(benchmark::State& state) {
  const Coordinates run{.exe = "/opt/engine",
                        .child_args = {"run", "--kind", "{kind}", "--result-file", "{result_file}"},
                        .child_id = "run7-sr-{n}",
                        .ids = {5, 32},
                        .journal = "/store/run7.jsonl",
                        .events = "/store/run7.events.jsonl"};
  setenv(kHandoffVariable, WriteHandoff(run).value().c_str(), 1);
  for (auto _ : state) benchmark::DoNotOptimize(Handoff::FromEnvironment().value().value());
}
BENCHMARK(ParseHandoff);

}  // namespace
}  // namespace baton

#include "baton/base/file_util.h"
#include "baton/benchmarks/workloads.h"
#include "baton/journal/journal.h"
#include "benchmark/benchmark.h"

namespace baton::benchmarks {
namespace {

void AppendAndSync(benchmark::State& state) {
  const TempDir dir = TempDir::Make().value();
  const auto journal = Journal::Open(dir.path() + "/journal").value();
  const Entry entry = NumberedEntry(1);
  for (auto _ : state) {
    if (!journal->Append(entry).ok()) state.SkipWithError("an append failed");
  }
}
BENCHMARK(AppendAndSync)->UseRealTime();

void LoadEntries(benchmark::State& state) {
  const TempDir dir = TempDir::Make().value();
  const std::string path = dir.path() + "/journal";
  WriteJournal(path, state.range()).IgnoreError();
  for (auto _ : state) {
    if (Journal::Open(path).value()->GetHistory().value().entries != state.range())
      state.SkipWithError("entries are missing");
  }
}
BENCHMARK(LoadEntries)->Arg(10'000)->Arg(100'000)->UseRealTime();

void ClaimAmong(benchmark::State& state) {
  const TempDir dir = TempDir::Make().value();
  const std::string path = dir.path() + "/journal";
  WriteJournal(path, state.range()).IgnoreError();
  const auto journal = Journal::Open(path).value();
  const auto cursor = journal->CreateCursor().value();
  int64_t number = 0;
  for (auto _ : state) {
    number = (number + 7919) % state.range();
    cursor->Unclaim(cursor->Claim(NumberedCall(number)).value().value());
  }
}
BENCHMARK(ClaimAmong)->Arg(1'000)->Arg(100'000);

}  // namespace
}  // namespace baton::benchmarks

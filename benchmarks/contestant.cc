// One workload as a whole process, in the current directory. It prints how much it did.
//
//   contestant floor-spawn N CHILD | floor-sync N | floor-parse 0 JOURNAL
//   contestant hosted N | steps N | replay N | shared-syncs N | write N JOURNAL | load 0 JOURNAL

#include <print>
#include <string>

#include "absl/strings/numbers.h"
#include "absl/time/time.h"
#include "baton/base/status.h"
#include "baton/benchmarks/floors.h"
#include "baton/benchmarks/workloads.h"
#include "baton/workflow/hosted.h"

namespace baton::benchmarks {
namespace {

absl::StatusOr<int64_t> Work(const std::string& mode, int64_t count, const std::string& path) {
  if (mode == "floor-spawn") return SpawnFloor(path, ".", count);
  if (mode == "floor-sync") return SyncFloor("journal", count);
  if (mode == "floor-parse") return ParseFloor(path);
  if (mode == "hosted") {
    return HostedMain([&](const Workflow& workflow) { return CallAll(workflow, count); }) == 0
               ? count
               : 0;
  }
  if (mode == "steps" || mode == "replay") {
    ABSL_ASSIGN_OR_RETURN(const Totals totals, RunSteps("journal", count, 1));
    return mode == "steps" ? totals.calls_made : totals.calls_replayed;
  }
  if (mode == "shared-syncs") {
    SlowDisk disk(absl::Milliseconds(5));
    ABSL_RETURN_IF_ERROR(RunSteps("journal", count, 64, disk).status());
    return disk.syncs();
  }
  if (mode == "write") {
    ABSL_RETURN_IF_ERROR(WriteJournal(path, count));
    return count;
  }
  if (mode != "load") return InvalidError("no workload is called ", mode);
  ABSL_ASSIGN_OR_RETURN(const auto journal, Journal::Open(path));
  const int64_t entries = journal->GetHistory().value().entries;
  ABSL_ASSIGN_OR_RETURN(const auto last, journal->Claim(NumberedCall(entries - 1)));
  return last ? entries : 0;
}

}  // namespace
}  // namespace baton::benchmarks

int main(int argc, char** argv) {
  int64_t count = 0;
  if (argc < 3 || !absl::SimpleAtoi(argv[2], &count)) return 2;
  const absl::StatusOr<int64_t> done =
      baton::benchmarks::Work(argv[1], count, argc > 3 ? argv[3] : "");
  if (!done.ok()) {
    std::println(stderr, "{}", done.status().ToString());
    return 1;
  }
  std::println("{}", *done);
  return 0;
}

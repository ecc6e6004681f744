#include "baton/benchmarks/workloads.h"

#include <ranges>

#include "absl/time/clock.h"
#include "baton/base/status.h"
#include "baton/workflow/combinators.h"

namespace baton::benchmarks {

Call NumberedCall(int64_t number) {
  const std::string prompt =
      absl::StrCat("Review src/module_", number, ".cc and list the faults that you find in it");
  return {
      .kind = "agent", .input = PromptInput(prompt), .label = std::string(GetDefaultLabel(prompt))};
}

Entry NumberedEntry(int64_t number) {
  const JsonText report =
      JsonObject().Set("answer", "One fault: the \"size\" is not checked.\nNo others.").Done();
  return {NumberedCall(number),
          Outcome::Finished(report, {absl::StrCat("r1-", number), 2, 900, 100, 0.0125}), "review",
          1'800'000'000'000 + number, 1'800'000'000'420 + number};
}

absl::Status WriteJournal(const std::string& path, int64_t count) {
  struct : Disk {
    absl::Status Sync(int) override { return absl::OkStatus(); }
  } unsynced;
  ABSL_ASSIGN_OR_RETURN(const auto journal, Journal::Open(path, unsynced));
  for (int64_t i = 0; i < count; ++i) {
    const Entry entry = NumberedEntry(i);
    const std::string launch_id = absl::StrCat("0123456789ab", i);
    ABSL_RETURN_IF_ERROR(journal->Begin(
        {entry.call, {entry.outcome.attempt->id, launch_id, "", *entry.started_at}, entry.phase}));
    ABSL_RETURN_IF_ERROR(journal->Append(entry, {launch_id}));
  }
  return absl::OkStatus();
}

absl::Status CallAll(const Workflow& workflow, int64_t count) {
  const auto call = [](const Workflow& w, int64_t number) {
    Call numbered = NumberedCall(number);
    return w.AgentWithInput(std::move(numbered.input), {.label = std::move(numbered.label)});
  };
  return FanOutFailFast(workflow, std::views::iota(int64_t{0}, count), call).status();
}

absl::StatusOr<Totals> RunSteps(const std::string& path, int64_t count, int at_once, Disk& disk) {
  struct : Runner {
    absl::StatusOr<Outcome> Run(const Call&, const Launch&, const std::stop_token&) override {
      return Outcome::Finished(JsonText::Of("ok"));
    }
  } instant;
  ABSL_ASSIGN_OR_RETURN(const auto journal, Journal::Open(path, disk));
  ABSL_ASSIGN_OR_RETURN(
      const Workflow workflow,
      Workflow::Open(instant, {.journal = journal.get(), .max_concurrent = at_once}));
  ABSL_RETURN_IF_ERROR(CallAll(workflow, count));
  return workflow.GetTotals();
}

absl::Status SlowDisk::Sync(int fd) {
  ++syncs_;
  absl::SleepFor(delay_);
  return Disk::Sync(fd);
}

}  // namespace baton::benchmarks

#include "baton/journal/launch_table.h"

#include <map>
#include <random>

#include "absl/strings/str_cat.h"
#include "baton/base/testing/testing.h"
#include "baton/journal/journal.h"

namespace baton::journal_internal {
namespace {

using enum LaunchState;
using enum LaunchEvent;

TEST(LaunchTable, MakesExactlyTheDocumentedTransitions) {
  const std::map<std::pair<LaunchState, LaunchEvent>, LaunchState> transitions = {
      {{kClosed, kBegin}, kStarted},         {{kStarted, kSaveToken}, kSuspended},
      {{kStarted, kDoubt}, kInDoubt},        {{kStarted, kEnd}, kClosed},
      {{kSuspended, kClearToken}, kStarted}, {{kSuspended, kDoubt}, kInDoubt},
      {{kSuspended, kEnd}, kClosed},         {{kInDoubt, kEnd}, kClosed}};
  for (const LaunchState state : {kStarted, kSuspended, kInDoubt, kClosed}) {
    for (const LaunchEvent event : {kNone, kBegin, kSaveToken, kClearToken, kDoubt, kEnd}) {
      const auto found = transitions.find({state, event});
      EXPECT_EQ(GetNextState(state, event), found == transitions.end() ? state : found->second);
    }
  }
}

TEST(LaunchTable, CountsALaunchWithoutAnEntryAsLostOnce) {
  LaunchTable table;
  for (const LaunchEvent event : {kBegin, kDoubt, kEnd}) table.ApplyRecord({event, "a"}, {});
  EXPECT_EQ(table.totals().lost, 1);
  EXPECT_FALSE(table.HasLaunchInDoubt());
}

TEST(LaunchTable, GivesTheSameStatesWhereverTheRecordsAreSplit) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 300; ++trial) {
    LaunchTable whole;
    LaunchTable parts[2];
    const uint64_t split = random() % 30;
    for (uint64_t i = 0, launch_count = 0; i < 30; ++i) {
      const auto event = static_cast<LaunchEvent>(1 + random() % 5);
      const uint64_t launch = event == kBegin ? launch_count++ : random() % (launch_count + 1);
      whole.ApplyRecord({event, std::to_string(launch)}, {i});
      parts[i >= split].ApplyRecord({event, std::to_string(launch)}, {i});
    }
    parts[0].ApplyLaterRecords(std::move(parts[1]));
    for (int launch = 0; launch < 30; ++launch) {
      ASSERT_EQ(parts[0].GetState(std::to_string(launch)), whole.GetState(std::to_string(launch)));
    }
    ASSERT_EQ(parts[0].totals().lost, whole.totals().lost);
    ASSERT_EQ(parts[0].HasLaunchInDoubt(), whole.HasLaunchInDoubt());
  }
}

std::string Describe(const History& history) {
  std::string text = absl::StrCat(history.record_count, " ", history.entries, " ", history.lost,
                                  " ", history.usage.Describe());
  for (const auto* launches : {&history.unfinished, &history.suspended, &history.in_doubt}) {
    text += "|";
    for (const Intent& intent : *launches)
      text += intent.launch.launch_id + intent.resume_token.str();
  }
  return text;
}

TEST(LaunchTable, LiveJournalAgreesWithItsFileAfterEveryAppend) {
  const TestDirectory directory;
  const auto journal = GetValueOrDie(Journal::Open(directory.Path("journal")));
  std::mt19937 random(2);
  for (int i = 0; i < 200; ++i) {
    const std::string launch_id = std::to_string(random() % 6);
    const LaunchEndRecord end{launch_id, random() % 2 == 0};
    const std::function<absl::Status()> writes[] = {
        [&] { return journal->Begin({.launch = {.launch_id = launch_id}}); },
        [&] {
          return journal->SaveResumeToken(launch_id, i % 3 == 0 ? JsonText() : JsonText::Of(i));
        },
        [&] {
          return journal->Append({{}, i % 2 == 0 ? Outcome::Finished({}) : Outcome::Failed("")},
                                 end);
        },
        [&] { return journal->Close(end); }, [&] { return journal->Annotate(JsonText::Of(i)); }};
    ASSERT_THAT(writes[random() % std::size(writes)](), IsOk());
    ASSERT_EQ(Describe(GetValueOrDie(journal->GetHistory())),
              Describe(GetValueOrDie(ReadJournal(journal->path(), nullptr))));
  }
}

}  // namespace
}  // namespace baton::journal_internal

#include "baton/journal/journal.h"

#include <algorithm>
#include <deque>
#include <map>
#include <random>

#include "absl/strings/str_cat.h"
#include "baton/base/testing/testing.h"

namespace baton {
namespace {

constexpr char kFinishedLine[] =
    R"({"v":1,"e":{"call":{"kind":"explore","input":{"query":"q"},"label":"scout:a","scope":""},)"
    R"("outcome":["Finished",{"value":{"answer":"a"},"attempt":{"attempt_id":"run7-sr-5",)"
    R"("steps_used":2,"prompt_tokens":90,"completion_tokens":10}}],"phase":"survey",)"
    R"("started_at":1800000000000,"finished_at":1800000000420}})";
constexpr char kFailedLine[] =
    R"({"v":1,"e":{"call":{"kind":"worker","input":{},"label":"edit","scope":"","max_steps":8},)"
    R"("outcome":["DidNotFinish",{"failure":["Failed","disk full"],"attempt":{)"
    R"("attempt_id":"run7-sr-6","steps_used":0,"prompt_tokens":0,"completion_tokens":0,)"
    R"("unaccounted":"no result"}}]}})";

Call Work(std::string_view input) {
  return {.kind = "k", .input = GetValueOrDie(JsonText::Parse(input))};
}
Entry Done(Call call, int report) {
  return {std::move(call), Outcome::Finished(JsonText::Of(report))};
}

// The report that replays for `call`, or what there is in its place.
std::string Replay(Journal& journal, const Call& call) {
  const std::optional<Journal::Claimed> claimed = GetValueOrDie(journal.Claim(call));
  if (!claimed) return "live";
  const Outcome& outcome = claimed->entry.outcome;
  return outcome.finished() ? outcome.report.str() : outcome.Describe();
}

class JournalTest : public testing::Test {
 protected:
  absl::StatusOr<std::unique_ptr<Journal>> Open() { return Journal::Open(path_); }
  absl::StatusOr<std::unique_ptr<Journal>> Open(std::string_view text) {
    dir_.Write("a journal é", text);
    return Open();
  }
  std::string Text() { return dir_.Read("a journal é"); }
  std::vector<Entry> Entries() {
    std::vector<Entry> entries;
    EXPECT_THAT(ReadJournal(path_, [&](Entry entry) { entries.push_back(std::move(entry)); }),
                IsOk());
    return entries;
  }

  TestDirectory dir_;
  const std::string path_ = dir_.Path("a journal é");
};

TEST_F(JournalTest, ThePublishedLinesSurviveByteForByte) {
  const std::string text = absl::StrCat(kFinishedLine, "\n", kFailedLine, "\n");
  const History history = GetValueOrDie(Open(text))->GetHistory().value();
  EXPECT_EQ(history.usage.tokens, 100);
  EXPECT_EQ(history.usage.unknown_tokens, 1);
  const std::vector<Entry> entries = Entries();
  const auto journal = GetValueOrDie(Open(""));
  for (const Entry& entry : entries) ASSERT_THAT(journal->Append(entry), IsOk());
  EXPECT_EQ(Text(), text);
}

TEST_F(JournalTest, ReadsEverySpellingOfAFailure) {
  for (const char* outcome :
       {R"({"failure":"TimedOut"})", R"({"failure":["TimedOut"],"attempt":null})"}) {
    dir_.Write("a journal é",
               absl::StrCat(R"({"v":1,"e":{"call":{"kind":"k","input":1,"max_steps":null},)",
                            R"("phase":null,"outcome":["DidNotFinish",)", outcome, "]}}"));
    EXPECT_EQ(Entries().at(0).outcome.kind, Outcome::Kind::kTimedOut);
    EXPECT_FALSE(Entries().at(0).outcome.attempt);
  }
  ASSERT_THAT(GetValueOrDie(Open(""))->Append({Work("1"), {.kind = Outcome::Kind::kTimedOut}}),
              IsOk());
  EXPECT_THAT(Text(), testing::HasSubstr(R"(["DidNotFinish",{"failure":"TimedOut"}])"));
}

TEST_F(JournalTest, KeepsMetadataAndReadsFilesAsPeopleSaveThem) {
  const std::string text = absl::StrCat("\xEF\xBB\xBF", kFinishedLine, "\r\n\r\n",
                                        R"({"v":1,"plan":[]})", "\r\n", kFinishedLine);
  const auto journal = GetValueOrDie(Open(text));
  const Call call{.kind = "explore", .input = PromptInput("q")};
  EXPECT_EQ(Replay(*journal, call), R"({"answer":"a"})");
  EXPECT_EQ(Replay(*journal, call), R"({"answer":"a"})");
  EXPECT_EQ(Text(), text + "\n");
}

TEST_F(JournalTest, RefusesDamageAndLeavesTheFileAlone) {
  const std::string good = absl::StrCat(kFinishedLine, "\n");
  const std::pair<std::string, std::string> cases[] = {
      {good + "\n{\"v\":1,\n" + good, "journal é is corrupt at line 3"},
      {good + R"({"v":2,"e":{}})", "version 2"},
      {good + R"({"v":1,"e":{"call":{"kind":"k","input":1},"outcome":["Finished",{}]}})",
       "`outcome`"},
      {R"({"v":1,"baton_begin":"../x","call":{"kind":"k","input":1}})", "`baton_begin`"},
      {good + "{\"v\":1,}\n", "line 2"},
      {absl::StrCat(kFinishedLine, "\r", kFinishedLine), "line 1"},
      {"Dear diary", "line 1"},
      {R"({"name":"package"})", "not a journal"}};
  for (const auto& [text, why] : cases) {
    EXPECT_THAT(Open(text), FailsWith(why));
    EXPECT_EQ(Text(), text);
  }
  EXPECT_THAT(Journal::Open("/dev/null"), FailsWith("not a regular file"));
}

TEST_F(JournalTest, SavesWhatRepairDrops) {
  const std::string good = absl::StrCat(kFinishedLine, "\n");
  ASSERT_THAT(Open(good + "{\"v\":1,\"e"), IsOk());
  ASSERT_THAT(Open(good + std::string(9, '\0') + "}}\n"), IsOk());
  EXPECT_EQ(Text(), good);
  EXPECT_EQ(dir_.Read("a journal é.torn-1"), "{\"v\":1,\"e");
  EXPECT_EQ(dir_.Read("a journal é.torn-2").size(), 12);
}

TEST_F(JournalTest, RefusesASecondWriterButNotAReader) {
  auto first = GetValueOrDie(Open(kFinishedLine));
  EXPECT_THAT(Open(), FailsWith("locked"));
  EXPECT_EQ(Entries().size(), 1);
  first.reset();
  EXPECT_THAT(Open(), IsOk());
}

TEST_F(JournalTest, AReaderRepairsNothing) {
  EXPECT_EQ(Entries().size(), 0);
  const std::string text = absl::StrCat(kFinishedLine, "\n{\"v\":");
  dir_.Write("a journal é", text);
  EXPECT_EQ(Entries().size(), 1);
  EXPECT_EQ(Text(), text);
}

TEST_F(JournalTest, IntentsLastUntilTheyAreClosed) {
  {
    const auto journal = GetValueOrDie(Open());
    for (const char* launch_id : {"a", "b", "c", "d", "e"}) {
      ASSERT_THAT(journal->Begin({Work("1"), {.id = "id", .launch_id = launch_id}, "p", true}),
                  IsOk());
    }
    ASSERT_THAT(journal->Append(Done(Work("1"), 1), {"a"}), IsOk());
    ASSERT_THAT(journal->Append({Work("1"), Outcome::Failed("?")}, {"b", true}), IsOk());
    ASSERT_THAT(journal->Close({"c", true}), IsOk());
    ASSERT_THAT(journal->Close({"c"}), IsOk());
  }
  const History history = GetValueOrDie(Open())->GetHistory().value();
  ASSERT_EQ(history.in_doubt.size(), 1);
  EXPECT_EQ(history.in_doubt[0].launch.launch_id, "b");
  ASSERT_EQ(history.unfinished.size(), 2);
  EXPECT_EQ(history.unfinished[0].launch.launch_id, "d");
  EXPECT_TRUE(history.unfinished[0].once);
  EXPECT_EQ(history.entries, 2);
  EXPECT_EQ(history.lost, 1);
}

TEST_F(JournalTest, ALargeFileReadsAsASmallOneDoes) {
  std::mt19937 random(5);
  std::string text = R"({"v":1,"baton_begin":"early","call":{"kind":"k","input":1}})"
                     "\n";
  for (int i = 0; i < 9000; ++i)
    absl::StrAppend(&text, kFinishedLine, std::string(1 + random() % 3, '\n'));
  const size_t lines = std::ranges::count(text, '\n');
  // Moves the offsets at which the file is divided.
  for (int shift = 0; shift < 1200; shift += 67) {
    const History history = GetValueOrDie(Open(text + std::string(shift, ' ') +
                                               "{\"v\":1,\"baton_doubt\":\"early\"}\n{\"v"))
                                ->GetHistory()
                                .value();
    ASSERT_EQ(history.entries, 9000) << shift;
    ASSERT_EQ(history.in_doubt.size(), 1);
  }
  EXPECT_THAT(Open(text + "oops\n" + text), FailsWith(absl::StrCat("line ", lines + 1, ":")));
}

TEST(Replay, IdentityIsTheWorkAndNotItsSpellingOrLabel) {
  Call call = Work(R"({"a":1,"b":"é\ud83d"})");
  const auto journal = GetValueOrDie(Journal::InMemory({Done(call, 1)}));
  for (const auto& change : std::vector<std::function<void(Call&)>>{
           [](Call& c) { c.kind = "other"; }, [](Call& c) { c.input = JsonText::Of(1); },
           [](Call& c) { c.max_steps = 0; }, [](Call& c) { c.schema = JsonText::Of(true); },
           [](Call& c) { c.scope = "s"; }}) {
    Call other = call;
    change(other);
    EXPECT_EQ(Replay(*journal, other), "live");
  }
  call = Work(R"({"b":"\u00e9\uD83D", "a":1.0})");
  call.label = "renamed";
  EXPECT_EQ(Replay(*journal, call), "1");
}

TEST(Replay, UnclaimRestoresTheOrder) {
  const auto journal = GetValueOrDie(Journal::InMemory({Done(Work("1"), 1), Done(Work("1"), 2)}));
  const auto cursor = GetValueOrDie(journal->CreateCursor());
  cursor->Unclaim(GetValueOrDie(cursor->Claim(Work("1"))).value());
  EXPECT_EQ(GetValueOrDie(cursor->Claim(Work("1")))->entry.outcome.report.str(), "1");
}

TEST(Replay, CursorCoversTheEntriesThatExistWhenItIsCreated) {
  const auto journal = GetValueOrDie(Journal::InMemory());
  for (int count = 1; count <= 3; ++count) {
    ASSERT_THAT(journal->Append(Done(Work("1"), count)), IsOk());
    const auto cursor = GetValueOrDie(journal->CreateCursor());
    int claim_count = 0;
    while (GetValueOrDie(cursor->Claim(Work("1")))) ++claim_count;
    EXPECT_EQ(claim_count, count);
  }
  EXPECT_EQ(Replay(*journal, Work("1")), "live");
}

TEST_F(JournalTest, AppendFailsAfterTheFileIsReplacedOrTruncated) {
  auto journal = GetValueOrDie(Open(kFinishedLine));
  dir_.Write("a journal é", Text());
  EXPECT_THAT(journal->Append(Done(Work("1"), 1)), FailsWith("replaced"));
  journal = GetValueOrDie(Open());
  ASSERT_EQ(truncate(path_.c_str(), 0), 0);
  EXPECT_THAT(journal->Append(Done(Work("1"), 1)), FailsWith("truncated"));
}

TEST(Replay, IsAMultisetOfReportsAndThenRefusals) {
  std::mt19937 random(4);
  std::vector<Entry> prior;
  std::map<int, std::deque<std::string>> reports;
  std::map<int, int> refusals;
  for (int i = 0; i < 3000; ++i) {
    const int work = static_cast<int>(random() % 300);
    prior.push_back(Done(Work(absl::StrCat(work)), i));
    if (i % 5 == 0) {
      prior.back().outcome = Outcome::Failed("runs again");
    } else if (i % 5 == 1) {
      prior.back().outcome = Outcome::Skipped();
      ++refusals[work];
    } else {
      reports[work].push_back(absl::StrCat(i));
    }
  }
  const auto journal = GetValueOrDie(Journal::InMemory(prior));
  for (int i = 0; i < 4000; ++i) {
    const int work = static_cast<int>(random() % 300);
    std::string expected;
    if (reports[work].empty()) {
      expected = refusals[work]-- > 0 ? "skipped" : "live";
    } else {
      expected = reports[work].front();
      reports[work].pop_front();
    }
    ASSERT_EQ(Replay(*journal, Work(absl::StrCat(work))), expected);
  }
}

}  // namespace
}  // namespace baton

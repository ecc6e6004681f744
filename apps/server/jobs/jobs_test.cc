#include <random>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "baton/apps/server/jobs/log.h"
#include "baton/apps/server/jobs/search.h"
#include "baton/apps/server/jobs/store.h"
#include "baton/apps/server/jobs/supervisor.h"
#include "baton/apps/server/jobs/tail.h"
#include "baton/base/json_text.h"
#include "baton/base/testing/testing.h"

namespace baton::server {
namespace {

using ::testing::ElementsAre;

std::string Repeat(std::string_view text, int count) {
  std::string all;
  while (count-- > 0) all += text;
  return all;
}

TEST(Tail, ShowsWhatATerminalWouldBeLeftWith) {
  const std::pair<const char*, const char*> cases[] = {
      {"a\r\nb\r\n", "a\nb\n"},
      {"1%\r2%\r", "2%"},
      {"\x1b[32m1%\x1b[0m\r\x1b[32m2%\x1b[0m\r\x1b[K\r\nok", "2%\nok"},
      {"spin\x1b[1G\x1b[0Kdone\n", "done\n"},
      {"\x1b]0;title\x07x\x1b]8;;http://a\x1b\\y\x1b(B\a\t", "xy\t"},
      {"M\xfcller £\xc2\x9b\n", "M\uFFFDller £\n"}};
  for (const auto& [raw, shown] : cases) EXPECT_EQ(MakeTail(raw, 0).text, shown);
  EXPECT_EQ(MakeTail(std::string_view("a\0b", 3), 0).text, "a\u2400b");
}

TEST(Tail, NeverCutsInsideACharacter) {
  const std::string emoji = Repeat("😀", 9000);
  for (size_t cut = 1; cut <= 4; ++cut) {
    const Tail tail = MakeTail(std::string_view(emoji).substr(cut), cut);
    EXPECT_TRUE(tail.text == emoji.substr(4));
    EXPECT_EQ(tail.omitted, 4U);
    EXPECT_EQ(StripUnfinished(std::string_view(emoji).substr(0, 4 + cut)).size(),
              cut == 4 ? 8U : 4U);
  }
}

TEST(Tail, CountsExactlyWhatItCuts) {
  std::mt19937 random(1);
  const char* const pieces[] = {"a", "é", "😀", "\n", "word "};
  for (int i = 0; i < 500; ++i) {
    std::string raw;
    for (size_t n = random() % 40; n > 0; --n) raw += pieces[random() % 5];
    const Tail tail = MakeTail(raw, 0, 1 + random() % 5, 1 + random() % 30);
    EXPECT_EQ(tail.text, raw.substr(tail.omitted));
  }
}

TEST(Tail, IsCleanUtf8WhateverTheBytes) {
  std::mt19937 random(2);
  for (int i = 0; i < 2000; ++i) {
    std::string raw;
    for (size_t n = random() % 20; n > 0; --n) {
      raw += "\x1b[]m;\r\n\a\xc2\x9b\xf0\x9f\xe2"[random() % 13];
    }
    const Tail tail = MakeTail(raw, 0, 3, 1 + random() % 10);
    EXPECT_EQ(tail.text, ToUtf8(tail.text));
    EXPECT_EQ(tail.text.find_first_of("\x1b\r\a"), std::string::npos);
    EXPECT_LE(tail.omitted, raw.size());
  }
}

TEST(Log, KeepsItsHeadAndTailWithinTheCap) {
  const TestDirectory scratch;
  std::mt19937 random(3);
  LogWriter writer;
  std::string all;
  writer.Store(scratch.Path("stdout"), 800);
  while (all.size() < 5000) {
    const std::string more = Repeat(absl::StrCat(all.size(), " "), static_cast<int>(random() % 60));
    all += more;
    writer.Append(more);
    const LogReader reader(scratch.Path("stdout"), 0);
    ASSERT_EQ(reader.size(), all.size());
    EXPECT_EQ(reader.Retains(0), all.size() <= 800);
    std::string kept;
    for (LogReader::Piece piece;
         !(piece = reader.Read(piece.offset + piece.bytes.size(), 1 + random() % 300))
              .bytes.empty();) {
      EXPECT_EQ(piece.bytes, all.substr(piece.offset, piece.bytes.size()));
      kept += piece.bytes;
    }
    EXPECT_LE(kept.size(), 800U);
    EXPECT_TRUE(kept.starts_with(all.substr(0, 400)));
    EXPECT_TRUE(kept.ends_with(all.substr(all.size() - std::min<size_t>(all.size(), 300))));
  }
}

TEST(Log, AFailedWriteKeepsTheTailAndTheCounts) {
  const TestDirectory scratch;
  LogWriter writer;
  writer.Store(scratch.Path("missing/stdout"), 800);
  writer.Append("a\nb");
  EXPECT_THAT(writer.status(), FailsWith("cannot open"));
  EXPECT_EQ(writer.tail().text, "a\nb");
  EXPECT_EQ(writer.lines(), 2U);
}

bool Finds(std::string_view pattern, std::string_view text, size_t step) {
  StreamSearch search = GetValueOrDie(StreamSearch::For(pattern));
  for (size_t at = 0; at < text.size(); at += step) search.Feed(text.substr(at, step));
  return search.FinishAndMatch();
}

TEST(Search, FindsAMatchWhereverTheStreamIsSplitAndInventsNone) {
  for (size_t at = 4 * StreamSearch::kLongestMatch - 12; at < 4 * StreamSearch::kLongestMatch + 3;
       ++at) {
    const std::string text =
        Repeat("x", static_cast<int>(at)) + "error\nhere" + std::string(300000, 'x');
    EXPECT_TRUE(Finds("error\\nhere", text, 4096));
    EXPECT_TRUE(Finds("^here", text, 4096));
    EXPECT_FALSE(Finds("^error|erro$|here$|^x{1,9}$", text, 4096));
  }
  EXPECT_FALSE(Finds("^x", "y" + std::string(1 << 20, 'x'), 4096));
  EXPECT_THAT(StreamSearch::For("("), FailsWith("not an RE2 pattern"));
}

TEST(Search, FindsWhatAReaderSeesWhereverTheStreamIsSplit) {
  const std::pair<const char*, std::string_view> cases[] = {
      {"^0 tests", "\x1b[31m0 tests\x1b[0m\n"},
      {"^0 tests$", "0 tests\r\n"},
      {"^0 tests$", "50%\r0 tests\n"},
      {"^é link$", "é \x1b]8;;http://a\x1b\\link\r\n"},
      {"^test .* FAILED", "test M\xfcller FAILED\n"},
      {R"(\x1b\[31m)", "\x1b[31mred\n"}};
  for (const auto& [pattern, text] : cases) {
    EXPECT_TRUE(Finds(pattern, text, 1)) << pattern;
    for (size_t cut = 1; cut < text.size(); ++cut) {
      const std::string before = std::string(StreamSearch::kLongestMatch - cut - 1, 'x') + "\n";
      EXPECT_TRUE(Finds(pattern, absl::StrCat(before, text), 4096)) << pattern << cut;
      EXPECT_FALSE(Finds("^$", absl::StrCat(before, text), 4096)) << pattern << cut;
    }
  }
}

TEST(Search, NoLineFollowsTheLastNewline) {
  for (const char* text : {"", "a", "a\n", "\ra\r\n"}) EXPECT_FALSE(Finds("^$", text, 1)) << text;
  for (const char* text : {"\n", "a\n\n", "a\r\n\r\nb"}) EXPECT_TRUE(Finds("^$", text, 1)) << text;
  EXPECT_TRUE(Finds("a\\n", "a\n", 1));
}

TEST(Search, FindsALongMatchInTheWholeStream) {
  const std::string text = "begin" + std::string(1 << 20, 'x') + "end";
  StreamSearch search = GetValueOrDie(StreamSearch::For("begin.*end"));
  search.Feed(text.substr(0, 1 << 19));
  search.Feed(text.substr(1 << 19));
  EXPECT_FALSE(search.FinishAndMatch());
  EXPECT_TRUE(search.MayHaveMissed());
  EXPECT_TRUE(search.FindInWholeStream(text));
  EXPECT_TRUE(Finds("^0 tests", "\uFEFF0 tests", 1));
}

class Supervised : public ::testing::Test {
 protected:
  absl::StatusOr<Report> Run(const std::string& script, absl::Duration wait,
                             std::string_view key = "") {
    Receipt receipt = NewReceipt();
    receipt.set_timeout_secs(60);
    const auto prepare = [&] {
      return Command{.argv = {"sh", "-c", script}, .cwd = scratch_.path()};
    };
    return supervisor_.Run(store_, receipt, key, prepare, {.deadline = Deadline::After(wait)});
  }
  std::string Start(const std::string& script) {
    return GetValueOrDie(Run(script, absl::ZeroDuration())).receipt.id();
  }
  Report Finish(const std::string& script, std::string_view key = "") {
    return GetValueOrDie(Run(script, absl::Minutes(1), key));
  }
  Receipt End(const std::string& id) { return AwaitEnd({&store_, id}, {}); }

  TestDirectory scratch_;
  Fifo gate_{scratch_.Path("gate")};
  const std::string state_ = scratch_.Path("state");
  Store store_{state_, scratch_.path()};
  Supervisor supervisor_{state_, {.running = 1, .queued = 3}};
};

TEST_F(Supervised, AShortCommandLeavesNoJob) {
  EXPECT_EQ(Finish("echo hi").tails[0].text, "hi\n");
  EXPECT_THAT(store_.ListIds(), ElementsAre());
}

TEST_F(Supervised, TheQueueIsFairBoundedAndStoppable) {
  Start("read x <gate; echo a >>fx");
  Start("echo b >>fx");
  const std::string stopped = Start("echo never >>fx");
  const std::string last = Start("echo c >>fx");
  EXPECT_EQ(store_.Find(last)->state(), Receipt::QUEUED);
  EXPECT_THAT(Run("echo d >>fx", absl::ZeroDuration(), "key"), FailsWith("1 running and 3 queued"));
  store_.RequestStop(stopped);
  EXPECT_EQ(End(stopped).state(), Receipt::STOPPED);
  gate_.Send();
  EXPECT_TRUE(HasPassed(End(last)));
  // The refusal left its key free.
  EXPECT_FALSE(Finish("echo d >>fx", "key").replayed);
  EXPECT_THAT(scratch_.Lines("fx"), ElementsAre("a", "b", "c", "d"));
}

TEST_F(Supervised, WithoutAStateDirectoryACommandIsWaitedForAndAKeyIsRefused) {
  scratch_.Write("state", "not a directory");
  EXPECT_TRUE(HasPassed(GetValueOrDie(Run("sleep 0.1", absl::ZeroDuration())).receipt));
  EXPECT_THAT(Finish("seq 100000").receipt.log_error(), ::testing::HasSubstr("cannot create"));
  EXPECT_THAT(Run("echo x >fx", absl::Minutes(1), "key"), FailsWith("cannot create"));
  EXPECT_EQ(scratch_.Read("fx"), "");
}

TEST_F(Supervised, AKeyWhoseReceiptIsDamagedOrGoneIsLostAndNotRunAgain) {
  Receipt receipt = Finish("echo x >>fx", "key").receipt;
  receipt.set_version(2);
  for (const std::string& bytes :
       {std::string(), std::string("\xff\xff"), receipt.SerializeAsString()}) {
    ASSERT_THAT(WriteFile(store_.GetJobDirectory(receipt.id()) + "/receipt", bytes), IsOk());
    EXPECT_EQ(Finish("echo x >>fx", "key").receipt.state(), Receipt::LOST);
  }
  RemoveTree(store_.GetJobDirectory(receipt.id()));
  EXPECT_EQ(Finish("echo x >>fx", "key").receipt.state(), Receipt::LOST);
  EXPECT_EQ(scratch_.Read("fx"), "x\n");
}

TEST_F(Supervised, ASweepDropsTheOldestLogsAndThenExpiredJobsWithTheirKeys) {
  const Receipt older = Finish("printf 12345", "a").receipt;
  const Receipt newer = Finish("printf 12345", "b").receipt;
  const std::string active = Start("read x <gate");
  Store::Sweep(state_, absl::Hours(1), 9);
  EXPECT_FALSE(store_.OpenLog(older, 0).Retains(0));
  EXPECT_TRUE(store_.OpenLog(newer, 0).Retains(0));
  const Report replay = Finish("printf 12345", "a");
  EXPECT_TRUE(replay.replayed && HasPassed(replay.receipt));
  EXPECT_EQ(replay.tails[0].omitted, 5U);

  Store::Sweep(state_, -absl::Hours(1), 9);
  EXPECT_THAT(store_.ListIds(), ElementsAre(active));
  gate_.Send();
  EXPECT_FALSE(Finish("printf 12345", "a").replayed);
}

TEST_F(Supervised, ASweepRemovesOnlyOldScriptsThatNobodyHolds) {
  const auto held = GetValueOrDie(store_.MakeScriptDir());
  const auto abandoned = GetValueOrDie(store_.MakeScriptDir());
  abandoned->lock.Close();
  Store::Sweep(state_, absl::Hours(1), 0);
  EXPECT_TRUE(PathExists(abandoned->path));
  Store::Sweep(state_, -absl::Hours(1), 0);
  EXPECT_FALSE(PathExists(abandoned->path));
  EXPECT_TRUE(PathExists(held->path));
}

TEST_F(Supervised, CancellingAReplayLeavesTheJobRunning) {
  const std::string id =
      GetValueOrDie(Run("read x <gate", absl::ZeroDuration(), "key")).receipt.id();
  std::stop_source cancel;
  cancel.request_stop();
  const Report replay =
      GetValueOrDie(supervisor_.Run(store_, NewReceipt(), "key", [] { return Command(); },
                                    {.stop = cancel.get_token(), .cancelled = cancel.get_token()}));
  EXPECT_TRUE(replay.replayed && IsActive(replay.receipt));
  gate_.Send();
  EXPECT_TRUE(HasPassed(End(id)));
}

TEST_F(Supervised, AnIdCannotNameAnotherDirectory) {
  const std::string id = Finish("true", "key").receipt.id();
  EXPECT_TRUE(store_.Find(id));
  EXPECT_FALSE(store_.Find(id + "/../" + id));
}

}  // namespace
}  // namespace baton::server

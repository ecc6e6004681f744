#include "baton/workflow/hosted.h"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <future>
#include <set>

#include "baton/base/testing/testing.h"
#include "baton/handoff/host.h"
#include "baton/runner/test_engine.h"
#include "baton/sidecar/follower.h"

namespace baton {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

class HostedTest : public testing::Test {
 protected:
  // A new generation's handoff, with the next `capacity` ids.
  Handoff Host(std::string_view script, int capacity = 10, const char* extension = "null") {
    const EngineCommand engine = ShellEngine(absl::StrCat("echo $id >>launches\n", script), "");
    Coordinates host{.exe = engine.argv[0],
                     .child_args = {engine.argv.begin() + 1, engine.argv.end()},
                     .child_id = "demo-{n}",
                     .ids = GetValueOrDie(ReserveIds(dir_.Path("ids"), capacity)),
                     .journal = journal_,
                     .events = dir_.Path("events"),
                     .cwd = dir_.path()};
    host.extensions["baton"] = GetValueOrDie(JsonText::Parse(extension));
    setenv(kHandoffVariable, GetValueOrDie(WriteHandoff(host)).c_str(), 1);
    return GetValueOrDie(Handoff::FromEnvironment()).value();
  }

  static absl::StatusOr<JsonText> Ask(const Handoff& handoff, bool once = false) {
    return baton::Run(handoff, [&](const Workflow& w) { return w.Agent("q", {.once = once}); });
  }

  // Kills a runner while its engine is between `before` and `after`. The engine lives on.
  void Crash(std::string_view before, std::string_view after, bool once = false) {
    const Handoff handoff = Host(absl::StrCat(before, "\necho $$ >ready; read x <gate\n", after));
    const pid_t runner = fork();
    if (runner == 0) _exit(Ask(handoff, once).ok() ? 0 : 1);
    engine_ = ready_.Receive();
    kill(runner, SIGKILL);
    waitpid(runner, nullptr, 0);
  }

  TestDirectory dir_;
  std::string journal_ = dir_.Path("journal");
  Fifo ready_{dir_.Path("ready")};
  Fifo gate_{dir_.Path("gate")};
  std::string engine_;
};

TEST_F(HostedTest, RunsWithinAOneChildReservation) {
  journal_ = "";
  const auto answer = baton::Run(Host(R"(finish '{"answer":"ready"}')", 1), [](const Workflow& w) {
    w.Phase("probe");
    return w.Agent("Are you ready?", {.kind = "echo", .label = "probe:one"});
  });
  EXPECT_EQ(GetValueOrDie(answer).str(), R"({"answer":"ready"})");
  EXPECT_THAT(dir_.Lines("launches"), ElementsAre("demo-1"));
}

TEST_F(HostedTest, AReplayTakesNoIdAndWritesNoPair) {
  ASSERT_THAT(Ask(Host("finish 1")), IsOk());
  EXPECT_THAT(dir_.Read("journal"), HasSubstr(R"("attempt_id":"demo-1")"));
  const Handoff resumed = Host("finish 2");
  EXPECT_EQ(GetValueOrDie(Ask(resumed)).str(), "1");
  EXPECT_EQ(resumed.TakeChildId(), "demo-11");
  EXPECT_EQ(dir_.Lines("events").size(), 2);
  EXPECT_FALSE(PathExists(dir_.Path("journal.launches")));
}

TEST_F(HostedTest, RunningOutOfIdsIsAFailureThatDoesNotStand) {
  const auto twice = [](const Workflow& w) {
    EXPECT_THAT(w.Agent("a"), IsOk());
    return w.Agent("b");
  };
  EXPECT_EQ(AgentFailure(baton::Run(Host("finish 1", 1), twice).status()), Outcome::Kind::kSkipped);
  EXPECT_EQ(dir_.Lines("events").size(), 2);
  EXPECT_THAT(baton::Run(Host("finish 1", 1), twice), IsOk());
}

TEST_F(HostedTest, EachLaunchFindsAnEmptyDirectoryAtANewPath) {
  const Handoff handoff =
      Host(R"(echo "$out" $(ls "${out%/*}") >>seen; [ $id = demo-2 ] && : >"$out.junk"; finish 1)");
  const auto four = [](const Workflow& w) {
    for (const char* prompt : {"a", "b", "c"}) EXPECT_THAT(w.Agent(prompt), IsOk());
    return w.Agent("d");
  };
  ASSERT_THAT(baton::Run(handoff, four), IsOk());
  const std::vector<std::string> seen = dir_.Lines("seen");
  EXPECT_THAT(seen, testing::Each(testing::EndsWith("/result.json")));
  EXPECT_EQ(std::set(seen.begin(), seen.end()).size(), 4);
  EXPECT_FALSE(PathExists(dir_.Path("journal.launches")));
}

TEST_F(HostedTest, KeepsTheHostsLimits) {
  EXPECT_THAT(Ask(Host("finish 1", 1, R"({"max_tokens":0})")), FailsWith("0 tokens"));
  EXPECT_THAT(Ask(Host("finish 1", 1, R"({"max_tokens":"9"})")), FailsWith("`baton.max_tokens`"));
  ASSERT_THAT(Ask(Host("finish 1", 1, R"({"scope":"rev"})")), IsOk());
  EXPECT_THAT(dir_.Read("journal"), HasSubstr(R"("scope":"rev")"));
}

TEST_F(HostedTest, AMissingJournalDirectoryIsFoundBeforeAnyLaunch) {
  journal_ = dir_.Path("missing/journal");
  EXPECT_THAT(Ask(Host("finish 1")), FailsWith("missing/journal"));
  EXPECT_THAT(dir_.Lines("launches"), IsEmpty());
}

TEST_F(HostedTest, AResultThatNeverReachedTheJournalIsAdopted) {
  Crash("finish 7", "", /*once=*/true);
  gate_.Send();
  EXPECT_EQ(GetValueOrDie(Ask(Host("finish 8"), true)).str(), "7");
  EXPECT_EQ(GetValueOrDie(Ask(Host("finish 8"), true)).str(), "7");
  EXPECT_THAT(dir_.Lines("launches"), ElementsAre("demo-1"));
  EXPECT_THAT(dir_.Lines("events"), ElementsAre(HasSubstr("started"), HasSubstr("captured")));
  EXPECT_EQ(GetValueOrDie(ReadJournal(journal_, nullptr)).entries, 1);
}

TEST_F(HostedTest, ResumeWaitsForAChildThatStillLives) {
  Crash("", "finish 7");
  const Handoff handoff = Host("finish 8");
  auto resumed = std::async([&] { return Ask(handoff); });
  EXPECT_EQ(resumed.wait_for(std::chrono::milliseconds(100)), std::future_status::timeout);
  gate_.Send();
  EXPECT_EQ(GetValueOrDie(resumed.get()).str(), "7");
}

TEST_F(HostedTest, ALostCallRunsAgainWithNothingOfItLeft) {
  Crash("setsid sleep 1000 & echo $! >orphan", "");
  gate_.Send();
  EXPECT_EQ(GetValueOrDie(Ask(Host("finish 8"))).str(), "8");
  EXPECT_FALSE(IsRunning(dir_.Lines("orphan").at(0)));
  EXPECT_THAT(dir_.Lines("launches"), ElementsAre("demo-1", "demo-11"));
  EXPECT_THAT(UnfinishedChildren(dir_.Path("events")), IsEmpty());
}

TEST_F(HostedTest, ALostAtMostOnceCallIsInDoubt) {
  Crash("", "", /*once=*/true);
  gate_.Send();
  for (int resume = 0; resume < 2; ++resume) {
    EXPECT_EQ(ErrorKind(Ask(Host("finish 8"), true).status()), WorkflowError::kInDoubt);
  }
  EXPECT_THAT(dir_.Lines("launches"), ElementsAre("demo-1"));
}

TEST(HostedMain, PrintsWhyThereIsNoUsableHost) {
  const auto main = [] { _exit(HostedMain([](const Workflow&) { return absl::OkStatus(); })); };
  setenv(kHandoffVariable, R"({"v":2})", 1);
  EXPECT_EXIT(main(), testing::ExitedWithCode(1),
              "^unusable WORKFLOW_HOST handoff: no `transport`");
  unsetenv(kHandoffVariable);
  EXPECT_EXIT(main(), testing::ExitedWithCode(1), "WORKFLOW_HOST is not set");
}

}  // namespace
}  // namespace baton

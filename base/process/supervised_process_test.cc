#include "baton/base/process/supervised_process.h"

#include <sys/resource.h>
#include <unistd.h>

#include <thread>

#include "baton/base/status.h"
#include "baton/base/testing/testing.h"

namespace baton {
namespace {

using namespace std::chrono_literals;
using enum ProcessResult::Kind;

class SupervisedProcessTest : public testing::TestWithParam<bool> {
 protected:
  SupervisedProcess::Options MakeShellOptions(const std::string& script) {
    return {.spawn = {.argv = {"sh", "-c", script}, .cwd = directory_.path()},
            .on_stdout = [this](std::string_view bytes) { output_ += bytes; },
            .adopt_orphans = GetParam()};
  }
  static SupervisedProcess StartOrDie(SupervisedProcess::Options options) {
    return GetValueOrDie(ToStatus(SupervisedProcess::Start(std::move(options))));
  }

  const TestDirectory directory_;
  const Fifo ready_{directory_.Path("ready")};
  const Fifo gate_{directory_.Path("gate")};
  std::string output_;
};

INSTANTIATE_TEST_SUITE_P(AdoptOrphans, SupervisedProcessTest, testing::Bool());

TEST_P(SupervisedProcessTest, TransfersMoreThanAPipeHolds) {
  const std::string input(3 << 20, 'x');
  for (const char* script : {"cat", "true"}) {
    SupervisedProcess::Options options = MakeShellOptions(script);
    options.input = input;
    EXPECT_TRUE(RunProcess(std::move(options)).ok());
    EXPECT_EQ(output_, input);
  }
}

TEST_P(SupervisedProcessTest, DoesNotWaitForADescendantThatHoldsThePipe) {
  SupervisedProcess process = StartOrDie(MakeShellOptions("read x <gate & echo done"));
  EXPECT_TRUE(process.Run().ok());
  EXPECT_EQ(output_, "done\n");
  EXPECT_TRUE(process.pipes().ReleaseOutputs()[0].valid());
  if (GetParam()) {
    EXPECT_EQ(process.ListOrphans().size(), 1);
  }
  process.Terminate(kKillImmediately);
}

TEST_P(SupervisedProcessTest, ContinuousOutputDoesNotDelayTheTimeout) {
  EXPECT_EQ(RunProcess({.spawn = {.argv = {"yes"}},
                        .on_stdout = [](std::string_view) {},
                        .timeout = 50ms,
                        .adopt_orphans = GetParam()})
                .kind,
            kTimedOut);
}

TEST_P(SupervisedProcessTest, SignalHandlerCanWriteMoreThanAPipeHolds) {
  SupervisedProcess::Options options =
      MakeShellOptions("trap 'head -c 1000000 /dev/zero; exit 0' TERM; echo >ready; read x <gate");
  options.cancel_policy.signal_grace_period = 60s;
  SupervisedProcess process = StartOrDie(std::move(options));
  ready_.Receive();
  std::stop_source stop;
  stop.request_stop();
  EXPECT_EQ(process.Run(stop.get_token()).kind, kCancelled);
  EXPECT_EQ(output_.size(), 1000000);
}

TEST_P(SupervisedProcessTest, TerminatesEveryDescendantAndNothingElse) {
  directory_.Write("ignore_term", "#!/bin/sh\ntrap '' TERM; echo $$ >ready; exec sleep 1000");
  const Subprocess unrelated =
      GetValueOrDie(ToStatus(Subprocess::Spawn({.argv = {"sleep", "1000"}})));
  SupervisedProcess process = StartOrDie(MakeShellOptions(
      "./ignore_term & setsid ./ignore_term & (env -i setsid ./ignore_term &); wait"));
  const std::vector<std::string> descendants = {ready_.Receive(), ready_.Receive(),
                                                ready_.Receive()};

  EXPECT_EQ(process.Terminate({.signal_grace_period = 50ms}).signal, SIGTERM);
  for (const std::string& pid : descendants) EXPECT_FALSE(IsRunning(pid));
  EXPECT_TRUE(IsRunning(std::to_string(unrelated.pid())));
}

TEST_P(SupervisedProcessTest, ChildDoesNotInheritOrphans) {
  SupervisedProcess process = StartOrDie(MakeShellOptions(
      "pid=$(sleep 1000 >&- & echo $!); [ $(cut -d' ' -f4 /proc/$pid/stat) != $$ ] && kill $pid"));
  EXPECT_TRUE(process.Run().ok());
  process.Terminate(kKillImmediately);
}

TEST(SupervisedProcess, ReapsOrphansWhileTheChildRuns) {
  EXPECT_TRUE(
      RunProcess(
          {.spawn =
               {.argv =
                    {"sh", "-c",
                     "pid=$(sleep 1000 >&- & echo $!); kill $pid; while kill -0 $pid; do :; done"},
                .err = kDevNull},
           .timeout = 50s,
           .adopt_orphans = true})
          .ok());
}

TEST(Wait, ObservesAStopRequestWithoutAFreeDescriptor) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto wait_without_descriptors = [] {
    std::stop_source stop;
    std::jthread stopper([&] {
      Wait({}, Deadline::After(50ms));
      stop.request_stop();
    });
    const rlimit limit{3, 3};
    setrlimit(RLIMIT_NOFILE, &limit);
    const WaitResult result = Wait({}, Deadline::Never(), stop.get_token());
    stopper.join();
    _exit(result == WaitResult::kStopped ? 0 : 1);
  };
  EXPECT_EXIT(wait_without_descriptors(), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace baton

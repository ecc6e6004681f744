#include "baton/runner/runner.h"

#include <cstdlib>
#include <future>

#include "baton/base/testing/testing.h"
#include "baton/handoff/host.h"
#include "baton/runner/test_engine.h"
#include "baton/sidecar/sidecar.h"

namespace baton {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using enum Outcome::Kind;

constexpr char kUsage[] =
    R"("steps":2,"usage":{"prompt_tokens":90,"completion_tokens":10,"total_tokens":100,)"
    R"("prompt_cache_hit_tokens":0,"prompt_cache_miss_tokens":90,"cost_usd":0.25})";

class RunnerTest : public testing::Test {
 protected:
  EngineCommand Engine(std::string_view script) { return ShellEngine(script, dir_.path()); }

  EngineCommand Overdue(std::string_view script, absl::Duration grace = absl::Minutes(1)) {
    EngineCommand engine = Engine(script);
    engine.deadline = absl::Milliseconds(20);
    engine.grace = grace;
    return engine;
  }

  absl::StatusOr<Outcome> Run(const EngineCommand& engine, const Call& call = {.kind = "k"}) {
    return ProcessRunner(engine, dir_.Path("events")).Run(call, {}, stop_.get_token());
  }

  Handoff Host(const EngineCommand& engine, IdBlock ids) {
    const std::string document =
        GetValueOrDie(WriteHandoff({.exe = engine.argv[0],
                                    .child_args = {engine.argv.begin() + 1, engine.argv.end()},
                                    .child_id = "demo-{n}",
                                    .ids = ids,
                                    .events = dir_.Path("events"),
                                    .cwd = dir_.path()}));
    setenv(kHandoffVariable, document.c_str(), 1);
    return GetValueOrDie(Handoff::FromEnvironment()).value();
  }

  ChildFinished LastFinish() {
    return std::get<ChildFinished>(ParseSidecarLine(dir_.Lines("events").back()).value());
  }

  TestDirectory dir_;
  std::stop_source stop_;
};

TEST_F(RunnerTest, CapturesAReportAndItsSpend) {
  const Outcome outcome = GetValueOrDie(Run(
      Engine(absl::StrCat(
          R"(printf %s "$request" >seen; reply '"status":"completed","output":{"z":1.0, "a":"\ud83d"},)",
          kUsage, "'")),
      {.kind = "explore", .input = PromptInput("q", "h"), .label = "l"}));
  EXPECT_EQ(outcome.report.str(), R"({"z":1.0,"a":"\ud83d"})");
  EXPECT_EQ(outcome.attempt->id, "cr-1");
  EXPECT_EQ(outcome.attempt->cost_usd, 0.25);
  EXPECT_EQ(
      dir_.Read("seen"),
      R"({"version":1,"request_id":"cr-1","kind":"explore","input":{"query":"q","hints":"h"}})");
  EXPECT_THAT(
      dir_.Lines("events"),
      ElementsAre(
          R"({"event":"agent_started","child":"cr-1","kind":"explore","label":"l"})",
          R"({"event":"agent_finished","child":"cr-1","status":"captured","steps":2,"tokens":100})"));
}

TEST_F(RunnerTest, ClassifiesEveryEnding) {
  const struct {
    const char* script;
    Outcome::Kind kind;
    const char* reason;
    const char* status;
  } rows[] = {
      {"finish null; exit 3", kFinished, "", "captured"},
      {R"(reply '"status":"no_report"')", kNoReport, "", "no_report"},
      {R"(reply '"status":"max_steps_exhausted"')", kMaxSteps, "", "max_steps"},
      {R"(reply '"status":"context_yield","reason":"full"')", kContextYield, "", "context_yield"},
      {R"(reply '"status":"failed","reason":"disk full"')", kFailed, "disk full", "failed"},
      {R"(reply '"status":"aborted","reason":"r"')", kFailed, "aborted: r", "failed"},
      {R"(reply '"status":"interrupted","reason":"r"')", kFailed, "interrupted: r", "failed"},
      {R"(echo '{"status":"completed"}')", kFailed, "exit status 0 and no result", "failed"},
      {"kill -KILL $$", kFailed, "signal SIGKILL", "failed"},
      {R"(echo '{' >"$out")", kFailed, "not JSON", "failed"},
      {R"(mkdir "$out")", kFailed, "Is a directory", "failed"},
      {R"(mkfifo "$out")", kFailed, "empty", "failed"},
      {R"(truncate -s 65M "$out")", kFailed, "limit of 67108864", "failed"},
      {"id=other; finish 1", kFailed, "`request_id`", "failed"}};
  for (const auto& row : rows) {
    SCOPED_TRACE(row.script);
    const Outcome outcome = GetValueOrDie(Run(Engine(row.script)));
    EXPECT_EQ(outcome.kind, row.kind);
    EXPECT_THAT(outcome.reason, HasSubstr(row.reason));
    EXPECT_NE(outcome.attempt->unaccounted, "");
    EXPECT_EQ(Name(LastFinish().status), row.status);
    EXPECT_EQ(LastFinish().unaccounted, outcome.attempt->unaccounted);
  }
}

TEST_F(RunnerTest, ALaunchThatFailsSpendsNothing) {
  const Outcome outcome = GetValueOrDie(Run({.argv = {"no-such-engine", "{result_file}"}}));
  EXPECT_THAT(outcome.reason, HasSubstr("no-such-engine"));
  EXPECT_EQ(outcome.effect, Effect::kNone);
  EXPECT_EQ(outcome.attempt->unaccounted, "");
  EXPECT_EQ(LastFinish().status, ChildStatus::kFailed);
}

TEST_F(RunnerTest, AResultInsideTheGracePeriodCounts) {
  EXPECT_TRUE(GetValueOrDie(Run(Overdue("cat; finish 1"))).finished());
}

TEST_F(RunnerTest, ATimeoutKeepsItsUsage) {
  const Outcome outcome = GetValueOrDie(Run(Overdue(absl::StrCat(
      R"(cat; reply '"status":"failed","reason":"r","baton":{"effect":"ended"},)", kUsage, "'"))));
  EXPECT_EQ(outcome.kind, kTimedOut);
  EXPECT_EQ(outcome.effect, Effect::kUnknown);
  EXPECT_EQ(LastFinish().status, ChildStatus::kTimedOut);
  EXPECT_EQ(LastFinish().tokens, 100);
}

TEST_F(RunnerTest, TheDeadlineCoversARequestThatIsNeverRead) {
  EngineCommand engine = Overdue("", absl::Milliseconds(20));
  engine.argv[2] = "trap '' TERM; sleep 1000";
  EXPECT_EQ(GetValueOrDie(Run(engine, {.input = JsonText::Of(std::string(1 << 20, 'x'))})).kind,
            kTimedOut);
}

TEST_F(RunnerTest, AChildThatClosesItsInputRaisesNoSignal) {
  EngineCommand engine = Engine("");
  engine.argv[2] = "exec <&-";
  EXPECT_EQ(GetValueOrDie(Run(engine, {.input = JsonText::Of(std::string(1 << 20, 'x'))})).kind,
            kFailed);
}

TEST_F(RunnerTest, TheEnginesExitEndsTheCall) {
  const Fifo gate(dir_.Path("gate"));
  EXPECT_TRUE(GetValueOrDie(Run(Engine("(read x <gate) & seq 100000; finish 1"))).finished());
  gate.Send();
}

TEST_F(RunnerTest, CancellationEndsTheTreeAndClosesThePair) {
  const Fifo ready(dir_.Path("ready"));
  auto outcome = std::async([&] {
    return Run(Engine(R"(echo "$out" >path; (setsid env -i sh -c 'echo $$ >ready; sleep 1000' &)
                         cat; finish 1)"));
  });
  const std::string descendant = ready.Receive();
  stop_.request_stop();
  EXPECT_TRUE(absl::IsCancelled(outcome.get().status()));
  EXPECT_FALSE(IsRunning(descendant));
  EXPECT_EQ(LastFinish().status, ChildStatus::kCancelled);
  EXPECT_NE(LastFinish().unaccounted, "");
  EXPECT_FALSE(PathExists(GetDirName(dir_.Lines("path")[0])));
}

TEST_F(RunnerTest, EachLaunchHasAFreshPrivateDirectory) {
  const EngineCommand engine = Engine(R"(echo "$out" >>paths; finish $(stat -c %a "${out%/*}"))");
  EXPECT_EQ(GetValueOrDie(Run(engine)).report.str(), "700");
  EXPECT_EQ(GetValueOrDie(Run(engine)).report.str(), "700");
  const std::vector<std::string> paths = dir_.Lines("paths");
  EXPECT_NE(paths[0], paths[1]);
  EXPECT_FALSE(PathExists(GetDirName(paths[0])));
}

TEST_F(RunnerTest, AKindThatLooksLikeAPlaceholderStaysText) {
  EXPECT_EQ(GetValueOrDie(Run(Engine(R"(finish "\"$kind\"")"), {.kind = "{child}{result_file}"}))
                .report.str(),
            R"("{child}{result_file}")");
}

TEST_F(RunnerTest, HostedRunnersShareOneBlockAndRefusePastIt) {
  const Handoff handoff =
      Host(Engine(R"(echo "$id ${WORKFLOW_HOST-unset}" >>ran; finish 1)"), {5, 2});
  EXPECT_EQ(GetValueOrDie(ProcessRunner(handoff).Run({}, {}, {})).attempt->id, "demo-5");
  EXPECT_EQ(GetValueOrDie(ProcessRunner(handoff).Run({}, {}, {})).attempt->id, "demo-6");

  const Outcome refused = GetValueOrDie(ProcessRunner(handoff).Run({}, {}, {}));
  EXPECT_EQ(refused.kind, kSkipped);
  EXPECT_FALSE(refused.attempt);
  EXPECT_THAT(dir_.Lines("ran"), ElementsAre("demo-5 unset", "demo-6 unset"));
  EXPECT_EQ(dir_.Lines("events").size(), 4);
}

TEST_F(RunnerTest, AnUnwritableSidecarFailsNothing) {
  EXPECT_TRUE(
      GetValueOrDie(ProcessRunner(Engine("finish 1"), "/dev/full").Run({}, {}, {})).finished());
}

}  // namespace
}  // namespace baton

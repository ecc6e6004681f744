#include "baton/workflow/workflow.h"

#include <atomic>
#include <future>
#include <latch>
#include <ranges>

#include "baton/base/testing/testing.h"
#include "baton/workflow/combinators.h"
#include "baton/workflow/recovery.h"
#include "baton/workflow/typed.h"

namespace baton {
namespace {

using ::testing::ElementsAre;
using enum WorkflowError;

struct Verdict {
  bool real = false;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Verdict, real)

// Echoes the prompt, unless the test gives `work`.
struct FakeRunner : Runner {
  absl::StatusOr<Outcome> Run(const Call& call, const Launch&,
                              const std::stop_token& stop) override {
    ++launches;
    if (work) return work(call, stop);
    return Outcome::Finished(JsonText::Of(call.label), {.prompt_tokens = 10, .cost_usd = 0.5});
  }
  absl::StatusOr<bool> IsFresh(const Call&, const Outcome& outcome) override {
    return fresh ? fresh(outcome) : true;
  }

  std::function<absl::StatusOr<Outcome>(const Call&, const std::stop_token&)> work;
  std::function<absl::StatusOr<bool>(const Outcome&)> fresh;
  std::atomic<int> launches = 0;
};

absl::StatusOr<Outcome> UntilCancelled(const std::stop_token& stop) {
  Wait({}, Deadline::Never(), stop);
  return absl::CancelledError("cancelled");
}

absl::StatusOr<JsonText> Ask(const Workflow& workflow, const std::string& prompt) {
  return workflow.Agent(prompt);
}

class WorkflowTest : public testing::Test {
 protected:
  // Starts a new generation on the same journal.
  const Workflow& Resume(WorkflowOptions options = {}) {
    workflow_.reset();
    journal_.reset();
    journal_ = GetValueOrDie(Journal::Open(dir_.Path("journal")));
    options.journal = journal_.get();
    runner_.launches = 0;
    return workflow_.emplace(GetValueOrDie(Workflow::Open(runner_, options)));
  }

  void Always(const Outcome& outcome) {
    runner_.work = [=](const Call&, const std::stop_token&) { return outcome; };
  }

  std::vector<Entry> Entries() {
    std::vector<Entry> entries;
    EXPECT_THAT(
        ReadJournal(journal_->path(), [&](const Entry& entry) { entries.push_back(entry); }),
        IsOk());
    return entries;
  }

  TestDirectory dir_;
  FakeRunner runner_;
  std::unique_ptr<Journal> journal_;
  std::optional<Workflow> workflow_;
};

TEST_F(WorkflowTest, AReplayCostsAndWritesNothing) {
  ASSERT_THAT(Resume().Agent("q"), IsOk());
  EXPECT_EQ(workflow_->GetTotals().usage.tokens, 10);
  const std::string before = dir_.Read("journal");
  EXPECT_EQ(GetValueOrDie(Resume({.budget = {.max_calls = 0}}).Agent("q", {.label = "new"})).str(),
            "\"q\"");
  EXPECT_EQ(workflow_->GetTotals().calls_replayed, 1);
  EXPECT_EQ(workflow_->GetTotals().calls_made + workflow_->GetTotals().usage.tokens, 0);
  EXPECT_EQ(dir_.Read("journal"), before);
}

TEST_F(WorkflowTest, SecondWorkflowOnOneJournalReplaysFinishedCalls) {
  ASSERT_THAT(Resume().Agent("q", {.once = true}), IsOk());
  for (int i = 0; i < 2; ++i) {
    const Workflow second = GetValueOrDie(Workflow::Open(runner_, {.journal = journal_.get()}));
    EXPECT_THAT(second.Agent("q", {.once = true}), IsOk());
  }
  EXPECT_EQ(runner_.launches, 1);
}

TEST_F(WorkflowTest, EveryWorkflowOnOneJournalStopsForALaunchInDoubt) {
  Resume();
  const Workflow earlier = GetValueOrDie(Workflow::Open(runner_, {.journal = journal_.get()}));
  Always({.kind = Outcome::Kind::kTimedOut});
  ASSERT_EQ(ErrorKind(workflow_->Agent("q", {.once = true}).status()), kInDoubt);
  const Workflow later = GetValueOrDie(Workflow::Open(runner_, {.journal = journal_.get()}));
  EXPECT_EQ(ErrorKind(earlier.Agent("q", {.once = true}).status()), kInDoubt);
  EXPECT_EQ(ErrorKind(later.Agent("q", {.once = true}).status()), kInDoubt);
  EXPECT_EQ(runner_.launches, 1);
}

TEST_F(WorkflowTest, SecondWorkflowDoesNotRecoverARunningLaunch) {
  auto pending = std::get<PendingCall>(GetValueOrDie(Resume().BeginCall({}, {.once = true})));
  EXPECT_THAT(GetValueOrDie(Workflow::Open(runner_, {.journal = journal_.get()})).GetHaltStatus(),
              IsOk());
  EXPECT_THAT(GetValueOrDie(pending.CommitOutcome(Outcome::Finished({}))).ToStatus(), IsOk());
}

TEST_F(WorkflowTest, AbandonedAtMostOnceCallIsInDoubt) {
  ASSERT_THAT(Resume().BeginCall({}, {.once = true}), IsOk());
  EXPECT_EQ(ErrorKind(Resume().GetHaltStatus()), kInDoubt);
}

TEST_F(WorkflowTest, UnknownOutcomeWithAResumeTokenSuspendsTheLaunch) {
  auto pending = std::get<PendingCall>(GetValueOrDie(Resume().BeginCall({}, {.once = true})));
  ASSERT_THAT(pending.SaveResumeToken(JsonText::Of("job")), IsOk());
  EXPECT_EQ(GetValueOrDie(pending.CommitOutcome(Outcome::Failed("no reply"))).launch_state,
            LaunchState::kSuspended);
  EXPECT_EQ(ErrorKind(Resume().Agent("other").status()), kInDoubt);

  Resume({.halt_if_in_doubt = false});
  const Intent suspended = GetValueOrDie(journal_->GetHistory()).suspended.at(0);
  EXPECT_EQ(suspended.resume_token, JsonText::Of("job"));
  ASSERT_THAT(GetValueOrDie(workflow_->ResumeCall(suspended)).CommitOutcome(Outcome::Finished({})),
              IsOk());
  EXPECT_TRUE(GetValueOrDie(Resume().ExecuteCall({})).replayed);
}

TEST(Decode, PreservesOrRejectsEveryInteger) {
  const auto parse = [](const char* text) { return GetValueOrDie(JsonText::Parse(text)); };
  EXPECT_THAT(Decode<uint64_t>(parse("18446744073709551557")),
              absl_testing::IsOkAndHolds(18446744073709551557U));
  EXPECT_THAT(Decode<std::set<int>>(parse("[2, 1.0]")), IsOk());
  EXPECT_THAT(Decode<int64_t>(parse("9223372036854775809")), FailsWith("does not fit"));
  EXPECT_THAT(Decode<std::vector<uint64_t>>(parse("[1, -1]")), FailsWith("does not fit"));
  EXPECT_THAT((Decode<std::map<std::string, int>>(parse(R"({"a": 1.5})"))),
              FailsWith("does not fit"));
}

TEST_F(WorkflowTest, ReplayGoesByIdentityAndNotByOrder) {
  runner_.work = [](const Call& call, const std::stop_token&) {
    return call.label == "a" ? Outcome::Failed("no") : Outcome::Finished({});
  };
  ASSERT_THAT(FanOut(Resume(), std::vector<std::string>{"a", "b", "b", "c"}, Ask), IsOk());
  ASSERT_THAT(FanOut(Resume(), std::vector<std::string>{"c", "b", "b", "a"}, Ask), IsOk());
  EXPECT_EQ(runner_.launches, 1);
}

TEST_F(WorkflowTest, AnotherScopeReplaysNothing) {
  ASSERT_THAT(Resume({.replay_scope = "rev1"}).Agent("q"), IsOk());
  ASSERT_THAT(Resume({.replay_scope = "rev2"}).Agent("q"), IsOk());
  EXPECT_EQ(runner_.launches, 1);
}

TEST_F(WorkflowTest, TheDefaultLabelIsTheStartOfThePrompt) {
  EXPECT_EQ(GetDefaultLabel("first\r\nsecond"), "first");
  EXPECT_EQ(GetDefaultLabel(std::string(47, 'x') + "😀😀"), std::string(47, 'x') + "😀");
}

TEST_F(WorkflowTest, ARefusalStandsAndIsNotRetried) {
  Always(Outcome::Skipped());
  Resume();
  const auto refused = Retry(*workflow_, {}, [&] { return workflow_->Agent("q"); });
  EXPECT_EQ(AgentFailure(refused.status()), Outcome::Kind::kSkipped);
  EXPECT_EQ(runner_.launches, 1);
  EXPECT_EQ(ErrorKind(Resume().Agent("q").status()), kAgentFailed);
  EXPECT_EQ(runner_.launches, 0);
}

TEST_F(WorkflowTest, AVetoedCandidateStaysUsedAndAFailedCheckGivesItBack) {
  Resume();
  for (const char* label : {"stale", "good"})
    ASSERT_THAT(workflow_->Agent("q", {.label = label}), IsOk());
  runner_.fresh = [](const Outcome&) { return absl::UnavailableError("registry down"); };
  EXPECT_THAT(Resume().Agent("q"), FailsWith("registry down"));
  std::vector<std::string> asked;
  runner_.fresh = [&](const Outcome& outcome) {
    return asked.emplace_back(outcome.report.str()) == "\"good\"";
  };
  EXPECT_EQ(GetValueOrDie(workflow_->Agent("q")).str(), "\"good\"");
  EXPECT_EQ(GetValueOrDie(workflow_->Agent("q")).str(), "\"q\"");
  EXPECT_THAT(asked, ElementsAre("\"stale\"", "\"good\""));
}

TEST_F(WorkflowTest, AReportOfTheWrongTypeRunsAgainOnResume) {
  EXPECT_THAT(AgentAs<Verdict>(Resume(), "q"), FailsWith("rejected"));
  Always(Outcome::Finished(GetValueOrDie(JsonText::Parse(R"({"real":true})"))));
  EXPECT_TRUE(GetValueOrDie(AgentAs<Verdict>(Resume(), "q")).real);
  EXPECT_TRUE(GetValueOrDie(AgentAs<Verdict>(Resume(), "q")).real);
  EXPECT_EQ(runner_.launches, 0);
}

TEST_F(WorkflowTest, AFinishedAtMostOnceCallIsNotRepeatedForItsReport) {
  const auto attempt = [&] { return AgentAs<Verdict>(*workflow_, "q", {.once = true}); };
  EXPECT_THAT(Retry(Resume(), {}, attempt), FailsWith("rejected"));
  EXPECT_THAT(Retry(Resume(), {}, attempt), FailsWith("rejected"));
  EXPECT_EQ(Entries().size(), 1);
}

TEST_F(WorkflowTest, BudgetsStopLaunchesAndCountEveryGeneration) {
  ASSERT_THAT(Resume({.budget = {.max_calls = 1}}).Agent("a"), IsOk());
  EXPECT_EQ(ErrorKind(workflow_->Agent("b").status()), kAllowanceExhausted);
  ASSERT_THAT(Resume({.budget = {.max_tokens = 15}}).Agent("b"), IsOk());
  EXPECT_THAT(workflow_->Agent("c"), FailsWith("15 tokens"));
  EXPECT_THAT(Resume({.budget = {.max_cost_usd = 1}}).Agent("c"), FailsWith("$1"));
  Always(Outcome::Finished({}));
  ASSERT_THAT(Resume({.budget = {.max_cost_usd = 9}}).Agent("c"), IsOk());
  EXPECT_THAT(workflow_->Agent("d"), FailsWith("cost of a call is unknown"));
  EXPECT_THAT(workflow_->Agent("d", {.unmetered = true}), IsOk());
}

TEST_F(WorkflowTest, FailedAttemptsCount) {
  Always({.kind = Outcome::Kind::kMaxSteps, .attempt = Attempt{.completion_tokens = 7}});
  Resume();
  EXPECT_THAT(Retry(*workflow_, {.retries = 2, .delay = {}}, [&] { return workflow_->Agent("q"); }),
              FailsWith("agent 'q' failed: ran out of steps"));
  EXPECT_EQ(workflow_->GetTotals().calls_failed, 3);
  EXPECT_EQ(workflow_->GetTotals().usage.tokens, 21);
}

TEST_F(WorkflowTest, CancellationIsNotJournalledAndAQueuedCallCostsNothing) {
  std::stop_source stop;
  std::latch running(1);
  std::string events;
  runner_.work = [&](const Call&, const std::stop_token& token) {
    running.count_down();
    return UntilCancelled(token);
  };
  Resume({.max_concurrent = 1,
          .on_event = [&](const WorkflowEvent& e) { events += "PLSFR"[static_cast<int>(e.type)]; },
          .stop = stop.get_token()});
  workflow_->Phase("p");
  workflow_->Log("m");
  auto first = std::async([&] { return workflow_->Agent("a"); });
  running.wait();
  auto queued = std::async([&] { return workflow_->Agent("b"); });
  stop.request_stop();
  EXPECT_TRUE(absl::IsCancelled(first.get().status()));
  EXPECT_TRUE(absl::IsCancelled(queued.get().status()));
  EXPECT_EQ(events, "PLSF");
  EXPECT_EQ(workflow_->GetTotals().calls_made, 1);
  EXPECT_EQ(Entries().size(), 0);
}

TEST_F(WorkflowTest, ACallBelongsToThePhaseInWhichItWasIssued) {
  runner_.work = [&](const Call&, const std::stop_token&) {
    workflow_->Phase("later");
    return Outcome::Finished({});
  };
  Resume().Phase("survey");
  ASSERT_THAT(workflow_->Agent("q"), IsOk());
  EXPECT_EQ(Entries().at(0).phase, "survey");
}

TEST_F(WorkflowTest, ASettledAtMostOnceFailureRunsAgain) {
  for (const Effect effect : {Effect::kNone, Effect::kEnded}) {
    Always(Outcome::Failed("no", effect));
    EXPECT_EQ(ErrorKind(Resume().Agent("q", {.once = true}).status()), kAgentFailed);
    EXPECT_EQ(runner_.launches, 1);
  }
}

TEST_F(WorkflowTest, ADoubtStopsEverythingUntilAPersonDecides) {
  ASSERT_THAT(Resume().Agent("before"), IsOk());
  Always({.kind = Outcome::Kind::kTimedOut});
  const auto deploy = [&] { return workflow_->Agent("deploy", {.once = true}); };
  EXPECT_EQ(ErrorKind(Retry(*workflow_, {}, deploy).status()), kInDoubt);
  EXPECT_EQ(ErrorKind(workflow_->Agent("after").status()), kInDoubt);

  EXPECT_THAT(Resume().Agent("before"), IsOk());
  EXPECT_THAT(deploy(), FailsWith("'deploy' is in doubt"));
  EXPECT_EQ(runner_.launches, 0);

  ASSERT_THAT(ResolveAsRerun(*journal_, journal_->GetHistory().value().in_doubt.at(0)), IsOk());
  Resume();
  EXPECT_EQ(ErrorKind(deploy().status()), kInDoubt);
  EXPECT_EQ(runner_.launches, 1);

  Resume();
  ASSERT_THAT(ResolveAsPassed(*journal_, journal_->GetHistory().value().in_doubt.at(0)), IsOk());
  Resume();
  EXPECT_THAT(deploy(), IsOk());
  EXPECT_EQ(runner_.launches, 0);
}

TEST_F(WorkflowTest, NothingLaunchesOnAJournalThatCannotBeWritten) {
  struct FullDisk : Disk {
    absl::Status Append(int, std::string_view) override { return absl::InternalError("disk full"); }
  } disk;
  const auto journal = GetValueOrDie(Journal::Open(dir_.Path("full"), disk));
  const Workflow workflow = GetValueOrDie(Workflow::Open(runner_, {.journal = journal.get()}));
  EXPECT_THAT(FanOut(workflow, std::vector<std::string>{"a", "b"}, Ask), FailsWith("disk full"));
  EXPECT_EQ(runner_.launches, 0);
}

TEST_F(WorkflowTest, FanOutRunsAsManyAtOnceAsAllowed) {
  std::latch together(3);
  runner_.work = [&](const Call& call, const std::stop_token&) {
    together.arrive_and_wait();
    return call.label == "b" ? Outcome::Failed("no") : Outcome::Finished(JsonText::Of(call.label));
  };
  const auto results = GetValueOrDie(
      FanOut(Resume({.max_concurrent = 3}), std::vector<std::string>{"a", "b", "c"}, Ask));
  EXPECT_THAT(GetValueOrDie(Collect(results, 2)),
              ElementsAre(JsonText::Of("a"), JsonText::Of("c")));
  EXPECT_THAT(Collect(results, 3), FailsWith("need 3, have 2 of 3"));
  EXPECT_THAT(AllOk(results), FailsWith("agent 'b' failed"));
  const auto is_c = [](const JsonText& report) { return report == JsonText::Of("c"); };
  EXPECT_EQ(ErrorKind(Quorum(results, 2, is_c).status()), kQuorumNotReached);
}

TEST_F(WorkflowTest, FailFastCancelsSiblingsAndStartsNoMore) {
  std::latch together(2);
  runner_.work = [&](const Call& call, const std::stop_token& stop) {
    together.arrive_and_wait();
    return call.label == "b" ? Outcome::Failed("no") : UntilCancelled(stop);
  };
  EXPECT_THAT(
      FanOutFailFast(Resume({.max_concurrent = 2}), std::vector<std::string>{"a", "b", "c"}, Ask),
      FailsWith("agent 'b' failed"));
  EXPECT_EQ(runner_.launches, 2);
}

TEST_F(WorkflowTest, NoPolicySwallowsACancellation) {
  const std::vector<absl::StatusOr<int>> results = {1, absl::CancelledError("cancelled")};
  EXPECT_TRUE(absl::IsCancelled(Collect(results, 1).status()));
}

TEST_F(WorkflowTest, NestedFanOutsUseABoundedNumberOfThreads) {
  std::atomic<int> running = 0;
  std::atomic<bool> too_many = false;
  const Workflow workflow = GetValueOrDie(Workflow::Open(runner_, {.max_concurrent = 3}));
  const auto inner = [&](const Workflow& w, int) {
    if (++running > 3) too_many = true;
    absl::StatusOr<JsonText> report = w.Agent("q");
    --running;
    return report;
  };
  const auto outer = [&](const Workflow& w, int) {
    return FanOutFailFast(w, std::views::iota(0, 200), inner);
  };
  EXPECT_EQ(GetValueOrDie(FanOutFailFast(workflow, std::views::iota(0, 100), outer)).size(), 100);
  EXPECT_EQ(runner_.launches, 20000);
  EXPECT_FALSE(too_many);
}

}  // namespace
}  // namespace baton

#include "baton/execution_view/host.h"

#include <deque>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "baton/base/testing/testing.h"

namespace baton::execution_view {
namespace {

using enum Outcome;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr char kPassedJob[] =
    R"({"execution": {"state": "completed", "outcome": "passed", "exit_code": 0, "job_id": "j1"}})";
constexpr char kPendingJob[] =
    R"({"execution": {"state": "running", "outcome": "pending", "job_id": "j1",
    "next": {"tool": "run_shell", "arguments": {}, "follow_up_kind": "fallback_recovery"}}})";
constexpr char kReady[] = R"({"wait_state": "ready"})";
constexpr char kDeadline[] = R"({"wait_state": "deadline"})";

Json Reply(std::string_view output, bool success = true) {
  return {{"success", success}, {"output", GetValueOrDie(ParseJson(output))}, {"error", nullptr}};
}

std::string Batch(std::string_view items) { return absl::StrCat(R"({"items": [)", items, "]}"); }

// A server that answers from a script, and a clock that moves by what each call says it will wait.
class Following : public ::testing::Test {
 protected:
  Reading Run(absl::Duration budget, std::deque<std::string> script) {
    const auto call = [&](std::string_view tool, const Json& arguments) -> absl::StatusOr<Json> {
      const int seconds = arguments.value("wait_secs", 0);
      calls_.push_back(absl::StrCat(tool, " ", seconds));
      last_arguments_ = arguments;
      now_ += absl::Seconds(seconds) + latency_;
      if (script.empty()) return absl::AbortedError("connection lost");
      const Json reply = Reply(script.front());
      script.pop_front();
      return absl::StatusOr<Json>(std::in_place, reply);
    };
    return Follow(ReadCommand(Reply(kPendingJob)), budget, {call, [this] { return now_; }});
  }

  absl::Duration now_;
  absl::Duration latency_;
  std::vector<std::string> calls_;
  Json last_arguments_;
};

TEST(Reading, AMissingExecutionIsNeverAPass) {
  for (const char* output :
       {"{}", "null", R"({"exit_code": 0, "status": "completed"})", R"({"execution": "passed"})"}) {
    const Reading reading = ReadCommand(Reply(output));
    EXPECT_EQ(reading.outcome, kUnknown) << output;
    EXPECT_THAT(reading.reason, HasSubstr("no `execution`"));
  }
}

TEST(Reading, APassNeedsItsEvidence) {
  EXPECT_EQ(ReadCommand(Reply(kPassedJob)).outcome, kPassed);
  EXPECT_EQ(ReadCommand(Reply(kPassedJob, /*success=*/false)).outcome, kUnknown);
  for (const char* key : {"state", "outcome", "exit_code"}) {
    for (const Json& value : {Json(), Json(1), Json("running")}) {
      Json reply = Reply(kPassedJob);
      reply["output"]["execution"][key] = value;
      EXPECT_EQ(ReadCommand(reply).outcome, kUnknown) << reply;
    }
  }
}

TEST(Reading, AFailureKeepsItsCodeAndDetails) {
  Json reply = Reply(R"({"execution": {"state": "completed", "outcome": "failed", "exit_code": 7},
                         "details": {"stderr_tail": "boom"}})",
                     /*success=*/false);
  reply["error"] = "exit status 7";
  const Reading reading = ReadCommand(reply);
  EXPECT_EQ(reading.outcome, kFailed);
  EXPECT_EQ(reading.exit_code, 7);
  EXPECT_EQ(Get(reading.details, "stderr_tail"), "boom");
  EXPECT_EQ(reading.reason, "exit status 7");
}

TEST(Reading, PendingNeedsAJob) {
  EXPECT_EQ(
      ReadCommand(Reply(R"({"execution": {"state": "running", "outcome": "pending"}})")).outcome,
      kUnknown);
}

TEST(Reading, AnOrdinaryHandoffStillNamesItsJob) {
  const Reading reading =
      ReadCommand(Reply(R"({"continuation": {"arguments": {"items": [{"job_id": "j1"}]}}})"));
  EXPECT_EQ(reading.outcome, kUnknown);
  EXPECT_EQ(reading.job_id, "j1");
}

TEST(Reading, OnlyTheExactJobCounts) {
  EXPECT_EQ(ReadJob(Reply(Batch(kPassedJob)), "j1").outcome, kPassed);
  EXPECT_EQ(ReadJob(Reply(Batch(kPassedJob)), "j2").outcome, kUnknown);
  EXPECT_EQ(ReadJob(Reply(Batch(absl::StrCat(kPassedJob, ",", kPendingJob))), "j1").outcome,
            kUnknown);
}

TEST(Reading, DamagingAnyValueOfAReplyNeverMakesAPassOrThrows) {
  std::mt19937 random(7);
  const Json values = GetValueOrDie(ParseJson(R"([null, true, 0, "x", [], [1], {}, {"a": 1}])"));
  const Json pending = Reply(Batch(kPendingJob));
  const Json leaves = pending.flatten();
  for (int i = 0; i < 500; ++i) {
    Json::json_pointer where(
        std::next(leaves.begin(), static_cast<int>(random() % leaves.size())).key());
    while (!where.empty() && random() % 2 == 0) where.pop_back();
    Json reply = pending;
    reply[where] = values[random() % values.size()];
    EXPECT_NE(ReadJob(reply, "j1").outcome, kPassed) << reply;
    EXPECT_NE(ReadCommand(reply).outcome, kPassed) << reply;
    const Json& output = Get(reply, "output");
    EXPECT_NE(ReadJob(ToJson(PresentObservation({true, output}, View::kCompact)), "j1").outcome,
              kPassed);
  }
}

TEST_F(Following, WaitsAndThenObservesThatJob) {
  EXPECT_EQ(Run(absl::InfiniteDuration(), {kDeadline, kReady, Batch(kPassedJob)}).outcome, kPassed);
  EXPECT_THAT(calls_, ElementsAre("wait_for_job_readiness 45", "wait_for_job_readiness 45",
                                  "observe_jobs 0"));
  EXPECT_EQ(Dump(last_arguments_["items"]), R"([{"job_id":"j1"}])");
  EXPECT_EQ(last_arguments_["_wc"]["compact_execution"], true);
}

TEST_F(Following, MakesNoCallWithoutABudget) {
  EXPECT_EQ(Run(absl::ZeroDuration(), {}).outcome, kPending);
  EXPECT_THAT(calls_, ElementsAre());
}

TEST_F(Following, HandsBackTheJobWhenTheBudgetEnds) {
  latency_ = absl::Milliseconds(500);
  const Reading reading = Run(absl::Seconds(50), {kDeadline, kDeadline});
  EXPECT_EQ(reading.outcome, kPending);
  EXPECT_EQ(reading.job_id, "j1");
  EXPECT_THAT(calls_, ElementsAre("wait_for_job_readiness 45", "wait_for_job_readiness 4"));
  EXPECT_LE(now_, absl::Seconds(50));
}

TEST_F(Following, ReadinessAloneIsNoPass) {
  const Reading reading = Run(
      absl::Seconds(5),
      {R"({"wait_state": "ready", "ready": [{"outcome": "succeeded"}]})",
       Batch(
           R"({"execution": {"state": "completed", "outcome": "passed", "exit_code": 0, "job_id": "j2"}})")});
  EXPECT_EQ(reading.outcome, kUnknown);
  EXPECT_EQ(reading.job_id, "j1");
}

TEST_F(Following, ALostConnectionIsUnknownAndNothingIsSentAgain) {
  const Reading reading = Run(absl::Seconds(5), {});
  EXPECT_EQ(reading.outcome, kUnknown);
  EXPECT_EQ(reading.job_id, "j1");
  EXPECT_THAT(reading.call_status, FailsWith("connection lost"));
  EXPECT_EQ(calls_.size(), 1U);
}

TEST_F(Following, PassesOnEveryOuterKey) {
  const Reading reading = Run(
      absl::Minutes(5),
      {R"({"wait_state": "deadline", "operator_messages": 1})",
       R"({"wait_state": "ready", "operator_messages": 2})",
       R"({"job_attention": 3, "items": [{"execution": {"job_id": "j1"}, "from_the_future": 4}]})"});
  std::vector<std::string> seen;
  seen.reserve(reading.outer.size());
  for (const OuterKey& key : reading.outer) seen.push_back(key.name + Dump(key.value));
  EXPECT_THAT(seen, ElementsAre("operator_messages1", "operator_messages2", "job_attention3",
                                "from_the_future4"));
}

}  // namespace
}  // namespace baton::execution_view

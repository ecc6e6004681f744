#include "baton/execution_view/execution_view.h"

#include <functional>
#include <string>
#include <vector>

#include "baton/base/testing/testing.h"

namespace baton::execution_view {
namespace {

using enum Outcome;

Json J(std::string_view text) { return GetValueOrDie(ParseJson(text)); }

Json With(Json object, std::string_view changes) {
  object.update(J(changes));
  return object;
}

ToolResult ExitZero(std::string_view changes = "{}") {
  return {true, With(J(R"({"execution_state": "completed", "command_started": true,
      "command_completed": true, "command_ok": true, "terminal": true, "promoted_to_job": false,
      "exit_code": 0, "failure_kind": null, "tool_failure": false, "job_id": null,
      "job_status": null, "duration_ms": 3, "stdout_tail": "", "stdout_lines": 0,
      "stdout_truncated": false})"),
                     changes)};
}

ToolResult Failure(std::string_view changes) {
  return {false, With(ExitZero(R"({"command_ok": false})").output, changes), "it failed"};
}

ToolResult Handoff() {
  return {true, J(R"({"execution_state": "running", "job_id": "j1", "observation_token": "t1",
      "terminal": false, "promoted_to_job": true, "continuation": {"tool": "observe_jobs",
      "arguments": {"items": [{"job_id": "j1", "after_observation_token": "t1"}]},
      "follow_up_kind": "fallback_recovery"}})")};
}

Json Item(std::string_view status, bool terminal, const Json& exit_code,
          std::string_view changes = "{}") {
  const Json job = {{"status", status}, {"terminal", terminal}, {"exit_code", exit_code}};
  return {{"index", 0},       {"job_id", "j1"},
          {"success", true},  {"output", With(job, changes)},
          {"error", nullptr}, {"error_kind", nullptr}};
}

Json Finished(std::string_view changes = "{}") { return Item("completed", true, 0, changes); }

Json Compact(ToolResult canonical) {
  return PresentCommand(std::move(canonical), View::kCompact).output;
}

Json Observed(const std::vector<Json>& items, View view, size_t budget = kResultBudget) {
  Json batch = J(R"({"wait": {"outcome": "immediate", "waited_ms": 0}, "failed_count": 0,
                     "output_truncated": false})");
  batch["items"] = items;
  return PresentObservation({true, batch}, view, budget).output;
}

TEST(Command, ExitZeroPasses) {
  EXPECT_EQ(Compact(ExitZero()),
            J(R"({"execution": {"state": "completed", "outcome": "passed", "exit_code": 0}})"));
  EXPECT_EQ(PresentCommand(ExitZero(), View::kOrdinary).output, Json::object());
}

TEST(Command, ContradictoryEvidenceIsUnknown) {
  for (const char* change :
       {R"({"execution_state": "pending"})", R"({"execution_state": "outcome_unknown"})",
        R"({"command_started": false})", R"({"command_completed": false})",
        R"({"command_ok": false})", R"({"terminal": false})", R"({"promoted_to_job": true})",
        R"({"exit_code": 1})", R"({"job_id": "j1"})", R"({"tool_failure": true})",
        R"({"passed": false})", R"({"failure_kind": "timeout"})",
        R"({"recovery_state": "recovering"})", R"({"validation": {"passed": false}})"}) {
    EXPECT_EQ(DecideCommand(ExitZero(change)), kUnknown) << change;
  }
}

TEST(Command, MissingEvidenceIsUnknown) {
  for (const char* key : {"execution_state", "command_started", "command_completed", "command_ok",
                          "terminal", "promoted_to_job", "exit_code"}) {
    ToolResult result = ExitZero();
    result.output.erase(key);
    EXPECT_EQ(DecideCommand(result), kUnknown) << key;
  }
}

TEST(Command, AnUnsuccessfulCallFailsWhateverItsExitCode) {
  EXPECT_EQ(DecideCommand({false, ExitZero().output}), kFailed);
}

TEST(Command, OneThatNeverStartedFails) {
  for (const char* output :
       {R"({"execution_state": "not_started"})", R"({"dispatch_certainty": "not_started"})",
        R"({"error_kind": "permission_denied"})"}) {
    EXPECT_EQ(DecideCommand({false, J(output)}), kFailed) << output;
  }
  EXPECT_EQ(Compact({false, Json::object()}),
            J(R"({"execution": {"state": "unknown", "outcome": "unknown"}})"));
}

TEST(Command, AHandoffIsPendingAndItsNextCallCarriesTheOptIn) {
  Json next = Handoff().output["continuation"];
  EXPECT_EQ(PresentCommand(Handoff(), View::kOrdinary).output,
            Json({{"execution_state", "pending"}, {"continuation", next}}));
  OptIn(next["arguments"]);
  Json expected = J(R"({"execution": {"state": "running", "outcome": "pending", "job_id": "j1"}})");
  expected["execution"]["next"] = next;
  EXPECT_EQ(Compact(Handoff()), expected);
}

TEST(Command, OutputGoesToDetails) {
  EXPECT_EQ(Compact(ExitZero(R"({"stdout_tail": "hi", "stdout_truncated": true})"))["details"],
            J(R"({"stdout_tail": "hi", "stdout_truncated": true})"));
}

TEST(Command, OuterKeysStayBesideExecution) {
  for (const std::string_view key : kOuterKeys) {
    ToolResult result = ExitZero();
    result.output[key] = "read me";
    Json view = Compact(result);
    EXPECT_EQ(view[key], "read me");
    EXPECT_FALSE(view.contains("details"));
  }
}

TEST(Command, ANonzeroExitKeepsItsEvidence) {
  Json view = Compact(Failure(R"({"exit_code": 1, "failure_kind": "command_exit_nonzero",
                                  "stdout_tail": "out", "stderr_tail": "err"})"));
  EXPECT_EQ(view["execution"], J(R"({"state": "completed", "outcome": "failed", "exit_code": 1})"));
  EXPECT_EQ(view["details"], With(view["details"], R"({"failure_kind": "command_exit_nonzero",
      "tool_failure": false, "stdout_tail": "out", "stderr_tail": "err", "terminal": true})"));
  EXPECT_FALSE(view["details"].contains("exit_code"));
}

TEST(Command, ATimeoutHasNoExitCode) {
  Json view = Compact(
      Failure(R"({"execution_state": "timed_out", "exit_code": null, "failure_kind": "timeout"})"));
  EXPECT_EQ(view["execution"], J(R"({"state": "timed_out", "outcome": "failed"})"));
  EXPECT_EQ(view["details"]["failure_kind"], "timeout");
  EXPECT_TRUE(view["details"].contains("exit_code"));
}

TEST(Budget, AViewThatDoesNotFitGivesWayToTheWholeOrdinaryResult) {
  ToolResult result = PresentCommand(Failure(R"({"exit_code": 1})"), View::kOrdinary);
  result.output["stdout_tail"] = std::string(kResultBudget - Dump(ToJson(result)).size(), 'x');
  ASSERT_EQ(Dump(ToJson(result)).size(), 524288U);
  EXPECT_TRUE(Compact(result) == result.output);
}

TEST(Budget, IsInclusiveAndLeavesOutANullError) {
  const size_t size = Dump({{"success", true}, {"output", Compact(ExitZero())}}).size();
  EXPECT_TRUE(PresentCommand(ExitZero(), View::kCompact, size).output.contains("execution"));
  EXPECT_EQ(PresentCommand(ExitZero(), View::kCompact, size - 1).output, Json::object());
  EXPECT_EQ(Observed({Finished(), Finished()}, View::kCompact, 100),
            Observed({Finished(), Finished()}, View::kOrdinary));
}

TEST(Job, FollowsItsStatus) {
  EXPECT_EQ(DecideJob(Finished()), kPassed);
  EXPECT_EQ(DecideJob(Item("completed", true, 1)), kFailed);
  EXPECT_EQ(DecideJob(Item("failed", true, 1)), kFailed);
  EXPECT_EQ(DecideJob(Item("completed", true, nullptr)), kUnknown);
  EXPECT_EQ(DecideJob(Item("completed", false, 0)), kUnknown);
  EXPECT_EQ(DecideJob(Item("lost", true, 0)), kUnknown);
  EXPECT_EQ(DecideJob(Item("recovering", false, nullptr)), kUnknown);
  for (const char* status : {"queued", "agent_queued", "started", "running", "stop_requested"}) {
    EXPECT_EQ(DecideJob(Item(status, false, nullptr)), kPending) << status;
  }
  for (const char* status : {"stopped", "timeout", "timed_out", "cancelled"}) {
    EXPECT_EQ(DecideJob(Item(status, true, nullptr)), kFailed) << status;
  }
}

TEST(Job, AFailedValidationFails) {
  EXPECT_EQ(DecideJob(Finished(R"({"validation": {"passed": false}})")), kFailed);
  EXPECT_EQ(DecideJob(Finished(R"({"validation": {"passed": true}})")), kPassed);
}

TEST(Job, AnyDoubtIsUnknown) {
  for (const char* change :
       {R"({"command_execution_state": "outcome_unknown"})", R"({"recovery_state": "recovering"})",
        R"({"recovery_state": "reconciled"})", R"({"failure_kind": "x"})", R"({"error_kind": "x"})",
        R"({"tool_failure": true})", R"({"passed": false})",
        R"({"validation": {"passed": null}})"}) {
    EXPECT_EQ(DecideJob(Finished(change)), kUnknown) << change;
  }
  for (const char* change : {R"({"success": false})", R"({"error": "x"})", R"({"error_kind": "x"})",
                             R"({"recovery_kind": "none"})"}) {
    EXPECT_EQ(DecideJob(With(Finished(), change)), kUnknown) << change;
  }
}

TEST(Batch, EachItemHasOneSelector) {
  const Json done =
      With(Finished(R"({"observation_token": "t1"})"), R"({"observation_ref": "~j1"})");
  const Json running = Item("running", false, nullptr, R"({"observation_token": "t2"})");
  EXPECT_EQ(Observed({done, running}, View::kCompact),
            J(R"({"wait": {"outcome": "immediate"}, "items": [
      {"execution": {"state": "completed", "outcome": "passed", "exit_code": 0, "job_id": "j1",
                     "observation_ref": "~j1"}, "details": {"observation_token": "t1"}},
      {"execution": {"state": "running", "outcome": "pending", "job_id": "j1",
                     "observation_token": "t2"}}]})"));
}

TEST(Batch, AnItemInDoubtIsNotFlattened) {
  const Json missing = J(
      R"({"index": 2, "job_id": "j3", "success": false, "output": null, "error_kind": "unknown_job"})");
  const Json doubtful = Finished(R"({"command_execution_state": "outcome_unknown"})");
  const std::vector<Json> items = {Item("running", false, nullptr), Finished(), missing, doubtful};
  Json batch = Observed(items, View::kOrdinary);
  EXPECT_EQ(batch["items"][0],
            J(R"({"index": 0, "job_id": "j1", "status": "running", "terminal": false})"));
  EXPECT_EQ(batch["items"][1]["exit_code"], 0);
  EXPECT_EQ(batch["items"][2], missing);
  EXPECT_EQ(batch["items"][3], doubtful);
  EXPECT_TRUE(batch.contains("failed_count"));
  EXPECT_EQ(Observed(items, View::kCompact)["items"][3]["details"]["output"], doubtful["output"]);
}

TEST(Batch, ACallThatFailedHasNoExecution) {
  const ToolResult refused = {false, J(R"({"execution_state": "not_started"})"), "no"};
  EXPECT_EQ(PresentObservation(refused, View::kCompact).output, refused.output);
}

// What a field may be, split by whether that is compatible with a pass.
struct Field {
  std::string pointer;
  std::vector<const char*> good;
  std::vector<const char*> bad;
};
constexpr const char* kMissing = nullptr;

Field Exactly(std::string pointer, const char* good, const char* opposite) {
  return {std::move(pointer), {good}, {kMissing, "null", opposite, R"("true")", "[]"}};
}
Field Clear(std::string pointer) {
  return {std::move(pointer), {kMissing, "null"}, {R"("x")", "false"}};
}

// Starts from a pass, and gives every three fields every combination of their values.
void Enumerate(const std::vector<Field>& fields,
               const std::function<Outcome(const Json&)>& decide) {
  const auto set = [](Json& input, const Field& field, const char* value) {
    const Json::json_pointer pointer(field.pointer);
    input[pointer] = J(value == kMissing ? "null" : value);
    if (value == kMissing) input[pointer.parent_pointer()].erase(pointer.back());
  };
  int passes = 0;
  const std::function<void(Json, size_t, int, bool)> vary = [&](Json input, size_t from, int more,
                                                                bool good) {
    const bool passed = decide(input) == kPassed;
    passes += passed ? 1 : 0;
    ASSERT_EQ(passed, good) << input;
    for (size_t i = from; more > 0 && i < fields.size(); ++i) {
      for (const auto* values : {&fields[i].good, &fields[i].bad}) {
        for (const char* value : *values) {
          if (values == &fields[i].good && value == fields[i].good[0]) continue;
          set(input, fields[i], value);
          vary(input, i + 1, more - 1, good && values == &fields[i].good);
        }
      }
      set(input, fields[i], fields[i].good[0]);
    }
  };
  Json pass;
  for (const Field& field : fields) set(pass, field, field.good[0]);
  vary(pass, 0, 3, true);
  EXPECT_GT(passes, 100);
}

std::vector<Field> Shared() {
  return {Exactly("/success", "true", "false"),
          Exactly("/output/terminal", "true", "false"),
          {"/output/exit_code", {"0"}, {kMissing, "null", "1", "-1", R"("0")", "false", "0.5"}},
          {"/output/tool_failure", {kMissing, "false"}, {"true", "null"}},
          {"/output/passed", {kMissing, "true"}, {"false", "null"}},
          {"/output/validation", {kMissing, R"({"passed": true})"}, {R"({"passed": false})", "{}"}},
          Clear("/error"),
          Clear("/output/failure_kind"),
          Clear("/output/error_kind"),
          Clear("/output/recovery_state"),
          Clear("/output/recovery_reason_code")};
}

TEST(Enumeration, NoMissingOrContradictoryFieldPassesACommand) {
  std::vector<Field> fields = Shared();
  fields.insert(
      fields.end(),
      {{"/output/execution_state",
        {R"("completed")"},
        {kMissing, R"("running")", R"("timed_out")", R"("not_started")", R"("outcome_unknown")"}},
       Exactly("/output/command_started", "true", "false"),
       Exactly("/output/command_completed", "true", "false"),
       Exactly("/output/command_ok", "true", "false"),
       Exactly("/output/promoted_to_job", "false", "true"),
       Clear("/output/job_id"),
       Clear("/output/job_status"),
       Clear("/output/observation_token")});
  Enumerate(fields, [](const Json& input) {
    ToolResult result{Get(input, "success") == true, Get(input, "output")};
    if (!Get(input, "error").is_null()) result.error = "x";
    return DecideCommand(result);
  });
}

TEST(Enumeration, NoMissingOrContradictoryFieldPassesAJob) {
  std::vector<Field> fields = Shared();
  fields.insert(fields.end(), {{"/output/status",
                                {R"("completed")"},
                                {kMissing, R"("running")", R"("failed")", R"("lost")"}},
                               {"/output/command_execution_state",
                                {kMissing, "null", R"("completed")"},
                                {R"("not_started")", R"("timed_out")", R"("outcome_unknown")"}},
                               Clear("/error_kind"),
                               Clear("/recovery_kind")});
  Enumerate(fields, DecideJob);
}

}  // namespace
}  // namespace baton::execution_view

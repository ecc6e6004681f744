// Jobs: observing them, stopping them, and their idempotency keys.

#include <future>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "baton/apps/server/fixture.h"
#include "baton/base/file_util.h"
#include "baton/base/process/syscalls.h"
#include "baton/execution_view/host.h"

namespace baton::server {
namespace {

using ::testing::HasSubstr;

class Jobs : public ServerTest {
 protected:
  Json Observe(const Json& item, std::string_view more = "{}") {
    Json arguments = J(more);
    arguments["items"] = Json::array({item});
    return Compact("observe_jobs", arguments);
  }
};

TEST_F(Jobs, ASlowCommandIsPendingAndItsNextCallFollowsIt) {
  options_.sync_wait = absl::Milliseconds(50);
  client_ = Stdio();
  Json execution = Shell("echo a; read x <gate; echo b >&2")["execution"];
  EXPECT_THAT(execution, Has(R"({"state": "running", "outcome": "pending",
      "next": {"tool": "observe_jobs", "follow_up_kind": "fallback_recovery"}})"));
  gate_.Send();
  const Json id = execution["job_id"];
  const auto finished = Has(R"({"execution": {"outcome": "passed", "job_id": )" + Dump(id) +
                            R"(}, "details": {"stdout_tail": "a\n", "stderr_tail": "b\n"}})");
  EXPECT_THAT(Call("observe_jobs", execution["next"]["arguments"])["output"]["items"][0], finished);
  const Json again = {{"items", {{{"job_id", id}}}}};
  EXPECT_THAT(
      Compact("call_runtime_tool", {{"tool", "observe_jobs"}, {"arguments", again}})["items"][0],
      finished);
  EXPECT_THAT(Call("observe_jobs", again)["output"]["items"][0],
              Has(R"({"execution": null, "status": "completed", "stdout_tail": "a\n", "job_id": )" +
                  Dump(id) + "}"));
}

TEST_F(Jobs, TheHostLibraryFollowsOneToItsEnd) {
  const std::string id = StartJob("read x <gate; echo boom >&2; exit 3");
  const auto call = [&](std::string_view tool, const Json& arguments) {
    gate_.Send();
    return absl::StatusOr<Json>(std::in_place, Call(tool, arguments));
  };
  const auto end = execution_view::Follow(
      {.outcome = execution_view::Outcome::kPending, .job_id = id}, absl::Minutes(1), {call});
  EXPECT_EQ(end.outcome, execution_view::Outcome::kFailed);
  EXPECT_EQ(end.exit_code, 3);
  EXPECT_EQ(Get(end.details, "stderr_tail"), "boom\n");
}

TEST_F(Jobs, ObservationsAreDeltasOfWholeCharacters) {
  const std::string id =
      StartJob(R"(read x <gate; printf 'a\303'; read x <gate; printf '\251'; sleep 100)");
  Json item = Observe({{"job_id", id}})["items"][0];
  for (const char* delta : {"a", "é"}) {
    gate_.Send();
    Json batch = Observe({{"observation_ref", item["execution"]["observation_ref"]}},
                         R"({"wait_secs": 50})");
    EXPECT_EQ(batch["wait"]["outcome"], "updated");
    item = batch["items"][0];
    EXPECT_EQ(item["details"]["stdout_tail"], delta);
  }
  Json next = item["execution"]["next"]["arguments"];
  next["wait_secs"] = 1;
  Json quiet = Call("observe_jobs", next)["output"];
  EXPECT_EQ(quiet["wait"]["outcome"], "timeout");
  EXPECT_THAT(
      quiet["items"][0],
      Has(R"({"execution": {"outcome": "pending"}, "details": {"log_delta_status": "unchanged"}})"));

  const Json foreign = {{"job_id", StartJob("sleep 100")},
                        {"after_observation_token", item["details"]["observation_token"]}};
  EXPECT_EQ(Observe(foreign)["items"][0]["details"]["error_kind"], "invalid_observation_token");
  client_ = Stdio();
  EXPECT_EQ(Observe({{"observation_ref",
                      item["execution"]["observation_ref"]}})["items"][0]["details"]["error_kind"],
            "unknown_observation_ref");
}

TEST_F(Jobs, AMissingJobSpoilsOnlyItsOwnItem) {
  const std::string id = StartJob("read x <gate");
  gate_.Send();
  End(id);
  Json batch = Compact("observe_jobs", {{"items", {{{"job_id", id}}, {{"job_id", "../x"}}}}});
  EXPECT_EQ(batch["failed_count"], 1);
  EXPECT_EQ(batch["items"][0]["execution"]["outcome"], "passed");
  EXPECT_THAT(
      batch["items"][1],
      Has(R"({"execution": {"outcome": "unknown", "next": null}, "details": {"error_kind": "unknown_job",
      "suggested_call": {"tool": "list_jobs", "arguments": {}, "follow_up_kind": "fallback_recovery"}}})"));
  EXPECT_EQ(Call("observe_jobs", {{"items", {{{"job_id", id}}, {{"job_id", id}}}}})["success"],
            false);
  EXPECT_EQ(Call("wait_for_job_readiness",
                 {{"job_ids", {id, "x"}}, {"mode", "any"}, {"wait_secs", 1}})["success"],
            false);
}

TEST_F(Jobs, ABatchThatIsTooLargeSaysHowToGetTheRest) {
  std::string emoji;
  for (int i = 0; i < 12000; ++i) emoji += "😀";
  project_.Write("emoji", emoji);
  Json items;
  for (int i = 0; i < 8; ++i) {
    items.push_back({{"job_id", StartJob("read x <gate; cat emoji; cat emoji >&2")}});
    gate_.Send();
    End(items.back()["job_id"]);
  }
  Json batch = Compact("observe_jobs", {{"items", items}});
  EXPECT_THAT(batch["suggested_call"], Has(R"({"follow_up_kind": "mechanically_followable"})"));
  Json rest = Call("observe_jobs", batch["suggested_call"]["arguments"])["output"];
  EXPECT_EQ(batch["items"].size() + rest["items"].size(), 8U);
  EXPECT_EQ(rest["items"].back()["execution"]["job_id"], items.back()["job_id"]);
}

TEST_F(Jobs, ReadinessWaitsForAnyOrAll) {
  const std::string slow = StartJob("sleep 100");
  const std::string quick = StartJob("read x <gate; exit 1");
  gate_.Send();
  const auto wait = [&](const char* mode, int seconds) {
    return Call("wait_for_job_readiness",
                {{"job_ids", {slow, quick, slow}}, {"mode", mode}, {"wait_secs", seconds}});
  };
  Json any = wait("any", 45)["output"];
  EXPECT_EQ(any["ready"][0]["outcome"], "failed");
  EXPECT_EQ(any["pending_job_ids"], Json::array({slow}));
  EXPECT_THAT(wait("all", 1), Has(R"({"success": true, "output": {"wait_state": "deadline"}})"));
  EXPECT_EQ(wait("all", -1)["success"], false);
  EXPECT_THAT(Call("list_jobs", {{"limit", 1}})["output"],
              Has(R"({"count": 1, "matched_count": 2, "truncated": true})"));
  EXPECT_EQ(Call("list_jobs", {{"status", "running"}})["output"]["jobs"][0]["job_id"], slow);
}

TEST_F(Jobs, AnyServerCanStopOneAndACleanExitIsThenNoPass) {
  const std::string id =
      StartJob("trap 'echo bye; exit 0' TERM; setsid sleep 300 & echo $! >events; wait");
  const std::string descendant = events_.Receive();
  const auto owner = std::exchange(client_, Stdio());
  EXPECT_EQ(Call("stop_job", {{"job_id", id}})["output"]["stop_effect"], "confirmation_required");
  EXPECT_THAT(Call("stop_job", {{"job_id", id}, {"confirm", true}})["output"],
              Has(R"({"stop_effect": "stopped", "final_status": "stopped"})"));
  EXPECT_FALSE(IsRunning(descendant));
  EXPECT_THAT(
      End(id),
      Has(R"({"execution": {"outcome": "failed", "exit_code": null}, "details": {"stdout_tail": "bye\n"}})"));
  EXPECT_EQ(Call("stop_job", {{"job_id", id}, {"confirm", true}})["output"]["stop_effect"],
            "already_finished");
}

TEST_F(Jobs, OneThatEndsUnobservedIsBroughtUpOnce) {
  const std::string seen = StartJob("read x <gate");
  gate_.Send();
  EXPECT_FALSE(End(seen).contains("job_attention"));
  const std::string id = StartJob("read x <gate; exit 4");
  gate_.Send();
  Call("wait_for_job_readiness", {{"job_ids", {id}}, {"mode", "all"}, {"wait_secs", 45}});
  client_ = Stdio();
  EXPECT_EQ(
      Shell("true")["job_attention"]["ended_unobserved"],
      Json::array(
          {{{"job_id", id}, {"status", "failed"}, {"exit_code", 4}, {"error", "exit status 4"}}}));
  EXPECT_FALSE(Shell("true").contains("job_attention"));
}

TEST_F(Jobs, CancellingACallStopsItsCommand) {
  const auto server = Http();
  const auto http = GetValueOrDie(server->Connect());
  for (mcp::Client* client : {client_.get(), http.get()}) {
    std::stop_source stop;
    auto call = std::async(std::launch::async, [&] {
      return client
          ->CallTool("run_shell", {{"command", "echo $$ >events; exec sleep 300"}},
                     {.stop = stop.get_token()})
          .status();
    });
    const Fd command(OpenPidfd(std::stoi(events_.Receive())));
    stop.request_stop();
    EXPECT_TRUE(absl::IsCancelled(call.get()));
    EXPECT_EQ(WaitReadable(command.get(), Deadline::After(absl::Seconds(30))), WaitResult::kReady);
  }
}

TEST_F(Jobs, ADroppedReplyLeavesAJobAndItsKeyFindsIt) {
  const auto server = Http();
  client_ = GetValueOrDie(server->Connect());
  const Json arguments = {{"command", "echo x >>fx; read x <gate; echo done"},
                          {"idempotency_key", "k"}};
  EXPECT_THAT(
      client_->CallTool("run_shell", arguments, {.deadline = Deadline::After(absl::Seconds(2))}),
      FailsWith("in time"));
  EXPECT_EQ(Call("list_jobs", {})["output"]["jobs"][0]["status"], "running");
  gate_.Send();
  Json replay = Compact("run_shell", arguments);
  EXPECT_THAT(
      replay,
      Has(R"({"execution": {"outcome": "passed"}, "details": {"stdout_tail": "done\n", "replayed": true}})"));
  EXPECT_TRUE(replay["details"].contains("replayed_from"));
  EXPECT_EQ(project_.Read("fx"), "x\n");
}

TEST_F(Jobs, TheEndOfInputLeavesARunningCommandAsAJob) {
  const Json arguments = {{"command", "echo >events; read x <gate; exit 5"}};
  auto call = std::async(std::launch::async, [&] {
    return client_
        ->CallTool("run_shell", arguments, {.deadline = Deadline::After(absl::Seconds(1))})
        .status();
  });
  events_.Receive();
  EXPECT_THAT(call.get(), FailsWith("in time"));
  client_ = Stdio();
  const std::string id = Call("list_jobs", {})["output"]["jobs"][0]["job_id"];
  gate_.Send();
  EXPECT_EQ(End(id)["execution"]["exit_code"], 5);
}

TEST_F(Jobs, AKeyBelongsToItsArgumentsAndItsRoot) {
  project_.Write("build/file", "");
  constexpr char kOnce[] = R"({"idempotency_key": "k", "cwd": "build"})";
  EXPECT_EQ(Shell("rm -r ../build", kOnce)["execution"]["outcome"], "passed");
  EXPECT_THAT(Shell("rm -r ../build", kOnce),
              Has(R"({"execution": {"outcome": "passed"}, "details": {"replayed": true}})"));
  EXPECT_EQ(Shell("true", kOnce)["details"]["error_kind"], "idempotency_conflict");
  options_.roots = {GetDirName(GetDirName(project_.Write("other/build/file", "")))};
  client_ = Stdio();
  EXPECT_THAT(Shell("echo new", kOnce),
              Has(R"({"details": {"stdout_tail": "new\n", "replayed": null}})"));
}

TEST_F(Jobs, LabelsAndSpelledOutDefaultsAreNoConflict) {
  Shell("echo x >>fx", R"({"idempotency_key": "k", "session_id": "first"})");
  EXPECT_THAT(Shell("echo x >>fx", R"({"idempotency_key": "k", "session_id": "second",
      "purpose": "test", "cwd": "./", "shell": "sh", "login": false, "timeout_secs": 3600, "validate": {}})"),
              Has(R"({"execution": {"outcome": "passed"}, "details": {"replayed": true}})"));
  Json job = Call("list_jobs", {})["output"]["jobs"][0];
  EXPECT_EQ(job["session_id"], "first");
  for (const char* change : {R"({"shell": "bash"})", R"({"cwd": "a"})", R"({"timeout_secs": 9})",
                             R"({"validate": {"file_exists": "fx"}})"}) {
    Json arguments = {{"command", "echo x >>fx"}, {"idempotency_key", "k"}};
    arguments.update(J(change));
    EXPECT_THAT(Dump(Call("run_shell", arguments)["error"]),
                HasSubstr(absl::StrCat(Str(job["job_id"]), " already has this key")));
  }
  EXPECT_EQ(project_.Read("fx"), "x\n");
}

TEST_F(Jobs, AKeyStaysTakenAfterASpawnFailure) {
  const Json arguments = {{"executable", "no-such-program"}, {"idempotency_key", "k"}};
  Call("run_process", arguments);
  EXPECT_THAT(Call("run_process", arguments)["output"],
              Has(R"({"failure_kind": "spawn_failed", "replayed": true})"));
}

TEST_F(Jobs, StoppingAnEndedOneEndsWhatItLeft) {
  const std::string id = StartJob("read x <gate; sleep 300 & echo $! >events");
  gate_.Send();
  const std::string left = events_.Receive();
  EXPECT_TRUE(End(id)["details"].contains("background_processes"));
  EXPECT_THAT(Call("stop_job", {{"job_id", id}, {"confirm", true}})["output"],
              Has(R"({"final_status": "completed", "background_processes_ended": true})"));
  EXPECT_FALSE(IsRunning(left));
  EXPECT_THAT(
      End(id),
      Has(R"({"execution": {"outcome": "passed"}, "details": {"background_processes": null}})"));
}

TEST_F(Jobs, AHundredCallsWithOneKeyAcrossTwoServersHaveOneEffect) {
  const auto server = Http();
  const auto other = GetValueOrDie(server->Connect());
  std::atomic<int> fresh = 0;
  std::vector<std::jthread> callers(100);
  for (int i = 0; i < 100; ++i) {
    callers[i] = std::jthread([&, i] {
      Json reply = GetValueOrDie(
          (i % 2 == 0 ? client_ : other)
              ->CallTool("run_shell", {{"command", "echo x >>fx; echo ok"},
                                       {"idempotency_key", "k"}}))["structuredContent"];
      EXPECT_THAT(reply, Has(R"({"success": true, "output": {"stdout_tail": "ok\n"}})"));
      fresh += reply["output"].contains("replayed") ? 0 : 1;
    });
  }
  callers.clear();
  EXPECT_EQ(fresh, 1);
  EXPECT_EQ(project_.Read("fx"), "x\n");
}

TEST_F(Jobs, ByDefaultACallAnswersLongBeforeAClientGivesUp) {
  client_ = Stdio({.argv = {program_, "serve", "--state", state_.path()}, .cwd = project_.path()});
  Json result = GetValueOrDie(client_->CallTool("run_shell", {{"command", "sleep 75; echo x >>fx"}},
                                                {.deadline = Deadline::After(absl::Seconds(50))}));
  EXPECT_EQ(result["structuredContent"]["output"]["execution_state"], "pending");
}

}  // namespace
}  // namespace baton::server

// What becomes of Jobs when the server or its supervisor is killed.

#include <csignal>

#include "absl/strings/str_cat.h"
#include "baton/apps/server/fixture.h"
#include "baton/apps/server/jobs/store.h"
#include "baton/base/process/syscalls.h"

namespace baton::server {
namespace {

using ::testing::HasSubstr;

class Crash : public ServerTest {
 protected:
  // Starts 64 Jobs, and returns once each has had its effect and waits for Release.
  std::vector<std::string> StartMany() {
    std::vector<std::string> ids;
    ids.reserve(64);
    for (int i = 0; i < 64; ++i) {
      ids.push_back(StartJob(Script(i), absl::StrCat(R"({"idempotency_key": "k)", i, "\"}")));
      events_.Receive();
    }
    return ids;
  }
  static std::string Script(int i) {
    return absl::StrCat("echo x >>fx; echo before; exec <hold; echo >events; cat; echo after ", i,
                        "; exit ", i);
  }
  void Release() { hold_.reset(); }

  static void KillAndWait(int pid) {
    const Fd process(OpenPidfd(pid));
    ASSERT_TRUE(SignalPidfd(process.get(), SIGKILL));
    WaitReadable(process.get(), Deadline::Never());
  }

  std::optional<Fifo> hold_{project_.Path("hold")};
};

TEST_F(Crash, ALostOneIsBroughtUpOnce) {
  const auto server = Http();
  client_ = GetValueOrDie(server->Connect());
  const std::string id = StartJob("read x <gate");
  EXPECT_FALSE(Shell("true", R"({"idempotency_key": "k"})").contains("job_attention"));
  KillAndWait(server->sentinel().pid());
  KillAndWait(server->supervisor_pid());
  client_ = Stdio();
  EXPECT_THAT(Shell("true")["job_attention"]["ended_unobserved"][0],
              Has(Dump({{"job_id", id}, {"status", "lost"}})));
  EXPECT_FALSE(Shell("true").contains("job_attention"));
  gate_.Send();
}

TEST_F(Crash, KillingTheServerLosesNoExitCodeOrOutput) {
  const std::vector<std::string> ids = StartMany();
  EXPECT_EQ(Shell("true", R"({"sync_wait_secs": 0})")["execution"]["state"], "queued");
  KillAndWait(client_->pid());
  client_ = Stdio();
  Release();
  for (int i = 0; i < 64; ++i) {
    Json item = End(ids[i]);
    EXPECT_EQ(item["execution"]["outcome"], i == 0 ? "passed" : "failed");
    EXPECT_EQ(item["execution"]["exit_code"], i);
    EXPECT_EQ(item["details"]["stdout_tail"], absl::StrCat("before\nafter ", i, "\n"));
  }
}

TEST_F(Crash, KillingTheSupervisorTooMakesEachUnknownAndRunsNoneAgain) {
  const auto server = Http();
  client_ = GetValueOrDie(server->Connect());
  const std::vector<std::string> ids = StartMany();
  KillAndWait(server->sentinel().pid());
  KillAndWait(server->supervisor_pid());
  client_ = Stdio();
  for (int i = 0; i < 64; ++i) {
    EXPECT_THAT(End(ids[i]), Has(R"({"execution": {"state": "lost", "outcome": "unknown"}})"));
    Json again = Shell(Script(i), absl::StrCat(R"({"idempotency_key": "k)", i, "\"}"))["execution"];
    EXPECT_EQ(again["outcome"], "unknown");
    EXPECT_EQ(again["job_id"], ids[i]);
  }
  EXPECT_EQ(project_.Lines("fx").size(), 64U);
}

TEST_F(Crash, TheServerOutlivesItsSupervisorAndFailsTheCallsThatItHad) {
  const std::string id = StartJob("echo $$ >events; exec sleep 300");
  const std::string orphan = events_.Receive();
  const absl::Status killed =
      client_->CallTool("run_shell", {{"command", "kill -KILL $PPID"}}).status();
  EXPECT_THAT(killed, FailsWith("outcome is unknown"));
  EXPECT_FALSE(mcp::NeverRan(killed));
  EXPECT_EQ(End(id)["execution"]["state"], "lost");
  EXPECT_TRUE(IsRunning(orphan));
  EXPECT_EQ(Call("stop_job", {{"job_id", id}, {"confirm", true}})["output"]["final_status"],
            "lost");
  EXPECT_FALSE(IsRunning(orphan));
}

TEST_F(Crash, ACommandWithoutAKeyBecomesALostJobWhoseTimeoutHolds) {
  const Json arguments = {{"command", "echo $$ >pid; kill -KILL $PPID; exec sleep 300"},
                          {"timeout_secs", 2}};
  EXPECT_THAT(client_->CallTool("run_shell", arguments).status(), FailsWith("outcome is unknown"));
  EXPECT_THAT(Call("list_jobs", Json::object())["output"]["jobs"][0], Has(R"({"status": "lost"})"));
  const Fd process(OpenPidfd(std::stoi(project_.Lines("pid")[0])));
  EXPECT_TRUE(!process.valid() ||
              WaitReadable(process.get(), Deadline::After(absl::Minutes(1))) == WaitResult::kReady);
}

TEST_F(Crash, AJobOfAnotherHostIsPendingUntilItsTimeoutAndCannotBeStopped) {
  const Store store(state_.path(), project_.path());
  Receipt receipt = NewReceipt();
  receipt.set_state(Receipt::RUNNING);
  receipt.set_timeout_secs(3600);
  receipt.set_boot_id("another boot");
  const auto get_outcome = [&] {
    EXPECT_THAT(store.Create(receipt, Durability::kCached), IsOk());
    return Compact("observe_jobs",
                   {{"items", {{{"job_id", receipt.id()}}}}})["items"][0]["execution"]["outcome"];
  };
  EXPECT_EQ(get_outcome(), "unknown");
  receipt.set_host("another host");
  EXPECT_EQ(get_outcome(), "pending");
  EXPECT_THAT(Call("stop_job", {{"job_id", receipt.id()}, {"confirm", true}}),
              Has(R"({"success": false, "output": {"error_kind": "job_on_another_host"}})"));
  receipt.set_created_ms(0);
  EXPECT_EQ(get_outcome(), "unknown");
}

TEST_F(Crash, ANewSupervisorAnswersAtTheSameUrlAndShutdownLeavesNothing) {
  auto server = Http();
  client_ = GetValueOrDie(server->Connect());
  const std::string id = StartJob("echo $$ >events; exec sleep 300");
  const std::string orphan = events_.Receive();
  ASSERT_THAT(server->KillSupervisor(), IsOk());
  EXPECT_EQ(End(id)["execution"]["outcome"], "unknown");
  const std::string supervisor = absl::StrCat(server->supervisor_pid());
  server = nullptr;
  EXPECT_FALSE(IsRunning(orphan) || IsRunning(supervisor));
}

TEST_F(Crash, ASignalFreesThePortWhileTheJobsGoOn) {
  for (const int signal : {SIGTERM, SIGKILL}) {
    const auto first = Http();
    client_ = GetValueOrDie(first->Connect());
    const std::string id = StartJob("read x <gate");
    first->sentinel().Signal(signal);
    EXPECT_EQ(first->sentinel().Wait().ok(), signal == SIGTERM);
    options_.http = first->url().substr(7, first->url().rfind('/') - 7);
    const auto second = Http();
    gate_.Send();
    EXPECT_EQ(End(id)["execution"]["outcome"], "passed");
  }
}

TEST_F(Crash, AnOrphansLogStaysWithinItsCap) {
  const std::string id = StartJob("read x <gate; yes | head -c 200000000; echo end");
  KillAndWait(client_->pid());
  gate_.Send();
  client_ = Stdio();
  Json item = End(id);
  EXPECT_THAT(item["details"],
              Has(R"({"stdout_truncated": true, "earlier_stdout_unavailable": true})"));
  EXPECT_THAT(std::string(Str(item["details"]["stdout_tail"])), HasSubstr("y\nend\n"));
  const Json bytes =
      Shell("cat " + state_.Path("projects/*/jobs/*/stdout.* | wc -c"))["details"]["stdout_tail"];
  EXPECT_LE(std::stoll(std::string(Str(bytes))), 64 << 20);
  Json page = Call("read_job_log", {{"job_id", id}, {"offset", 100000000}})["output"];
  EXPECT_EQ(page["total_bytes"], 200000004);
  EXPECT_GT(page["dropped_bytes"], 0);
}

}  // namespace
}  // namespace baton::server

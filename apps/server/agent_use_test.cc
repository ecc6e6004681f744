// What coding agents send, and what they need to see.

#include "absl/strings/str_cat.h"
#include "baton/apps/server/fixture.h"

namespace baton::server {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

class AgentUse : public ServerTest {
 protected:
  std::string GetText(std::string_view tool, const Json& arguments) {
    return std::string(
        Str(GetValueOrDie(client_->CallTool(tool, arguments))["content"][0]["text"]));
  }
};

TEST_F(AgentUse, TheDefaultShellIsBash) {
  EXPECT_EQ(Shell("false &>/dev/null")["execution"]["outcome"], "failed");
  EXPECT_EQ(Shell("echo {a,b}")["details"]["stdout_tail"], "a b\n");
  EXPECT_THAT(GetText("read_tool_manifest", {{"tool_name", "run_shell"}}), HasSubstr("with bash"));
}

TEST_F(AgentUse, AScriptWithCrlfAndAByteOrderMarkKeepsSetE) {
  const std::string script = "\uFEFFset -e\r\nfalse\r\necho passed\r\n";
  project_.Write(".agents/skills/a/SKILL.md",
                 "\uFEFF---\r\nname: 'it''s' # comment\r\ndescription: >\r\n  a\r\n  b\r\n---\r\n");
  project_.Write(".agents/skills/a/scripts/a.sh", script);
  const Json skill = Call("list_skills", Json::object())["output"]["skills"][0];
  EXPECT_THAT(skill, Has(R"({"name": "it's", "description": "a b"})"));
  for (const Json& output :
       {Shell(script), Compact("run_script", {{"language", "sh"}, {"script", script}}),
        Compact("run_skill_resource",
                {{"skill_id", skill["skill_id"]},
                 {"path", "scripts/a.sh"},
                 {"expected_definition_revision", skill["definition_revision"]}})}) {
    EXPECT_THAT(output, Has(R"({"execution": {"exit_code": 1}, "details": {"stderr_tail": ""}})"));
  }
}

TEST_F(AgentUse, TheOptionsOfAShebangHold) {
  for (const std::string line : {"#!/bin/sh -e", "#!/usr/bin/env -S bash -euo pipefail"}) {
    const std::string script = line + "\nfalse\necho passed";
    EXPECT_EQ(Shell(script)["execution"]["exit_code"], 1);
    EXPECT_EQ(
        Compact("run_script", {{"language", "sh"}, {"script", script}})["execution"]["exit_code"],
        1);
  }
  EXPECT_EQ(Shell("echo $PATH", R"({"env": {"PATH": "/none"}})")["details"]["stdout_tail"],
            "/none\n");
}

TEST_F(AgentUse, AJobShowsWhatACommandDoes) {
  for (const std::string script : {"echo FAILED; seq 100", "echo FAILED; seq 100000"}) {
    const Json direct = Shell(script)["details"];
    const std::string id = StartJob("read x <gate; " + script);
    gate_.Send();
    const Json item = End(id)["details"];
    for (const char* key : {"stdout_head", "stdout_tail", "stdout_omitted_bytes"})
      EXPECT_EQ(Get(item, key), Get(direct, key));
    const std::string text = GetText("observe_jobs", {{"items", {{{"job_id", id}}}}});
    EXPECT_THAT(text, AllOf(HasSubstr(id + " passed: exit status 0"), HasSubstr("FAILED")));
    EXPECT_EQ(text.contains("read_job_log"), item.contains("stdout_omitted_bytes"));
  }
}

TEST_F(AgentUse, ArgumentsWithOneMeaningAreAccepted) {
  EXPECT_EQ(
      Compact(
          "run_process",
          J(R"({"executable": "echo", "args": "[\"a\", 2]", "cwd": "", "timeout_secs": "30", "tty": "False", "idempotency_key": "", "validate": "", "toolCallId": "c"})"))
          ["details"]["stdout_tail"],
      "a 2\n");
  EXPECT_THAT(
      Call("call_runtime_tool", {{"tool", "run_shell"}, {"arguments", R"({"command": "true"})"}}),
      Has(R"({"success": true})"));
  EXPECT_THAT(
      Call(
          "observe_jobs",
          J(R"({"items": "[{\"job_id\": \"a\", \"observation_ref\": \"\"}]", "summary_only": true})")),
      Has(R"({"success": true})"));
  EXPECT_THAT(
      GetText("run_shell", {{"command", "true"}, {"timeout", 5}}),
      AllOf(HasSubstr("`timeout`"), HasSubstr("command, shell"), HasSubstr("timeout_secs")));
  EXPECT_THAT(GetText("run_shell", {{"command", "true"}, {"timeout_secs", "30s"}}),
              HasSubstr("must be a number"));
}

TEST_F(AgentUse, VariablesReachTheCommandAndAreNotStored) {
  EXPECT_EQ(
      Shell(
          "echo ${#A} $B",
          R"({"env": {"A": "secret", "B": 2}, "idempotency_key": "k"})")["details"]["stdout_tail"],
      "6 2\n");
  EXPECT_EQ(
      Shell("echo ${#A} $B",
            R"({"env": {"B": "2", "A": "secret"}, "idempotency_key": "k"})")["details"]["replayed"],
      true);
  EXPECT_EQ(Shell("grep -r secre[t] " + state_.path())["execution"]["exit_code"], 1);
  EXPECT_THAT(GetText("run_shell", J(R"({"command": "true", "env": {"A=B": "c"}})")),
              HasSubstr("without ="));
}

TEST_F(AgentUse, CwdMayBeInAWorktreeAndMustBeResolvable) {
  const std::string worktree = state_.Path("worktree");
  ASSERT_EQ(Shell("git init -q && git -c user.name=a -c user.email=a@example.com commit -q "
                  "--allow-empty -m a && git worktree add -q " +
                  worktree)["execution"]["exit_code"],
            0);
  EXPECT_THAT(GetText("run_shell", {{"command", "pwd"}, {"cwd", worktree}}),
              HasSubstr("/worktree\n"));
  EXPECT_THAT(GetText("run_shell", {{"command", "pwd"}, {"cwd", worktree + "/.."}}),
              HasSubstr("leaves the project"));
  // The resolved path is longer than PATH_MAX.
  Shell(
      R"(name=$(printf d%.0s {1..240}); for i in {1..18}; do mkdir $name; ln -s $name s; cd $name; done; ln -s / out)");
  std::string cwd;
  for (int i = 0; i < 18; ++i) cwd += "s/";
  EXPECT_THAT(GetText("run_shell", {{"command", "true"}, {"cwd", cwd + "out"}}),
              HasSubstr("not_started: cwd"));
  Shell("rm -rf ddd*");
}

TEST_F(AgentUse, StdoutLacksPassesOnlyWithProof) {
  const auto get_outcome = [&](std::string_view command, std::string_view pattern) {
    return Shell(command,
                 Dump({{"validate", {{"stdout_lacks", pattern}}}}))["execution"]["outcome"];
  };
  EXPECT_EQ(get_outcome(R"(printf '\357\273\2770 tests\n')", "^0 tests"), "failed");
  EXPECT_EQ(get_outcome("echo begin; seq 200000; echo end", "(?s)begin.*end"), "failed");
  EXPECT_EQ(get_outcome("echo begin; seq 200000", "(?s)begin.*end"), "passed");
}

TEST_F(AgentUse, ADescendantInANewSessionIsReportedAndCanBeStopped) {
  const std::string note(
      Str(Shell("setsid sleep 300 >/dev/null 2>&1 & echo $! >pid; until [ $(cut -d' ' -f6 "
                "/proc/$!/stat) = $! ]; do :; done")["details"]["background_processes"]));
  ASSERT_THAT(note, HasSubstr("stop_job"));
  EXPECT_THAT(
      GetText("stop_job", {{"job_id", note.substr(note.rfind(' ') + 1)}, {"confirm", true}}),
      HasSubstr("were ended"));
  EXPECT_FALSE(IsRunning(project_.Lines("pid")[0]));
}

TEST_F(AgentUse, UntilOutputEndsAtAMatchOrWithTheJob) {
  const std::string id = StartJob("printf 'rea'; read x <gate; printf 'dy> '; read x <gate");
  const auto observe = [&](std::string_view pattern, int wait_secs) {
    return Call("observe_jobs", {{"items", {{{"job_id", id}}}},
                                 {"until_output", pattern},
                                 {"wait_secs", wait_secs}})["output"];
  };
  EXPECT_EQ(observe("ready", 0)["wait"]["outcome"], "timeout");
  gate_.Send();
  EXPECT_THAT(observe("^ready> $", 50)["items"][0],
              Has(R"({"output_matched": true, "terminal": false})"));
  gate_.Send();
  EXPECT_THAT(observe("never", 50)["items"][0],
              Has(R"({"output_matched": false, "terminal": true})"));
}

TEST_F(AgentUse, APendingReplyHasTheOutputSoFar) {
  const std::string key = R"({"idempotency_key": "k"})";
  const std::string id = StartJob("echo early; read x <gate", key);
  Call("observe_jobs", {{"items", {{{"job_id", id}}}}, {"until_output", "early"}});
  EXPECT_EQ(Shell("echo early; read x <gate",
                  R"({"idempotency_key": "k", "sync_wait_secs": 0})")["details"]["stdout_tail"],
            "early\n");
}

TEST_F(AgentUse, TheTextOfEachJobToolTellsTheOutcome) {
  const Json arguments = {{"command", "echo oops >&2; exit 3"}, {"idempotency_key", "k"}};
  const std::string id(Str(Call("run_shell", arguments)["output"]["log_id"]));
  EXPECT_THAT(GetText("run_shell", arguments), HasSubstr("a new key runs the command again"));
  for (const std::string& text : {GetText("wait_for_job_readiness", {{"job_ids", {id}}}),
                                  GetText("list_jobs", Json::object()),
                                  GetText("stop_job", {{"job_id", id}, {"confirm", true}})})
    EXPECT_THAT(text, HasSubstr(id + " failed: exit status 3"));
  EXPECT_THAT(GetText("read_job_log", {{"job_id", id}, {"pattern", "^oops$"}}),
              AllOf(HasSubstr("[stderr"), HasSubstr("offset 0: oops")));
}

}  // namespace
}  // namespace baton::server

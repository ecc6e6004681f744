// The command tools, the rules of `_wc`, and the catalogue.

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>

#include "absl/strings/str_cat.h"
#include "baton/apps/server/fixture.h"
#include "baton/base/file_util.h"

namespace baton::server {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

using Commands = ServerTest;
using Protocol = ServerTest;

auto HasPassed() { return Has(R"({"execution": {"outcome": "passed", "exit_code": 0}})"); }
auto Failed() { return Has(R"({"execution": {"outcome": "failed"}})"); }
std::string Stdout(const Json& view) {
  return std::string(Str(Get(view, "details", "stdout_tail")));
}
std::string Text(Json result) { return result["content"][0]["text"]; }

TEST_F(Commands, EveryToolReportsAFailureAndATimeoutToEveryClient) {
  for (const std::string script : {"echo out; echo err >&2; exit 7", "sleep 100"}) {
    const std::pair<const char*, Json> calls[] = {
        {"run_shell", {{"command", script}}},
        {"run_process", {{"executable", "sh"}, {"args", {"-c", script}}}},
        {"run_script", {{"language", "sh"}, {"script", script}}}};
    for (auto [tool, arguments] : calls) {
      const bool slow = script == "sleep 100";
      if (slow) arguments["timeout_secs"] = 1;
      const Json view = Compact(tool, arguments);
      EXPECT_THAT(
          view,
          Has(slow
                  ? R"({"execution": {"state": "timed_out", "outcome": "failed", "exit_code": null},
                                       "details": {"failure_kind": "timeout"}})"
                  : R"({"execution": {"state": "completed", "outcome": "failed", "exit_code": 7},
                                       "details": {"failure_kind": "command_exit_nonzero", "tool_failure": false,
                                                   "stdout_tail": "out\n", "stderr_tail": "err\n"}})"));
      if (tool != calls[0].first) continue;
      arguments["_wc"]["compact_execution"] = true;
      const Json params = {{"name", tool},
                           {"arguments", arguments},
                           {"_meta", {{mcp::kClientKey, {{"name", "openai-mcp"}}}}}};
      Json result = GetValueOrDie(GetValueOrDie(client_->Request("tools/call", params)).Result());
      EXPECT_EQ(result["structuredContent"]["output"], view);
      EXPECT_EQ(result["isError"], false);
    }
  }
}

TEST_F(Commands, TheTextAloneTellsTheEnd) {
  Json failed = GetValueOrDie(
      client_->CallTool("run_shell", J(R"({"command": "echo out; echo err >&2; exit 7"})")));
  EXPECT_EQ(Text(failed), "failed: exit status 7\n[stdout]\nout\n[stderr]\nerr\n");
  EXPECT_EQ(failed["isError"], true);
  EXPECT_THAT(Text(GetValueOrDie(client_->CallTool(
                  "run_shell", J(R"({"command": "sleep 100", "sync_wait_secs": 0})")))),
              HasSubstr("pending: running as Job job_"));
}

TEST_F(Commands, DeathByASignalHasNoExitCode) {
  EXPECT_THAT(
      Shell("kill -KILL $$"),
      Has(R"({"execution": {"outcome": "failed", "exit_code": null}, "details": {"signal": "SIGKILL"}})"));
}

TEST_F(Commands, AFastExitLosesNoOutput) {
  for (int i = 0; i < 1000; ++i) {
    ASSERT_EQ(Shell("echo boom >&2; exit 1")["details"]["stderr_tail"], "boom\n");
  }
}

TEST_F(Commands, ATimeoutEndsTheWholeTreeAndKeepsItsOutput) {
  const Json view = Shell(
      "setsid sleep 300 & echo $! >pids; (trap '' TERM; sh -c 'echo $PPID' >>pids; "
      "while :; do echo t; sleep 1; done) | cat",
      R"({"timeout_secs": 2})");
  EXPECT_THAT(view, Has(R"({"execution": {"state": "timed_out", "outcome": "failed"}})"));
  EXPECT_THAT(Stdout(view), HasSubstr("t\n"));
  ASSERT_EQ(project_.Lines("pids").size(), 2U);
  for (const std::string& pid : project_.Lines("pids")) EXPECT_FALSE(IsRunning(pid));
}

TEST_F(Commands, WhatIsLeftInTheBackgroundStaysAndIsDrained) {
  Json view = Shell("(read x <gate; seq 100000 && echo alive >events) & echo done");
  EXPECT_THAT(view, HasPassed());
  EXPECT_EQ(Stdout(view), "done\n");
  EXPECT_TRUE(view["details"].contains("background_processes"));
  EXPECT_TRUE(Shell("sleep 300 >/dev/null 2>&1 &")["details"].contains("background_processes"));
  client_ = nullptr;
  gate_.Send();
  EXPECT_EQ(events_.Receive(), "alive");
}

TEST_F(Commands, OutputThatTrailsTheExitIsKeptAndValidated) {
  EXPECT_THAT(Shell("exec > >(tee build.log); echo FAILED",
                    R"({"shell": "bash", "validate": {"stdout_lacks": "FAILED"}})"),
              AllOf(Failed(), Has(R"({"details": {"stdout_tail": "FAILED\n"}})")));
  EXPECT_THAT(
      Shell("exec > >(cat) 2> >(cat >&2); echo out; echo err >&2",
            R"({"shell": "bash", "validate": {"stdout_lacks": "err"}})"),
      AllOf(HasPassed(), Has(R"({"details": {"stdout_tail": "out\n", "stderr_tail": "err\n"}})")));
  EXPECT_THAT(Shell("yes & true"), HasPassed());
}

TEST_F(Commands, WhatAnOpenStdoutLacksIsUnproven) {
  const Json result = Call(
      "run_shell", J(R"({"command": "sleep 300 & echo done", "validate": {"stdout_lacks": "x"}})"));
  EXPECT_EQ(Get(result, "success"), false);
  EXPECT_THAT(Dump(Get(result, "error")), HasSubstr("stdout_lacks is unproven"));
  EXPECT_THAT(Shell("sleep 300 >/dev/null &", R"({"validate": {"stdout_lacks": "x"}})"),
              HasPassed());
}

TEST_F(Commands, APageInBase64IsExactlyItsRange) {
  const Json log = Shell(R"(printf 'a\373\377\303\251'; seq 20000)")["details"]["log_id"];
  EXPECT_THAT(Call("read_job_log",
                   {{"log_id", log}, {"offset", 1}, {"limit", 3}, {"base64", true}})["output"],
              Has(R"({"base64": "+//D", "text": null, "next_offset": 4})"));
}

TEST_F(Commands, AnArgumentGivenTwiceIsRefused) {
  const std::pair<const char*, const char*> cases[] = {
      {R"("run_shell", "arguments": {"command": "touch fx", "validate": {"file_exists": "x"}, "validate": {}})",
       "`validate` is given twice"},
      {R"("run_shell", "arguments": {"command": "touch fx", "validate": {"file_exists": "x", "file_exists": null}})",
       "`file_exists` is given twice"},
      {R"("call_runtime_tool", "arguments": {"tool": "run_shell", "arguments": {}, "arguments": {"command": "touch fx"}})",
       "`arguments` is given twice"}};
  for (const auto& [call, error] : cases) {
    const std::string request = absl::StrCat(
        R"({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": )", call, "}}");
    EXPECT_THAT(GetValueOrDie(client_->Send(request, {.version = "2025-11-25"})).response,
                HasSubstr(error));
  }
  EXPECT_FALSE(PathExists(project_.Path("fx")));
}

TEST_F(Commands, StdinIsWhatTheCallGivesAndNeverTheServers) {
  EXPECT_EQ(Shell("cat"),
            J(R"({"execution": {"state": "completed", "outcome": "passed", "exit_code": 0}})"));
  EXPECT_THAT(GetValueOrDie(client_->Request("tools/list", {})).Result(), IsOk());
  EXPECT_EQ(Stdout(Compact("run_process", J(R"({"executable": "cat", "stdin": "é\n"})"))), "é\n");
}

TEST_F(Commands, APromptFailsEvenWhenTheServerHasATerminal) {
  const Fd terminal(posix_openpt(O_RDWR | O_NOCTTY));
  ASSERT_EQ(unlockpt(terminal.get()), 0);
  char name[64];
  ASSERT_EQ(ptsname_r(terminal.get(), name, sizeof name), 0);
  // A session's leader takes the first terminal that it opens.
  std::vector<std::string> argv = ServeCommand(program_, options_);
  argv.insert(argv.begin(), {"sh", "-ec", R"(exec 3<>"$0"; : </dev/tty; exec "$@")", name});
  client_ = Stdio({.argv = argv});
  EXPECT_THAT(Shell("read x </dev/tty"), Failed());
  client_ = nullptr;
}

TEST_F(Commands, StateComesFromTheProcessAndNotItsText) {
  EXPECT_THAT(Shell("printf 'collecting ... '; sleep 1"), HasPassed());
  EXPECT_THAT(Shell("echo 'error: FAILED' >&2"), HasPassed());
}

TEST_F(Commands, TailsAreReadable) {
  EXPECT_EQ(Stdout(Shell(R"(printf 'M\374ller\n'; exit 1)")), "M\uFFFDller\n");
  EXPECT_EQ(
      Stdout(Shell(
          R"(for i in $(seq 100); do printf '\033[32m%s%%\033[0m\r' $i; done; printf '\r\na\r\nb\r\n')")),
      "100%\na\nb\n");
  std::string emoji;
  for (int i = 0; i < 12000; ++i) emoji += "😀";
  for (const std::string padding : {"", "a", "ab", "abc"}) {
    project_.Write("emoji", emoji + emoji + padding);
    EXPECT_TRUE(Stdout(Shell("cat emoji")) == emoji.substr(4 * padding.size()) + padding);
  }
}

TEST_F(Commands, APageOfALogEndsBetweenCharacters) {
  const Json log = Shell("yes 😀 | head -n 20000 | tr -d '\\n'")["details"]["log_id"];
  for (int limit = 4; limit < 8; ++limit) {
    EXPECT_THAT(Call("read_job_log", {{"log_id", log}, {"limit", limit}})["output"],
                Has(R"({"text": "😀", "next_offset": 4})"));
  }
}

TEST_F(Commands, WhatIsCutIsCountedAndCanBeRead) {
  Json view = Shell("(seq 200000; echo 'error: boom'; seq 200000) | tee all; exit 1");
  EXPECT_THAT(view, Has(R"({"execution": {"outcome": "failed", "job_id": null},
                            "details": {"stdout_truncated": true, "stdout_lines": 400001}})"));
  const std::string all = project_.Read("all");
  EXPECT_EQ(view["details"]["stdout_omitted_bytes"], all.size() - Stdout(view).size());
  std::string read;
  for (Json page = J(R"({"next_offset": 0})"); page["eof"] != true; read += Str(page["text"])) {
    page = Call("read_job_log", {{"log_id", view["details"]["log_id"]},
                                 {"offset", page["next_offset"]},
                                 {"limit", 1 << 20}})["output"];
    ASSERT_NE(Str(page["text"]), "");
  }
  EXPECT_TRUE(read == all);
}

TEST_F(Commands, ValidatorsSeeTheWholeStream) {
  const char* noisy = "echo 'error: boom'; seq 200000; touch made";
  EXPECT_THAT(
      Shell(
          noisy,
          R"({"validate": {"stdout_matches": "^error", "stdout_lacks": "panic", "file_exists": "made"}})"),
      AllOf(HasPassed(), Has(R"({"details": {"validation": {"passed": true}}})")));
  for (const char* validate : {R"({"stdout_lacks": "boom$"})", R"({"stdout_matches": "^boom"})",
                               R"({"file_exists": "other"})"}) {
    const std::string more = absl::StrCat(R"({"validate": )", validate, "}");
    const auto failed = Has(
        R"({"execution": {"outcome": "failed", "exit_code": 0}, "details": {"validation": {"passed": false}}})");
    EXPECT_THAT(Shell(noisy, more), failed);
    const std::string job = StartJob(absl::StrCat("read x <gate; ", noisy), more);
    gate_.Send();
    EXPECT_THAT(End(job), failed);
  }
}

TEST_F(Commands, ABadArgumentIsNamedAndNothingStarts) {
  ASSERT_EQ(symlink("/", project_.Path("out").c_str()), 0);
  const std::pair<const char*, const char*> cases[] = {
      {R"({"background": true})", "`background` is not an argument"},
      {R"({"command": null})", "command is required"},
      {R"({"command": true})", "command must be a string"},
      {R"({"command": "touch fx\u0000"})", "command has a NUL"},
      {R"({"timeout_secs": 0})", "timeout_secs must be at least 1"},
      {R"({"timeout_secs": 1.5})", "timeout_secs must be a whole number"},
      {R"({"shell": "zsh"})", "shell must be one of sh, bash"},
      {R"({"login": true, "shell": "sh"})", "login needs"},
      {R"({"project": "other"})", "project must be one of"},
      {R"({"cwd": ".."})", "cwd leaves"},
      {R"({"cwd": "out"})", "cwd leaves"},
      {R"({"cwd": "missing/../out"})", "cwd is not a directory"},
      {R"({"cwd": "missing"})", "cwd is not a directory"},
      {R"({"validate": {"stdout_lacks": "("}})", "validate.stdout_lacks: not an RE2"},
      {R"({"validate": {"stderr_lacks": "x"}})", "`stderr_lacks`"}};
  for (const auto& [change, error] : cases) {
    Json arguments = {{"command", "touch " + project_.Path("fx")}};
    arguments.update(J(change));
    Json result = GetValueOrDie(client_->CallTool("run_shell", arguments));
    EXPECT_THAT(
        result,
        Has(R"({"isError": true, "structuredContent": {"output": {"execution_state": "not_started"}}})"));
    EXPECT_THAT(Text(result), AllOf(HasSubstr("not_started"), HasSubstr(error)));
  }
  EXPECT_FALSE(PathExists(project_.Path("fx")));
  EXPECT_THAT(Dump(Call("run_shell", {{"command", std::string(65537, ':')}})),
              HasSubstr("limit of 65536"));
  EXPECT_THAT(Compact("run_process", J(R"({"executable": "no-such-program"})")),
              Has(R"({"execution": {"state": "not_started", "outcome": "failed"}})"));
  EXPECT_THAT(Shell("true", R"({"timeout_secs": 1e30, "cwd": null})"), HasPassed());
}

TEST_F(Commands, ArgumentsStayTextAndAScriptLeavesNoFile) {
  project_.Write("a directory/é", "");
  const Json view =
      Compact("run_script",
              J(R"json({"language": "bash", "script": "ls; printf '%s|' \"$@\"; echo \"$0\" >&2",
                                                "args": ["$(id)", "a b", ""], "cwd": "a directory"})json"));
  EXPECT_EQ(Stdout(view), "é\n$(id)|a b||");
  EXPECT_FALSE(PathExists(GetDirName(std::string(Str(Get(view, "details", "stderr_tail"))))));
}

TEST_F(Commands, WithSeveralProjectsOneMustBeNamed) {
  options_.roots.push_back(GetDirName(project_.Write("web app/index", "")));
  client_ = Stdio();
  EXPECT_THAT(Shell("ls"), Failed());
  EXPECT_EQ(Stdout(Shell("ls", R"({"project": "web app"})")), "index\n");
}

TEST_F(Commands, ABuildFollowsTheMarkerFile) {
  EXPECT_THAT(Dump(Call("project_build", {})), HasSubstr("none of MODULE.bazel"));
  for (const char* tool : {"make", "cargo"}) {
    project_.Write(absl::StrCat("bin/", tool), "#!/bin/sh\necho ${0##*/} $*");
  }
  client_ = Stdio({.env_changes = {"PATH=" + project_.Path("bin") + ":/usr/bin:/bin"}});
  project_.Write("Makefile", "");
  project_.Write("Cargo.toml", "");
  EXPECT_EQ(Stdout(Compact("project_build", {})), "cargo build\n");
  EXPECT_EQ(Stdout(Compact("project_build", {{"adapter", "make"}})), "make\n");
}

TEST_F(Commands, ASkillRunsOnlyAtItsRevisionAndFromItsOwnScripts) {
  project_.Write(
      ".agents/skills/a b/SKILL.md",
      "\xEF\xBB\xBF---\r\nname: \"café\"\r\n\r\ndescription: >-\r\n  Says\r\n  hello.\r\n---");
  project_.Write(".agents/skills/a b/scripts/hi.sh", "#!/usr/bin/env bash\n[[ $1 ]] && echo hi $1");
  project_.Write(".claude/skills/plain/SKILL.md", "name: not front matter");
  const std::string outside = project_.Write("outside.sh", "true");
  Json skills = Call("list_skills", {})["output"]["skills"];
  EXPECT_THAT(
      skills[0],
      Has(R"({"name": "café", "description": "Says hello.", "scripts": ["scripts/hi.sh"]})"));
  EXPECT_EQ(skills[1]["name"], "plain");
  Json run = {{"skill_id", skills[0]["skill_id"]},
              {"expected_definition_revision", skills[0]["definition_revision"]},
              {"args", {"you"}}};
  ASSERT_EQ(symlink(outside.c_str(), project_.Path(".agents/skills/a b/scripts/link.sh").c_str()),
            0);
  for (const char* path :
       {"scripts/../../../../outside.sh", "scripts/link.sh", "scripts/none.sh"}) {
    run["path"] = path;
    EXPECT_THAT(Dump(Call("run_skill_resource", run)), HasSubstr("path must name"));
  }
  run["path"] = "scripts/hi.sh";
  EXPECT_EQ(Stdout(Compact("run_skill_resource", run)), "hi you\n");
  project_.Write(".agents/skills/a b/SKILL.md", "changed");
  EXPECT_THAT(Dump(Call("run_skill_resource", run)),
              HasSubstr("not_started: expected_definition_revision"));
}

TEST_F(Protocol, AMistakeInWcIsAProtocolErrorAndRunsNothing) {
  const auto server = Http();
  const auto client = GetValueOrDie(server->Connect());
  const auto rejected = [&](const char* tool, std::string_view arguments,
                            const char* version = "2026-07-28") {
    const mcp::Exchange exchange = GetValueOrDie(client->Request(
        "tools/call", {{"name", tool}, {"arguments", J(arguments)}}, {.version = version}));
    EXPECT_EQ(exchange.http_status, 400) << arguments;
    EXPECT_THAT(J(exchange.response), Has(R"({"error": {"code": -32602}})")) << arguments;
    return exchange.response;
  };
  const auto touch = [](const char* wc) {
    return absl::StrCat(R"({"command": "touch fx", "_wc": )", wc, "}");
  };
  for (const char* wc : {"null", "true", "[]", R"({"compact_execution": "true"})",
                         R"({"compact_execution": null})"}) {
    rejected("run_shell", touch(wc));
  }
  EXPECT_THAT(rejected("run_shell", touch(R"({"record": 1})")), HasSubstr("record"));
  EXPECT_THAT(rejected("run_shell", touch(R"({"<odd>": 1})")), Not(HasSubstr("odd")));
  for (const char* wc : {R"({"compact_execution": true})", R"({"compact_execution": false})"}) {
    rejected("run_shell", touch(wc), "2025-11-25");
    rejected("list_jobs", absl::StrCat(R"({"_wc": )", wc, "}"));
  }
  rejected("call_runtime_tool", R"({"tool": "list_jobs", "_wc": {"compact_execution": true}})");
  rejected("call_runtime_tool",
           absl::StrCat(R"({"tool": "run_shell", "arguments": )", touch("{}"), "}"));
  rejected("call_runtime_tool",
           R"({"tool": "run_shell", "arguments": {"command": "touch fx"}, "more": 1})");
  rejected("call_runtime_tool", R"({"tool": "call_runtime_tool", "arguments": {}})");
  rejected("no_such_tool", "{}");
  EXPECT_FALSE(PathExists(project_.Path("fx")));
}

TEST_F(Protocol, WithoutTheFlagTheViewIsOrdinary) {
  for (const char* wc : {"{}", R"({"compact_execution": false})"}) {
    EXPECT_EQ(Call("run_shell", {{"command", "true"}, {"_wc", J(wc)}}),
              J(R"({"success": true, "output": {}, "error": null})"));
    EXPECT_EQ(Call("call_runtime_tool", {{"tool", "list_jobs"}, {"_wc", J(wc)}}),
              Call("list_jobs", {}));
  }
}

TEST_F(Protocol, AnUnknownGatewayTargetIsAResultWithNoExecution) {
  EXPECT_THAT(
      Compact("call_runtime_tool", {{"tool", "hidden"}}),
      Has(R"({"error_kind": "unknown_tool", "execution_state": "not_started", "state_changed": false, "execution": null})"));
}

TEST_F(Protocol, AViewOverTheBudgetIsTheOrdinaryResult) {
  options_.result_budget = 1000;
  client_ = Stdio();
  EXPECT_THAT(Shell("seq 10"), HasPassed());
  EXPECT_EQ(Shell("seq 1000"), Call("run_shell", {{"command", "seq 1000"}})["output"]);
}

TEST_F(Protocol, TheListIsSmallAndFlatAndOnlyItAdvertisesWc) {
  const mcp::Exchange listed = GetValueOrDie(client_->Request("tools/list", {}));
  EXPECT_LT(listed.response.size(), 16000U);
  EXPECT_THAT(listed.response, Not(::testing::ContainsRegex("oneOf|anyOf|allOf|[$]ref")));
  Json tools = GetValueOrDie(listed.Result())["tools"];
  EXPECT_EQ(tools[0]["name"], "list_jobs");
  std::vector<std::string> with_view;
  for (Json& tool : tools) {
    EXPECT_THAT(tool,
                Has(R"({"inputSchema": {"type": "object"}, "outputSchema": {"type": "object"}})"));
    if (tool["inputSchema"]["properties"].erase("_wc") == 1) with_view.push_back(tool["name"]);
    Json manifest = Call("read_tool_manifest", {{"tool_name", tool["name"]}})["output"];
    EXPECT_EQ(manifest["input_schema"], tool["inputSchema"]);
    EXPECT_FALSE(manifest.contains("output_schema"));
  }
  EXPECT_THAT(with_view, ::testing::UnorderedElementsAre("run_shell", "run_process", "run_script",
                                                         "project_build", "run_skill_resource",
                                                         "observe_jobs", "call_runtime_tool"));
  EXPECT_THAT(GetValueOrDie(client_->Request("tools/list", {}, {.version = "2025-11-25"})).response,
              Not(HasSubstr("_wc")));
}

}  // namespace
}  // namespace baton::server

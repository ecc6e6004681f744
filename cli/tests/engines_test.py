#!/usr/bin/env python3
"""The claude and codex engines, on what the real programs printed. tools/interop records that."""

import json
import subprocess
import unittest

from harness import SOURCE, Case

RECORDED = SOURCE / "cli/tests/recorded"

# Prints a recording, in which "SIGINT" waits for that signal and "exit N" ends it.
PLAYER = """#!/usr/bin/env python3
import json, os, signal, sys
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
with open("given", "w") as given:
    json.dump({"argv": sys.argv[1:], "stdin": sys.stdin.read()}, given)
for line in open(os.environ["RECORDING"]):
    if line.startswith("exit"):
        sys.exit(int(line.split()[1]))
    if line == "SIGINT\\n":
        os.write(os.open("ready", os.O_WRONLY), b"\\n")
        signal.sigwait([signal.SIGINT])
    else:
        print(line, end="", flush=True)
"""


class Engines(Case):
    def setUp(self):
        super().setUp()
        self.ready = self.fifo("ready")
        self.write("player", PLAYER)

    def ask(self, name, *flags, interrupt=False, **fields):
        request = {"version": 1, "request_id": "c1", "kind": "k", "input": {"query": "q"}} | fields
        engine = self.start(
            "engine",
            name.split("-")[0],
            "--result-file",
            "result",
            *(flags or ["--command", "./player"]),
            stdin=subprocess.PIPE,
            env={"RECORDING": str(RECORDED / f"{name}.txt")},
        )
        print(json.dumps(request), file=engine.stdin, flush=True)
        if interrupt:
            self.ready.receive()
            engine.stdin.close()
        self.assertEqual(engine.wait(60), 0)
        return (self.dir / "result").read_text()

    def test_every_recording(self):
        for case in json.loads((RECORDED / "cases.json").read_text()):
            fields = {"schema": {"type": "object"}} if "schema" in case else {}
            fields |= {"limits": {"max_steps": case["max_steps"]}} if "max_steps" in case else {}
            with self.subTest(case["name"]):
                self.assertRegex(
                    self.ask(case["name"], interrupt="closeAfter" in case, **fields), case["expect"]
                )

    def test_the_prompt_goes_through_stdin_and_the_agent_only_reads_unless_told(self):
        for engine, reads, writes in [
            ("claude", "--restricted", "acceptEdits"),
            ("codex", "read-only", "workspace-write"),
        ]:
            self.ask(f"{engine}-plain", input={"query": "secret", "hints": "look in src"})
            (given,) = self.records("given")
            self.assertEqual(given["stdin"], "secret\n\nlook in src")
            self.assertIn(reads, given["argv"])
            self.assertNotIn("secret", str(given["argv"]))
            self.ask(
                f"{engine}-plain",
                "--command=./player",
                "--writable",
                "--model=m",
                "--",
                "--extra",
                "{}",
                input=[1],
            )
            (given,) = self.records("given")
            self.assertEqual(given["stdin"], "[1]")
            self.assertLessEqual({writes, "m", "--extra", "{}"}, set(given["argv"]) - {reads})

    def test_an_incomplete_claude_call_does_not_pass(self):
        success = {"type": "result", "is_error": False, "num_turns": 1, "result": "done"}
        denial = {"permission_denials": [{"tool_name": "Bash"}]}
        for events, flags, expected in [
            ([success | {"num_turns": 0}], [], '"failed".*did not send the prompt'),
            ([success | {"result": ""}], [], '"no_report"'),
            ([success | {"stop_reason": "max_tokens"}], [], '"failed".*max_tokens'),
            ([success, {"type": "assistant"}], [], '"failed"'),
            ([success | denial], ["--writable"], '"failed".*denied permission to use Bash'),
            ([success | denial], [], r'"answer":"done","denied_tools":\["Bash"\]'),
            ([success | {"result": "a\ud83d"}], [], '"answer":"a\ufffd"'),
        ]:
            self.assertRegex(self.ask_stub("claude", events, *flags), expected)

    def ask_stub(self, engine, events, *flags, **fields):
        lines = "\n".join(map(json.dumps, events))
        self.write(
            "stub",
            f"#!/bin/sh\ncat >/dev/null\necho \"$*\" >arguments\ncat <<'END'\n{lines}\nEND\n",
        )
        return self.ask(engine, "--command=./stub", *flags, **fields)

    def test_codex_counts_tool_calls_and_the_answer_as_steps(self):
        def complete(kind, **fields):
            return {"type": "item.completed", "item": {"id": kind, "type": kind} | fields}

        answer = complete("agent_message", text="a\ud83d")
        command = complete("command_execution", command="ls")
        end = {"type": "turn.completed", "usage": {"input_tokens": 0, "output_tokens": 0}}
        events = [complete("reasoning"), answer, command, answer, complete("todo_list"), end]
        result = json.loads(self.ask_stub("codex", events, limits={"max_steps": 2}))
        self.assertEqual([result["output"], result["steps"]], [{"answer": "a\ufffd"}, 2])
        self.assertNotIn("usage", result)
        self.assertIn(
            "max_steps_exhausted", self.ask_stub("codex", events, limits={"max_steps": 1})
        )
        self.assertIn("no_report", self.ask_stub("codex", [answer, command, end]))

    def test_codex_gives_the_reset_time_of_a_usage_limit(self):
        self.env["TZ"] = "UTC"
        message = "You've hit your usage limit. Upgrade, or try again at Jan 9th, 2027 1:06 PM."
        result = self.ask_stub("codex", [{"type": "turn.failed", "error": {"message": message}}])
        self.assertEqual(
            json.loads(result)["baton"],
            {"effect": "none", "usage_limit": {"resets_at": 1799500020}},
        )

    def test_a_schema_over_the_argument_limit_is_refused(self):
        result = self.ask_stub("claude", [], schema={"description": "x" * 140_000})
        self.assertRegex(result, 'the schema has 140018 bytes.*"effect":"none"')

    def test_a_projects_deny_rules_reach_claude_however_the_file_is_saved(self):
        self.write(".claude/settings.json", '\ufeff{"permissions":\r\n{"deny":["Read(./.env)"]}}')
        self.ask_stub("claude", [])
        self.assertIn("--disallowedTools=Read(./.env)", self.lines("arguments")[0])

    def test_a_program_that_is_missing_is_named(self):
        self.assertIn("./none is not installed", self.ask("claude-plain", "--command=./none"))


class Completion(Case):
    def test_bash_completes_subcommands_and_their_options(self):
        script = """eval "$(baton completion bash)"
            try() { COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); COMPREPLY=(); _baton; echo "${COMPREPLY[*]}"; }
            try baton re; try baton run --jobs 2 --res; try baton conform server --u; try baton run -- --res"""
        self.assertEqual(
            self.baton("-c", script, program="bash").out, "report resolve\n--resume\n--url\n\n"
        )


if __name__ == "__main__":
    unittest.main()

#!/usr/bin/env python3
"""Transcripts, `baton agent --continue`, and runs with several engines."""

import unittest

from harness import Case

# Its answer is every prompt of the conversation.
REMEMBERING_ENGINE = """
    mkdir "$BATON_AGENT_DIR"; echo "$query" >>~/launches
    echo "$(cat "${BATON_CONTINUED_DIR:-/nonexistent}/conversation.json" 2>/dev/null)$query" >"$BATON_AGENT_DIR/conversation.json"
    finish "{\\"answer\\":\\"$(cat "$BATON_AGENT_DIR/conversation.json")\\"}"
"""


class Transcripts(Case):
    def setUp(self):
        super().setUp()
        self.gate = self.fifo("../gate")
        self.spec = self.claude(r"""
            call_tool Grep; read x <~/gate
            printf '%s\n' '{"type":"assistant","message":{"content":[{"type":"text","text":"one\u001b[2J\ntwo"}]}}'
            answer ok""")
        self.script("baton agent --label ask q")

    def test_logs_follows_an_agent_while_it_runs(self):
        run = self.start("run", "--dir=r", "--engine", self.spec, "--", "./s")
        self.assertIn("start", run.stderr.readline())
        logs = self.start("logs", "-f", "r", "ask")
        self.assertEqual(logs.stderr.readline(), "tool: Grep {}\n")
        self.gate.send()
        self.finish(logs, 0)
        self.assertEqual(
            [logs.err, logs.out], ["assistant: one\\x1b[2J\n  two\n", '{"answer":"ok"}\n']
        )
        self.finish(run, 0)

    def test_the_panel_shows_the_latest_action(self):
        terminal = self.start_on_terminal(
            "run", "--engine", self.spec, "--", "./s", env={"TERM": "xterm"}
        )
        terminal.read_until("tool: Grep")
        self.gate.send()
        self.assertEqual(terminal.wait(), 0)


class Continue(Case):
    def test_the_continued_call_is_a_part_of_the_identity(self):
        calls = "baton agent --no-deps --text --label first A; baton agent --no-deps --text --continue first B"
        self.assertEqual(self.fail_once(calls, self.engine(REMEMBERING_ENGINE)).out, "A\nAB\n")
        self.script(calls.replace(" A;", " C;"))
        self.assertEqual(self.resume("--dir", self.status()["dir"]).out, "C\nCB\n")
        self.assertEqual(self.lines("../launches"), list("ABCB"))

    def test_a_replayed_call_can_be_continued(self):
        self.script("baton agent --label first A; step gate; baton agent --text --continue first B")
        fault = self.make_fail("gate")
        self.run_script(self.engine(REMEMBERING_ENGINE), code=1)
        fault.unlink()
        self.assertTrue(self.resume().out.endswith("\nAB\n"))

    def test_each_item_continues_its_own_conversation(self):
        self.script("""
            seq 2 | baton agent --each --label 'ask {}' {} >/dev/null
            seq 2 | baton agent --each --text --continue 'ask {}' more""")
        self.assertRegex(
            self.run_script(self.engine(REMEMBERING_ENGINE)).out, '"1more".*\n.*"2more"'
        )

    def test_a_conversation_that_cannot_be_continued_is_refused(self):
        for first, expected in [
            ("baton agent --kind echo --label other q", "no earlier agent call with the label 'x'"),
            ("baton agent --kind echo --label x q", "no conversation of 'x'"),
            ("seq 2 | baton agent --kind echo --each --label x {}", "several items have the label"),
        ]:
            self.script(f"{first}; baton agent --continue x q")
            self.assertIn(expected, self.run_script("--fresh", code=2).err)


class SeveralEngines(Case):
    def test_the_kind_chooses_and_relative_paths_survive_cd(self):
        self.engine('finish "\\"$2\\""')
        (self.dir / "engine").rename(self.dir / "engine.sh")
        self.script("cd /; for kind in a b echo; do baton agent --kind $kind q; done")
        run = self.run_script(
            "--engine=a=sh engine.sh {result_file} first",
            "--engine",
            "b=" + self.claude("answer second"),
        )
        self.assertEqual(run.out.split(), ['"first"', '{"answer":"second"}', '{"answer":"q"}'])

    def test_only_the_writable_engine_is_at_most_once(self):
        engines = [
            "--engine",
            "reader=" + self.claude("exit 1"),
            "--engine",
            "writer=" + self.claude("exit 1", "--writable"),
        ]
        self.script("baton agent --kind reader q || baton agent --kind writer --label write q")
        self.run_script(*engines, code=125)
        self.assertEqual([step["label"] for step in self.status()["in_doubt"]], ["write"])

    def test_an_unknown_kind_stops_the_script(self):
        self.script("baton agent --kind writr q || true")
        self.assertIn("one of writer, ", self.run_script("--engine=writer=echo", code=2).err)
        self.script("baton agent --kind writre q")
        run = self.run_script("--fresh", "--engine=writer=echo", "--engine=echo", code=2)
        self.assertIn("no engine is called 'writre'", run.err)

    def test_bad_options_are_found_before_the_program_starts(self):
        self.script("echo started >fx")
        for flags, expected in [
            (["--engine=claude --writeable"], "--writeable"),
            (["--engine=a=codex --model"], "--model"),
            (["--engine=acp"], "--command"),
            (["--engine=a=nosuch"], "must be one of"),
            (["--engine=a=echo", "--engine=a=claude"], "twice"),
        ]:
            self.assertIn(expected, self.run_script(*flags, code=2).err)
        self.assertEqual(self.lines(), [])


if __name__ == "__main__":
    unittest.main()

#!/usr/bin/env python3
"""`baton status`, `list`, `logs`, `prune`, `report`, and the live display."""

import json
import re
import unittest

from harness import Case

MARKUP = '</script><img src=x onerror="alert(1)"><!--'


def page_data(html):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', html)[1])


class Reports(Case):
    def test_status_and_the_page_follow_a_live_run(self):
        ready, gate = self.fifo("ready"), self.fifo("gate")
        self.script(
            "baton phase one; step a; baton exec --label slow -- sh -c 'echo >ready; read x <gate'"
        )
        run = self.start("run", "--", "./s")
        ready.receive()
        self.assertRegex(
            self.baton("status").out, r"(?s)s: running.* 1  a +passed +one.*Running:\n  \S+-2  slow"
        )
        watch = self.start("report", "-o", "-", "--watch")
        page = ""
        while not page.endswith("</html>\n"):
            page += watch.stdout.readline()
        self.assertEqual(
            [call["status"] for call in page_data(page)["calls"]], ["passed", "running"]
        )
        self.assertTrue(page_data(page)["reloads"])
        gate.send()
        self.finish(run, 0)
        last = page_data(watch.stdout.read().split("<!doctype")[-1])
        self.assertEqual(
            [[call["status"] for call in last["calls"]], last["reloads"]], [["passed"] * 2, False]
        )
        self.assertEqual([self.status()[key] for key in ("state", "passed")], ["finished", 2])

    def test_any_journal_gives_a_page_in_which_markup_stays_text(self):
        call = {"kind": MARKUP, "input": MARKUP, "label": MARKUP, "scope": ""}
        attempt = {
            "attempt_id": MARKUP,
            "steps_used": 1,
            "prompt_tokens": 5,
            "completion_tokens": 0,
        }
        entry = {
            "call": call,
            "outcome": ["Finished", {"value": MARKUP, "attempt": attempt}],
            "phase": MARKUP,
            "started_at": 1,
            "finished_at": 2**62,
        }
        text = json.dumps({"v": 1, "e": entry}) + '\n{"v":1,"e":{"torn'
        journal = self.write("<b>.jsonl", text)
        self.baton("report", journal, "-o", "page.html")
        html = (self.dir / "page.html").read_text()
        self.assertNotRegex(html, "<img|<b>.jsonl|<!--")
        self.assertEqual(page_data(html)["calls"][0]["label"], MARKUP)
        self.assertIn("would overwrite", self.baton("report", journal, "-o", journal, code=2).err)
        self.assertEqual(journal.read_text(), text)


class AfterARun(Case):
    def test_page_shows_latest_results_with_their_launches_and_reasons(self):
        self.write("in", "1")
        self.fail_once("""
            baton exec --label build --repeatable --dep in -- sh -c 'echo secret >&2'
            step keep""")
        self.write("in", "2")
        self.resume("--keep", "keep", "--dir", self.status()["dir"])
        html = self.baton("report", "-o", "-").out
        self.assertEqual(
            [
                (call["status"], len(call["launches"]), call["why"].split(" by ")[0])
                for call in page_data(html)["calls"]
            ],
            [
                ("passed", 2, "ran in attempt 2: dependency changed (in)"),
                ("passed", 1, "result of attempt 1 replayed: kept"),
                ("passed", 2, "ran in attempt 2: it had not passed"),
            ],
        )
        self.assertRegex(html, r"attempt 2 · \d{4}-\d\d-\d\d")
        self.assertNotRegex(html, "secret|</b>tokens")
        self.assertIn("secret", self.baton("report", "--stderr", "-o", "-").out)

    def test_status_and_logs_show_every_failed_item(self):
        self.script(
            "seq 9 | baton exec --each --label item -- sh -c 'echo out$0; printf \"err$0\\033\\n\" >&2; test $0 -gt 7'"
        )
        self.run_script(code=1)
        status = self.baton("status").out
        self.assertRegex(status, "1  item  2 passed, 7 failed")
        self.assertNotIn("tokens", status)
        self.assertEqual(
            sorted(re.findall(r"\| err(\d)\\x1b", self.baton("status", "--failed").out)),
            list("1234567"),
        )
        self.assertEqual(
            sorted(self.baton("logs", "--failed").out.split()), [f"out{n}" for n in range(1, 8)]
        )
        logs = self.baton("logs", self.status()["id"], "item #9")
        self.assertEqual([logs.out, logs.err], ["out9\n", "err9\x1b\n"])
        self.assertIn("no step matches", self.baton("logs", "other", code=2).err)

    def test_stderr_log_is_private_and_keeps_its_head_and_tail(self):
        self.script("baton exec -- sh -c 'seq 1000000 >&2; false' 2>/dev/null")
        self.run_script("--dir=r", code=1)
        files = list((self.dir / "r/stderr").iterdir())
        self.assertEqual({file.stat().st_mode & 0o777 for file in files}, {0o600})
        self.assertLess(sum(file.stat().st_size for file in files), 1 << 20)
        self.assertRegex(self.baton("logs", "1").err, r"(?s)\A1\n2\n.*omitted.*\n1000000\n")

    def test_logs_follow_a_running_step(self):
        ready, gate = self.fifo("ready"), self.fifo("gate")
        self.script(
            "baton exec --label slow -- sh -c 'echo first; echo >ready; read x <gate; echo second'"
        )
        run = self.start("run", "--dir=r", "--", "./s")
        ready.receive()
        logs = self.start("logs", "-f", "slow")
        self.assertEqual(logs.stdout.readline(), "first\n")
        gate.send()
        self.assertEqual(logs.stdout.read(), "second\n")
        self.finish(logs, 0)
        self.finish(run, 0)

    def test_prune_spares_unfinished_and_live_runs_and_the_users_files(self):
        def list_states():
            return [run["state"] for run in json.loads(self.baton("list", "--json").out)["runs"]]

        ready, gate = self.fifo("ready"), self.fifo("gate")
        self.baton("run", "--dir=r", "--", "baton", "exec", "--", "echo")
        self.write("r/notes", "mine")
        self.baton("run", "--", "baton", "exec", "--", "false", code=1)
        live = self.start("run", "--", "sh", "-c", "echo >ready; read x <gate")
        ready.receive()
        self.baton("prune", "--older-than=1d", "--force")
        self.assertIn("would delete", self.baton("prune", "--dry-run").out)
        self.assertEqual(list_states(), ["running", "failed", "finished"])
        self.baton("prune")
        self.assertEqual(list_states(), ["running", "failed"])
        self.baton("prune", "--force")
        self.assertEqual(list_states(), ["running"])
        self.assertEqual([file.name for file in (self.dir / "r").iterdir()], ["notes"])
        gate.send()
        self.finish(live, 0)

    def test_a_replaced_run_keeps_only_the_output_of_failed_steps(self):
        self.script("baton exec -- echo passed; baton exec -- sh -c 'echo failed; false'")
        self.run_script(code=1)
        replaced = self.status()["id"]
        self.run_script("--fresh", code=1)
        self.assertEqual(self.baton("logs", replaced).out, "failed\n")


class LiveDisplay(Case):
    def watch(self, until, **env):
        gate = self.fifo("gate")
        self.script("baton phase ship; baton exec --label upload -- sh -c 'read x <gate'")
        terminal = self.start_on_terminal("run", "--", "./s", env={"TERM": "xterm"} | env)
        terminal.read_until(until)
        gate.send()
        self.assertEqual(terminal.wait(), 0)
        return terminal.output

    def test_a_terminal_gets_a_panel_and_then_its_screen_back(self):
        self.assertRegex(
            self.watch("1 running"), r"(?s)\x1b\[1;18r.*ship.*\ds.*upload.*\x1b\[r.*baton: done"
        )

    def test_no_color_gets_plain_lines(self):
        self.assertNotIn("\x1b", self.watch("start  upload", NO_COLOR="1"))


if __name__ == "__main__":
    unittest.main()

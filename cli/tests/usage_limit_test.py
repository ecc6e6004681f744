#!/usr/bin/env python3
"""Usage limits, and the budget of --max-cost."""

import os
import signal
import unittest

from harness import Case

LIMITED_ONCE = (
    'echo "$prompt" >>~/launches; mkdir ~/limited 2>/dev/null && meet_limit {}; answer ok'
)


class UsageLimits(Case):
    def test_the_first_limit_suspends_the_run_and_uses_no_retry(self):
        engine = self.claude(LIMITED_ONCE.format(3600))
        self.script("seq 5 | baton agent --each --retries 3 {} || echo fallback >>fx; step after")
        run = self.run_script("--jobs=1", "--engine", engine, code=75)
        self.assertRegex(run.err, r"usage limit, which resets at \d{4}-\d\d-\d\d \d\d:\d\d")
        self.assertEqual([self.lines("../launches"), self.lines()], [["1"], []])
        self.assertEqual([self.status()[key] for key in ("state", "failed")], ["waiting", 0])
        self.run_last_line(run.err.replace("baton: to resume: ", ""))
        self.assertEqual([self.lines("../launches"), self.lines()], [list("112345"), ["after"]])

    def test_a_call_that_waits_for_a_slot_is_not_launched(self):
        engine = self.claude("echo launch >>~/launches; meet_limit 3600")
        self.script("for n in 1 2 3 4; do baton agent $n & done; wait")
        self.run_script("--jobs=1", "--engine", engine, code=75)
        self.assertEqual(self.lines("../launches"), ["launch"])

    def test_max_wait_continues_after_the_reset(self):
        engine = self.claude(LIMITED_ONCE.format(1), "--writable")
        self.script("seq 3 | baton agent --each --text {}")
        run = self.run_script("--max-wait=1h", "--engine", engine)
        self.assertIn("waiting until", run.err)
        self.assertEqual([len(self.lines("../launches")), run.out.count('"ok"')], [4, 3])
        self.assertEqual(self.status()["state"], "finished")

    def test_a_reset_beyond_max_wait_suspends_at_once(self):
        self.script("baton agent q")
        self.run_script("--max-wait=1h", "--engine", self.claude("meet_limit 7200"), code=75)

    def test_ctrl_c_ends_the_wait_and_leaves_nothing_in_doubt(self):
        self.script("baton agent --once q")
        engine = self.claude(LIMITED_ONCE.format(3000))
        run = self.start("run", "--max-wait=1h", "--engine", engine, "--", "./s")
        while "waiting until" not in run.stderr.readline():
            self.assertIsNone(run.poll())
        os.killpg(run.pid, signal.SIGINT)
        self.finish(run, 130)
        self.resume()

    def test_an_at_most_once_call_is_in_doubt_only_after_a_tool_call(self):
        self.script("baton agent --once q")
        self.run_script("--engine", self.claude("meet_limit 3600"), code=75)
        self.assertEqual(self.status()["in_doubt"], [])
        self.resume("--engine", self.claude("call_tool Edit; meet_limit 3600"), code=125)
        self.assertEqual(len(self.status()["in_doubt"]), 1)


class CostBudget(Case):
    def interrupt_first_call(self, engine_body, signal_number):
        ready = self.fifo("../ready")
        engine = self.engine(
            f"[ -e ~/started ] && finish 1 && exit; : >~/started; echo >~/ready; {engine_body}"
        )
        self.script("baton agent q")
        run = self.start("run", engine, "--", "./s")
        ready.receive()
        os.killpg(run.pid, signal_number)
        self.finish(run, None)

    def test_a_cancelled_call_counts_the_cost_that_it_reported(self):
        self.interrupt_first_call('cat; reply "\\"status\\":\\"no_report\\",$usage"', signal.SIGINT)
        self.assertIn("budget of $0.5 is used up", self.resume("--max-cost=0.5", code=1).err)
        self.assertIn("20 tokens, $1.00", self.resume("--max-cost=0.6").err)

    def test_a_lost_call_is_not_free(self):
        self.interrupt_first_call("cat", signal.SIGKILL)
        self.assertIn("cost of a call is unknown", self.resume("--max-cost=100", code=1).err)
        self.assertIn("1 call unaccounted", self.resume("--max-cost=inf").err)

    def test_a_cancelled_command_costs_nothing(self):
        self.script("baton exec --repeatable -- sh -c '[ -e ~/go ] || kill -KILL 0'; baton agent q")
        self.run_script(self.engine("finish 1"), code=None)
        self.write("../go", "")
        self.resume("--max-cost=1")


if __name__ == "__main__":
    unittest.main()

#!/usr/bin/env python3
"""`--each`: how items are read, delivered and scheduled."""

import unittest

from harness import Case


class Items(Case):
    def run_batch(self, options, items, code=0):
        self.script(f"baton exec --each {options}")
        return self.run_script("--fresh", stdin=items, code=code)

    def test_a_line_ends_only_at_lf(self):
        output = self.run_batch(
            '-- sh -c \'printf %s "$0" | od -An -c | tr -d " "\'', "\ufeffa\rb\r\n\n \nc\r\r\nd"
        ).out
        self.assertEqual(output.split(), ["a\\rb", "c\\r", "d"])

    def test_null_separated_items_keep_newlines(self):
        self.assertEqual(self.run_batch("-0 -- printf '<%s>'", "a\nb\0 c\0").out, "<a\nb>< c>")

    def test_columns_fill_the_command_its_label_and_its_outputs(self):
        self.run_batch(
            "--colsep , --label 'make {1}' --out {1} -- sh -c 'echo {2} >{1}'",
            'a,"x, y"\r\nb,$HOME\r\n',
        )
        self.assertEqual([self.lines("a"), self.lines("b")], [["x, y"], ["$HOME"]])
        self.baton("logs", "make b")

    def test_an_item_without_a_column_fails_alone(self):
        run = self.run_batch("--colsep , -- echo {2}", "a,1\nb\nc,3\n", code=1)
        self.assertEqual(run.out, "1\n3\n")
        self.assertIn("item #2, 'b': it has no column 2", run.err)

    def test_a_malformed_table_is_never_misread(self):
        options = "--header --colsep , -- printf '<%s>' {2}"
        self.assertEqual(self.run_batch(options, 'id,text\r\n1,"a\r\nb"\r\n2,c').out, "<a\nb><c>")
        self.assertIn(
            "3 columns, but the header has 2",
            self.run_batch(options, "id,text\n1,a, b\n", code=1).err,
        )
        self.assertIn(
            "quote that is not closed", self.run_batch(options, 'id,text\n1,"a\n', code=1).err
        )
        self.assertIn("end in CR alone", self.run_batch(options, "id,text\r1,a\r", code=125).err)

    def test_an_item_is_never_shell_syntax(self):
        item = "'; touch hit; \"$(touch hit)"
        self.assertEqual(
            self.run_batch("""-- sh -c 'printf "%s\\n" {} "{}"'""", item).out, f"{item}\n" * 2
        )
        self.assertIn('"$1"', self.run_batch("-- sh -c 'eval echo {}'", item, code=2).err)
        self.assertFalse((self.dir / "hit").exists())

    def test_check_gets_the_item(self):
        self.run_batch("--repeatable --check 'test \"$1\" = a' -- true", "a\nb\n", code=1)
        self.assertEqual([self.status()["passed"], self.status()["failed"]], [1, 1])


class EditedInput(Case):
    def setUp(self):
        super().setUp()
        self.write("users.csv", "name,count\na,1\nb,bad\n")
        self.script("""
            baton exec --each --header --colsep , --label 'send {1}' -- sh -c 'test {2} != bad && echo {1} >>fx' <users.csv""")
        self.run_script(code=1)

    def test_a_fixed_row_runs_without_a_decision_and_replaces_its_failure(self):
        self.write("users.csv", "name,count\nc,3\na,1\nb,2\n")
        self.resume()
        self.assertEqual(
            [sorted(self.lines()), self.status()["steps"][0]["result"]],
            [["a", "b", "c"], "3 passed"],
        )

    def test_an_edited_row_that_had_passed_needs_a_decision(self):
        self.write("users.csv", "name,count\na,2\n")
        self.run_last_line(self.assert_refused("'send a' passed before"))
        self.assertEqual([self.lines(), self.status()["failed"]], [["a", "a"], 0])

    def test_keeping_the_batch_does_not_take_back_an_invalidation(self):
        self.baton("invalidate", "send a")
        self.resume("--keep", "send*", code=1)
        self.assertEqual(self.lines(), ["a", "a"])


class Scheduling(Case):
    def test_jobs_may_exceed_the_runs_default(self):
        ready, gate = self.fifo("ready"), self.fifo("gate")
        self.script("seq 9 | baton exec --each --jobs 9 -- sh -c 'echo >ready; read x <gate'")
        run = self.start("run", "--", "./s")
        for _ in range(9):
            ready.receive()
        gate.send(9)
        self.finish(run, 0)

    def test_rate_delays_starts_but_not_replays(self):
        self.script("seq 3 | baton exec --each --rate 0.1/m -- sh -c 'echo $0 >>fx'")
        self.run_script("--timeout=1", code=124)
        self.assertEqual(self.lines(), ["1"])
        self.script("seq 3 | baton exec --each -- sh -c 'echo $0 >>fx'\nfalse")
        self.resume("--keep-all", code=1)
        self.script("seq 3 | baton exec --each --rate 0.1/m -- sh -c 'echo $0 >>fx'")
        self.assertIn("0 live, 3 replayed", self.resume("--keep-all").err)

    def test_input_is_read_only_as_it_is_needed(self):
        ready = self.fifo("ready")
        self.script(
            "{ seq 3000000; echo read >>fx; } | baton exec --each --repeatable --fail-fast -- sh -c 'echo >ready; false'"
        )
        self.run_script(code=1)
        ready.receive()
        self.assertEqual(self.lines(), [])


class AgentStdin(Case):
    def test_a_pipe_of_its_own_is_refused_unless_it_is_appended(self):
        self.script("echo diff | baton agent --kind echo --text Review")
        self.assertIn("--stdin", self.run_script(code=125).err)
        self.script("echo diff | baton agent --kind echo --text --stdin Review")
        self.assertEqual(self.run_script().out.split(), ["Review", "diff"])

    def test_a_call_inside_while_read_works(self):
        self.script("seq 3 | while read n; do baton agent --kind echo --text $n; done")
        self.assertEqual(self.run_script().out, "1\n2\n3\n")


if __name__ == "__main__":
    unittest.main()

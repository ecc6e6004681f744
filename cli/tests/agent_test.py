#!/usr/bin/env python3
"""`baton agent`, and `--each` for both it and `baton exec`."""

import json
import resource
import unittest

from harness import Case

FAILS_ON_BAD = """
    echo "$query" >>fx
    case $query in *bad*) [ -e fixed ] || { reply '"status":"failed","reason":"no"'; exit; };; esac
    finish "\\"$query\\""
"""


class Agent(Case):
    def test_prints_the_report_exactly_or_its_answer(self):
        self.script("""
            baton agent --kind echo --input '{"z": 1.0, "n": 123456789012345678901234567890, "s": "\\ud83d"}'
            baton agent --kind echo --text --prompt-file prompt""")
        self.write("prompt", "\ufeffline é\r\ntwo\r\n")
        self.assertEqual(
            self.run_script().out,
            '{"answer":{"z":1.0,"n":123456789012345678901234567890,"s":"\\ud83d"}}\nline é\ntwo\n',
        )

    def test_the_engine_gets_the_callers_directory_variables_and_options(self):
        engine = self.engine("""
            echo "$request" >request; finish "\\"${PWD##*/} $MODE ${BATON_SOCKET-}${WORKFLOW_HOST-}\\"" """)
        self.write("schema", '\ufeff{\r\n "type": "object"\r\n}')
        self.write("sub/file", "")
        self.script("""
            ask() { MODE=$1 baton agent --kind k --max-steps 3 --schema "$2" q; }
            [ -e request ] || ask one schema
            cd sub; ask two ../schema""")
        self.assertEqual(self.run_script("--dir=r", engine).out, '"a projéct one "\n"sub two "\n')
        (request,) = self.records("request")
        self.assertEqual(
            [request["limits"], request["schema"]], [{"max_steps": 3}, {"type": "object"}]
        )
        self.assertEqual(self.resume("--dir=r").out, '"sub two "\n')

    def test_retries_and_the_deadline(self):
        engine = self.engine("[ -e tried ] && finish 1 && exit; : >tried; cat")
        self.script("baton agent --retries 1 q")
        self.assertIn("2 live, 0 replayed, 1 failed", self.run_script(engine, "--deadline=1s").err)

    def test_an_agent_that_writes_is_in_doubt_after_a_failure(self):
        self.script("baton agent --once --retries 3 bad || true; step after")
        self.assertIn("'bad' is in doubt", self.run_script(self.engine(FAILS_ON_BAD), code=125).err)
        self.assertEqual(self.lines(), ["bad"])

    def test_one_that_is_resolved_as_passed_has_an_empty_answer(self):
        self.script("echo bad | baton agent --once --text --prompt-file -; step after")
        self.run_script(self.engine(FAILS_ON_BAD), code=125)
        self.resolve("--passed")
        resumed = self.resume()
        self.assertIn("its answer is not known", resumed.err)
        self.assertEqual([resumed.out, self.lines()], ["\n", ["bad", "after"]])

    def test_a_new_scope_does_not_silently_repeat_an_agent_that_writes(self):
        self.script("baton agent reads; baton agent --once writes; false")
        self.run_script(self.engine(FAILS_ON_BAD), "--scope=new|old", code=1)
        self.assertIn("definition changed (--scope", self.resume("--scope=new", code=125).err)
        self.assertEqual(self.lines(), ["reads", "writes", "reads"])
        self.resume("--redo=writes", code=1)
        self.resume(code=1)
        self.assertEqual(self.lines()[3:], ["writes"])

    def test_budgets_count_every_generation(self):
        self.script("for q in a b c d; do baton agent $q; done")
        self.assertIn(
            "$1 is used up", self.run_script(self.engine(FAILS_ON_BAD), "--max-cost=1", code=1).err
        )
        self.assertIn(
            "30 tokens is used up", self.resume("--max-cost=inf", "--max-tokens=30", code=1).err
        )
        self.assertIn("40 tokens, $2.00", self.resume("--max-tokens=99").err)
        self.assertEqual(self.lines(), list("abcd"))

    def test_a_label_stays_text(self):
        self.script(
            """baton phase "$(printf '\\033[2J')"; baton agent --kind echo "$(printf 'a\\033]0;x')" >/dev/null"""
        )
        self.assertNotIn("\x1b", self.run_script().err + self.baton("status").out)


class Each(Case):
    def each(self, flags, items, *run_flags, code=0):
        self.script(f"baton agent --each {flags} '{{}}'")
        run = self.run_script(
            self.engine(FAILS_ON_BAD), *run_flags, stdin="\n".join(items), code=code
        )
        return [json.loads(line) for line in run.out.splitlines()]

    def test_one_failure_does_not_stop_the_rest_and_a_resume_runs_only_that(self):
        lines = self.each("", ["bad", "b", "b", "c"], code=1)
        self.assertEqual(lines[0], {"item": "bad", "error": "agent 'bad' failed: no"})
        self.assertEqual(lines[1:], [{"item": item, "output": item} for item in "bbc"])
        self.write("fixed", "")
        self.each("", ["c", "b", "b", "bad"], "--resume")
        self.assertEqual(self.lines()[4:], ["bad"])

    def test_replays_keep_their_places_between_the_failures(self):
        items = [f"bad{n}" if n % 40 == 0 else f"good{n % 500}" for n in range(600)]
        first = self.each("", items, code=1)
        self.assertEqual(self.each("", items, "--resume", code=1), first)
        self.assertCountEqual(self.lines()[600:], items[::40])

    def test_replays_that_are_too_long_to_go_together(self):
        self.script("baton agent --kind echo --each '{}'; false")
        items = "\n".join(f"{n:0{size}}" for n, size in enumerate([700_000] * 3 + [9] * 3))
        first = self.run_script(stdin=items, code=1)
        resumed = self.resume(stdin=items, code=1)
        self.assertIn("0 live, 6 replayed", resumed.err)
        self.assertEqual(resumed.out, first.out)

    def test_min_ok(self):
        self.each("--min-ok 2", ["a", "bad", "c"])
        self.each("--min-ok 3", ["a", "bad", "c"], "--fresh", code=1)

    def test_ten_failures_in_a_row_stop_it_whatever_min_ok_says(self):
        self.each("--min-ok 1", ["a"] + ["bad"] * 30, "--jobs=1", code=1)
        self.assertEqual(len(self.lines()), 11)

    def test_scattered_failures_that_end_together_do_not_stop_it(self):
        items = ["a", "bad"] * 12
        self.each("", items, "--jobs=1", code=1)
        self.each("--min-ok 12", items, "--resume", "--jobs=24")

    def test_fail_fast_cancels_the_others(self):
        self.fifo("gate")
        engine = self.engine("""
            if [ "$query" = bad ]; then read x <gate; reply '"status":"no_report"'; else echo >gate; cat; fi""")
        self.script("baton agent --each --fail-fast '{}'")
        out = self.run_script(engine, "--jobs=2", stdin="slow\nbad\nnever\n", code=1).out
        errors = [json.loads(line)["error"] for line in out.splitlines()]
        self.assertEqual(errors[:2], ["cancelled", "agent 'bad' failed: gave no report"])
        self.assertEqual(self.status()["steps"][0]["result"], "2 failed")

    def test_items_are_data_and_files_are_read_as_people_save_them(self):
        self.script("""
            baton exec --each -- printf '<%s>' 'x{}' <items
            baton agent --kind echo --each --input '{"a":{},"b":"{}"}' <items""")
        self.write("items", '\ufeff$(touch fx) "é"\r\n\r\n \n{}')
        self.assertEqual(
            self.run_script().out,
            '<x$(touch fx) "é"><x{}>'
            '{"item":"$(touch fx) \\"é\\"","output":{"answer":{"a":{},"b":"$(touch fx) \\"é\\""}}}\n'
            '{"item":"{}","output":{"answer":{"a":{},"b":"{}"}}}\n',
        )

    def test_commands_print_whole_and_in_input_order(self):
        self.fifo("gate")
        self.script("""
            seq 3 | baton exec --each -- sh -c '
              echo "$0 begins"; cat; case $0 in 1) read x <gate;; 2) exit 9;; 3) echo >gate;; esac; echo "$0 ends"'""")
        expected = "1 begins\n1 ends\n2 begins\n3 begins\n3 ends\n"
        self.assertEqual(self.run_script(code=1).out, expected)
        resumed = self.resume(code=1)
        self.assertEqual(resumed.out, expected)
        self.assertIn("1 live, 2 replayed", resumed.err)

    def test_five_hundred_at_once_under_a_low_file_limit(self):
        ready, gate = self.fifo("ready"), self.fifo("gate")
        engine = self.engine("ulimit -Sn >ready; read x <gate; finish 1")
        self.script("seq 500 | baton agent --each '{}'")
        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        run = self.start(
            "run",
            "--jobs=500",
            engine,
            "--",
            "./s",
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (1024, hard)),
        )
        self.assertEqual({ready.receive() for _ in range(500)}, {"1024"})
        gate.send(500)
        self.assertEqual(self.finish(run, 0).out.count('"output":1'), 500)


if __name__ == "__main__":
    unittest.main()

#!/usr/bin/env python3
"""`baton exec`: its streams, its records, and steps in doubt."""

import os
import unittest

from harness import Case, is_running


class Output(Case):
    def test_a_replay_prints_the_same_bytes(self):
        self.script("baton exec -- head -c 3000000 /dev/urandom | cksum; test -e ok")
        first = self.run_script(code=1).out
        self.write("ok", "")
        self.assertEqual(self.resume().out, first)
        self.assertFalse(os.path.exists(self.status()["dir"] + "/stdout"))

    def test_a_missing_copy_stops_the_run(self):
        self.script("v=$(baton exec -- echo hello) || true; step $v")
        self.run_script("--dir", "r")
        next((self.dir / "r/stdout").iterdir()).write_text("hel")
        self.assert_refused("stored stdout lost", "--dir", "r")
        self.assertEqual(self.lines(), ["hello"])

    def test_a_reader_that_leaves_does_not_cut_the_step_short(self):
        self.script("baton exec -- sh -c 'seq 100000; echo done >>fx' | head -1")
        self.assertEqual(self.run_script().out, "1\n")
        self.assertEqual(self.lines(), ["done"])

    def test_codes_streams_and_arguments_pass_through(self):
        self.script("""
            baton exec -- sh -c 'echo out; echo err >&2; exit 7' || echo "code $?"
            baton exec -- no-such-program || echo "code $?"
            baton exec --repeatable --timeout 0.05 -- sleep 1000 || echo "code $?"
            baton exec --repeatable -- sh -c 'kill -KILL $$' || echo "code $?"
            baton exec -- printf '<%s>' '[a,b]' '' {} %% ++ --a=[ -- --help exec "$(printf 'M\\374')"
            baton exec -- sh -c 'echo "${WORKFLOW_HOST-no} ${BATON_SOCKET-no}"; sleep 1000 2>&- & echo $! >pid'
            kill "$(cat pid)" """)
        run = self.run_script()
        self.assertEqual(
            run.out,
            "out\ncode 7\ncode 127\ncode 124\ncode 137\n<[a,b]><><{}><%%><++><--a=[><--><--help><exec><M\udcfc>no no\n",
        )
        self.assertIn("\nerr\n", run.err)

    def test_a_command_that_never_stops_printing_is_ended_once_nobody_reads(self):
        self.script("baton exec -- yes | head -1")
        self.assertIn("256 MiB that nobody read", self.run_script(code=125).err)

    def test_a_reader_that_waits_does_not_hold_off_the_timeout(self):
        self.fifo("gate")
        self.script("""
            baton exec --repeatable --timeout 1 -- sh -c '
              trap "echo >gate; exit" TERM; head -c 9000000 /dev/zero & wait' | (read x <gate; cat >/dev/null)""")
        self.assertIn("timed out", self.run_script().err)

    def test_output_through_a_helper_is_kept_and_what_is_left_running_lives(self):
        gate, done = self.fifo("gate"), self.fifo("done")
        self.script("""
            baton exec -- bash -c 'exec > >(cat); echo through'
            baton exec -- sh -c '(read x <gate; echo late; echo >done) 2>&- &'""")
        run = self.start("run", "--", "./s")
        self.assertEqual(run.wait(), 0)
        gate.send()
        done.receive()
        self.assertEqual(self.finish(run, 0).out, "through\nlate\n")

    def test_records_hold_no_argument_or_variable(self):
        self.script(
            "TOKEN=hunter baton exec -- true swordfish; baton exec --key marlin -- git version; "
            "echo tuna | baton exec --each -- ./missing-{} salmon 2>/dev/null"
        )
        self.run_script("--dir", "r", code=1)
        kept = "".join(
            p.read_text(errors="replace") for p in (self.dir / "r").rglob("*") if p.is_file()
        )
        self.assertNotRegex(kept, "hunter|swordfish|marlin|tuna|salmon")
        self.assertIn('"label":"git version"', kept)

    def test_output_captured_with_stderr_replays_whole(self):
        first = self.fail_once("""echo "$(baton exec -- sh -c 'echo out; echo err >&2' 2>&1)" """)
        self.assertEqual([first.out, self.resume().out], ["out\nerr\n"] * 2)

    def test_a_copy_that_cannot_be_written_is_reported_and_can_be_kept(self):
        run = self.fail_once("(ulimit -f 1; baton exec --label big -- seq 9999) | wc -l")
        self.assertEqual(run.out, "9999\n")
        self.assertIn("its stdout could not be stored", run.err)
        self.assert_refused("stored stdout lost")
        self.baton("resolve", "big", "--passed")
        self.assertIn("1 live, 1 replayed", self.resume().err)

    def test_stderr_stays_a_terminal_and_is_logged(self):
        self.script("baton exec -- sh -c 'test -t 2 && echo terminal >&2; false'")
        self.assertEqual(self.start_on_terminal("run", "--", "./s").wait(), 1)
        self.assertIn("terminal", self.baton("logs", "1").err)

    def test_a_password_prompt_reaches_the_terminal(self):
        self.script(
            """baton exec -- sh -c 'printf "Password: " >/dev/tty; read -r p </dev/tty; echo "$p" >fx'"""
        )
        terminal = self.start_on_terminal("run", "--", "./s")
        terminal.read_until("Password: ")
        terminal.send("sesame\n")
        self.assertEqual(terminal.wait(), 0)
        self.assertEqual(self.lines(), ["sesame"])


class StepsInDoubt(Case):
    def test_a_timeout_stops_the_script_until_a_person_decides(self):
        self.script("""
            ( if baton exec --timeout 1 -- sh -c 'echo try >>fx; [ -e fast ] && exit
                trap "" TERM; echo $$ >pid; sleep 1000'; then echo then; else echo else; fi >>fx )
            step after""")
        self.assertIn("'sh' is in doubt: timed out", self.run_script(code=125).err)
        self.assertFalse(is_running(self.lines("pid")[0]))
        self.assertIn("baton resolve", self.resume(code=125).err)
        self.assertIn(
            "no step matches",
            self.baton("resolve", self.status()["dir"], "x", "--rerun", code=2).err,
        )
        self.write("fast", "")
        self.resolve("--rerun")
        self.resume()
        self.assertEqual(self.lines(), ["try", "try", "then", "after"])

    def test_a_step_resolved_as_passed_is_not_run_again(self):
        self.script("baton exec -- sh -c 'echo a >>fx; echo out; kill -KILL $$'; step b")
        self.assertIn("signal SIGKILL", self.run_script(code=125).err)
        self.resolve("--passed")
        self.assertEqual(self.resume().out, "out\n")
        self.assertEqual(self.lines(), ["a", "b"])

    def test_a_resolved_step_is_not_stale_by_its_own_write(self):
        self.write("data", "old")
        self.script("baton exec --dep data -- sh -c 'echo new >data; kill -KILL $$'; step b")
        self.run_script(code=125)
        self.resolve("--passed")
        self.resume()
        self.assertEqual(self.lines(), ["b"])

    def test_steps_under_way_finish_and_no_more_start(self):
        self.fifo("gate")
        self.script("""
            printf '%s\\n' slow dies never | baton exec --each -- sh -c '
              case $0 in slow) echo >gate; until [ -s doubted ]; do grep baton_doubt r/journal.jsonl >doubted; done;;
                         dies) read x <gate; kill -KILL $$;; esac; echo $0 >>fx'""")
        self.run_script("--dir", "r", "--jobs", 2, code=125)
        self.assertEqual(
            [self.lines(), len(self.status()["in_doubt"]), self.status()["passed"]],
            [["slow"], 1, 1],
        )

    def test_stdin_shared_with_a_loop_gets_a_remedy_that_works(self):
        self.write("items", "a\nb\nc\n")
        loop = """while read x; do baton exec -- sh -c 'echo $0 >>fx' "$x" {}; done <items"""
        self.script(loop.format(""))
        self.assertIn("Add </dev/null", self.run_script(code=125).err)
        self.script(loop.format("</dev/null"))
        self.run_script()
        self.assertEqual(self.lines(), ["a", "b", "c"])

    def test_a_piped_stdin_is_refused_and_no_loop_can_retry_that(self):
        self.script("until echo data | baton exec -- cat; do echo again >>fx; done")
        self.assertIn("Add --stdin", self.run_script(code=125).err)
        self.assertEqual(self.lines(), [])
        self.script("baton exec -- cat; baton exec -- cat </dev/null")
        self.assertEqual(self.run_script(stdin="the run's own").out, "the run's own")


if __name__ == "__main__":
    unittest.main()

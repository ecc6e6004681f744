#!/usr/bin/env python3
"""`baton run`: its directories, flags, exits and its socket."""

import json
import os
import resource
import signal
import unittest
from pathlib import Path

from harness import BATON, SOURCE, Case, is_running


class ChoosingARun(Case):
    def setUp(self):
        super().setUp()
        self.script("step a; step b")
        self.fault = self.make_fail("b")

    def test_a_failed_run_needs_resume_or_fresh(self):
        failed = self.run_script(code=1)
        self.assertIn("2 live, 0 replayed, 1 failed", failed.err)
        self.assertIn("to resume: baton run --resume -- ./s", failed.err)
        refusal = self.run_script(code=125).err
        self.fault.unlink()
        self.assertIn("1 live, 1 replayed, 0 failed", self.run_last_line(refusal).err)
        self.assertEqual(self.lines(), ["a", "b", "b"])
        self.assertEqual(list(self.tmp.iterdir()), [])

    def test_fresh_repeats_and_so_does_a_run_after_a_good_one(self):
        self.run_script(code=1)
        self.fault.unlink()
        self.run_script("--fresh")
        self.run_script()
        self.assertEqual(self.lines(), ["a", "b"] * 3)

    def test_resume_never_starts_over(self):
        self.assertIn("nothing to resume", self.resume(code=125).err)
        self.assertIn("holds no run", self.resume("--dir", "r", code=125).err)
        self.run_script("--dir", "r", code=1)
        self.assertIn("already holds a run", self.run_script("--dir", "r", code=125).err)
        (self.dir / "r/journal.jsonl").unlink()
        self.assertIn("journal.jsonl does not exist", self.resume(code=125).err)
        self.fault.unlink()
        self.run_script("--fresh")
        self.assertIn("succeeded", self.resume(code=125).err)

    def test_each_generation_has_its_own_ids_and_keeps_the_options(self):
        self.script('echo "$WORKFLOW_HOST" >>handoffs; step b')
        self.run_script("--max-children", 5, "--deadline", "2s", "--jobs", 3, code=1)
        self.resume("--jobs", 2, code=1)
        first, second = self.records("handoffs")
        self.assertEqual([first["ids"], second["ids"]], [[1, 5], [6, 5]])
        self.assertEqual([second["deadline_ms"], second["baton"]["jobs"]], [2000, 2])

    def test_a_live_run_is_not_taken_for_dead(self):
        ready, gate = self.fifo("ready"), self.fifo("gate")
        self.script("step a; echo >ready; read x <gate")
        live = self.start("run", "--dir", "r", "--", "./s")
        ready.receive()
        self.assertEqual(self.status("r")["state"], "running")
        self.assertIn("still running", self.run_script(code=125).err)
        self.assertIn("another `baton run`", self.resume("--dir", "r", code=125).err)
        live.kill()
        live.wait()
        self.assertIn("is still running", self.resume(code=125).err)
        gate.send()
        self.finish(live, -signal.SIGKILL)
        self.assertEqual(self.status("r")["state"], "crashed")
        gate.send()
        self.resume()
        self.assertEqual([self.lines(), list(self.tmp.iterdir())], [["a"], []])


class BadInput(Case):
    def test_each_gets_one_message_that_names_the_cause(self):
        self.script("step a")
        for args, env, code, words in [
            (["run", "--", "./none"], {}, 127, "cannot start ./none"),
            (["run", "--", "./s"], {"WORKFLOW_HOST": '{"v":2}'}, 125, "handoff: no `transport`"),
            (["run", "--engine", "gpt", "--", "./s"], {}, 2, "claude, codex, echo, mcp"),
            (["run", "--jobs", "many", "--", "./s"], {}, 2, "'many' is not a whole number"),
            (["run"], {}, 2, "PROGRAM is required"),
            (["exec", "--", "true"], {}, 125, "not inside a run"),
            (["agent", "hello"], {}, 125, "not inside a run"),
            (["run", "--keep-all", "--", "./s"], {}, 2, "--keep-all needs --resume"),
            (["exec", "--rate", "5/s", "--", "true"], {}, 2, "need --each"),
            (["status", "nowhere"], {}, 1, "nowhere does not exist"),
        ]:
            with self.subTest(args):
                err = self.baton(*args, env=env, code=code).err
                self.assertIn(words, err)
                self.assertEqual(err.count("baton: "), 1, err)
        self.assertEqual(self.lines(), [])

    def test_a_usage_error_inside_a_run_stops_it(self):
        for command, expected_text in [
            ("agent --schema s hello", "s: not JSON"),
            ("agent --each hello", "put {} where the item goes"),
            ("exec --lable x -- true", "--lable"),
        ]:
            self.script(f"baton {command} || step otherwise")
            self.assertIn(expected_text, self.run_script(code=2).err)
        self.assertEqual(self.lines(), [])

    def test_an_unknown_kind_or_a_missing_engine_fails_the_call(self):
        self.script("baton agent --kind gpt hello")
        self.assertIn("one of acp, claude, codex, echo, mcp", self.run_script(code=1).err)
        missing = self.run_script("--fresh", "--engine", "none {result_file}", code=1)
        self.assertIn("cannot start none", missing.err)

    def test_a_background_job_that_the_script_does_not_wait_for(self):
        self.fifo("gate")
        self.script("""
            (baton exec -- sh -c "echo >gate; while kill -0 $$ && ! grep -q zombie /proc/$$/status; do :; done; sleep 0.2"
             step late || echo else >>fx) &
            read x <gate""")
        self.assertIn("`wait`", self.run_script(code=None).err)
        self.assertEqual(self.lines(), [])

    def test_a_corrupt_journal_is_refused_and_kept(self):
        self.script("step a; step b; false")
        self.run_script("--dir", "r", code=1)
        lines = self.lines("r/journal.jsonl")
        damaged = "\n".join([lines[0], "oops", *lines[1:]])
        self.write("r/journal.jsonl", damaged)
        self.assertIn("journal.jsonl is corrupt at line 2", self.resume(code=125).err)
        self.assertEqual("\n".join(self.lines("r/journal.jsonl")), damaged)

    def test_a_full_disk_loses_nothing_and_repeats_nothing(self):
        self.script("for n in $(seq 12); do step $n; done")
        # Two limits, so that both a write-ahead record and an entry meet one.
        for size in (2000, 4400):
            full = self.baton(
                "run",
                *["--resume"] * (size > 2000),
                "--",
                "./s",
                code=125,
                preexec_fn=lambda size=size: resource.setrlimit(
                    resource.RLIMIT_FSIZE, (size, size)
                ),
            )
            self.assertIn("File too large", full.err)
        self.resume()
        self.assertEqual(self.lines(), [str(n) for n in range(1, 13)])


class Cancelling(Case):
    def test_ctrl_c_with_fifty_children(self):
        ready = self.fifo("ready")
        engine = self.engine("setsid sleep 1000 & echo $$ $! >ready; wait")
        self.script("seq 80 | baton agent --each 'item {}'; step after")
        run = self.start("run", "--dir", "r", "--jobs", 50, engine, "--", "./s")
        pids = [pid for _ in range(50) for pid in ready.receive().split()]
        os.killpg(run.pid, signal.SIGINT)
        self.assertIn("50 calls unaccounted", self.finish(run, 130).err)
        self.assertEqual([pid for pid in pids if is_running(pid)], [])
        statuses = [event.get("status") for event in self.records("r/events.jsonl")]
        self.assertEqual(statuses, [None] * 50 + ["cancelled"] * 50)
        self.assertEqual([line for line in self.records("r/journal.jsonl") if "e" in line], [])
        self.assertEqual([self.lines(), list(self.tmp.iterdir())], [[], []])

    def test_a_signal_ends_a_command_and_leaves_it_in_doubt(self):
        ready = self.fifo("ready")
        self.script("""
            baton exec -- sh -c 'trap "exit 1" INT TERM HUP; sleep 1000 & echo $! >ready; wait' || true
            echo went-on >>fx""")
        for send, number in [
            (os.killpg, signal.SIGINT),
            (os.kill, signal.SIGTERM),
            (os.kill, signal.SIGHUP),
        ]:
            run = self.start("run", "--fresh", "--", "./s")
            pid = ready.receive()
            send(run.pid, number)
            self.assertIn("baton resolve", self.finish(run, 128 + number).err)
            self.assertFalse(is_running(pid))
            self.assertEqual(self.lines(), [])

    def test_a_command_that_outlives_the_host_is_adopted(self):
        ready, gate = self.fifo("ready"), self.fifo("gate")
        self.script("""
            (baton exec -- sh -c 'echo >ready; read x <gate; echo a >>fx; echo out' || echo no >>fx) | cat
            step b""")
        run = self.start("run", "--", "./s")
        ready.receive()
        run.kill()
        run.wait()
        gate.send()
        self.finish(run, -signal.SIGKILL)
        self.assertEqual(self.resume().out, "out\n")
        self.assertEqual(self.lines(), ["a", "b"])


class UnderAnotherHost(Case):
    def handoff(self, first):
        self.engine('echo "$id" >>fx; finish 1')
        document = {
            "v": 2,
            "transport": "result_file",
            "exe": "./engine",
            "child_args": ["{result_file}"],
            "child_id": "theirs-{n}",
            "ids": [first, 2],
            "journal": "j.jsonl",
        }
        return {"WORKFLOW_HOST": json.dumps(document)}

    def test_it_serves_that_handoff(self):
        self.script("baton agent one; baton exec -- echo two; baton agent three")
        self.assertIn("no reserved ids", self.run_script(env=self.handoff(5), code=1).err)
        self.assertEqual(self.run_script(env=self.handoff(7)).out, "1\ntwo\n1\n")
        self.assertEqual(self.lines(), ["theirs-5", "theirs-7"])
        self.assertIn(
            "--dir is for the host", self.run_script("--dir=r", env=self.handoff(9), code=2).err
        )

    def test_a_run_inside_a_run_joins_it(self):
        self.script("for n in 1 2; do baton run -- baton exec -- sh -c 'echo a >>fx'; done")
        self.assertIn("2 live, 0 replayed", self.run_script().err)
        self.assertEqual(self.lines(), ["a", "a"])

    def test_a_program_uses_the_handoff_or_the_socket(self):
        quorum = SOURCE / "examples/quorum"
        self.script(f"baton phase first; '{quorum}'")
        self.assertIn("locked by another writer", self.run_script("--engine=echo", code=1).err)
        self.script(f"'{quorum}'; step a")
        self.assertIn(
            "used the handoff's journal", self.run_script("--fresh", "--engine=echo", code=125).err
        )
        self.assertEqual(self.lines(), [])


class Socket(Case):
    def test_a_bad_request_gets_an_error_and_the_connection_goes_on(self):
        requests = [
            "{",
            '{"op":"dance"}',
            '{"op":"agent"}',
            '{"op":"agent","prompt":"p","onec":true}',
            '{"op":"agent","prompt":"p","once":"yes"}',
            '{"op":"agent","kind":"echo","input":1e400}',
        ]
        self.write(
            "s",
            """#!/usr/bin/env python3
import os, socket, sys
connection = socket.socket(socket.AF_UNIX)
connection.connect(os.environ["BATON_SOCKET"])
connection.sendall(sys.stdin.buffer.read())
connection.shutdown(socket.SHUT_WR)
print(connection.makefile().read(), end="")""",
        )
        replies = self.run_script(stdin="\r\n\n".join(requests)).out.splitlines()
        self.assertEqual([json.loads(reply)["ok"] for reply in replies], [False] * 5 + [True])
        self.assertIn("`onec`", replies[3])
        self.assertIn('{"answer":1e400}', replies[5])


class Examples(Case):
    def test_the_release_fails_half_way_and_is_resumed(self):
        release = SOURCE / "examples/first_run.sh"
        self.baton("run", "--", release, code=1)
        (self.dir / "server").mkdir()
        resumed = self.baton("run", "--resume", "--", release)
        self.assertEqual(self.lines("server/app.txt"), ["app " + resumed.out.split()[1]])
        self.assertIn("1 live, 3 replayed", resumed.err)

    def test_the_cpp_program_reads_the_handoff_and_its_budget(self):
        engine = self.engine("""finish '{"answer":"fine"}'""")
        args = ["--dir", "r", "--", SOURCE / "examples/quorum"]
        short = self.baton("run", engine, "--jobs=1", "--max-tokens=10", *args, code=1)
        self.assertIn("need 2, have 1 of 3", short.err)
        resumed = self.baton("run", "--resume", "--max-tokens=100", *args)
        self.assertEqual(resumed.out, '{"answer":"fine"}\n' * 3)
        self.assertIn("phase review", resumed.err)
        self.assertIn("2 live, 1 replayed, 0 failed; 30 tokens, $1.50", resumed.err)

    def test_the_python_script_sends_once(self):
        args = ["--dir", "r", "--", SOURCE / "examples/digest.py", "tides", "bees"]
        self.baton("run", *args)
        self.assertEqual(self.baton("run", "--resume", *args).out, "2 summaries sent\n")
        self.assertEqual(self.lines("outbox.txt"), ["Summarise tides", "Summarise bees"])

    def test_a_program_finds_baton_on_its_path(self):
        out = self.baton(
            "run",
            "--",
            "sh",
            "-c",
            'readlink "$(command -v baton)"',
            program=BATON,
            env={"PATH": "/usr/bin:/bin"},
        ).out
        self.assertEqual(Path(out.strip()), Path(BATON))


if __name__ == "__main__":
    unittest.main()

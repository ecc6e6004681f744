#!/usr/bin/env python3
"""Kills or interrupts a run at random moments and resumes it. KILLS and SEED set how many and which."""

import collections
import contextlib
import os
import random
import select
import shlex
import signal
import unittest

from harness import Case

KILLS = int(os.environ.get("KILLS", 80))

# Its result is noted after it is in place.
ENGINE = """
    echo "effect $query $id" >>fx
    finish 1
    echo "result $query $id" >>fx
"""

RECORD = """sh -c 'echo "effect $0" >>fx; echo $0'"""
# Each command with the labels of its steps, which may run at once. Only `agent*` steps are repeatable.
STAGES = [
    (f"baton exec --label exec -- {RECORD} exec", ["exec"]),
    ("baton agent agent1", ["agent1"]),
    ("baton agent --once once", ["once"]),
    (f"printf 'x\\ny\\nz\\n' | baton exec --each --label {{}} -- {RECORD}", ["x", "y", "z"]),
    (
        f"baton exec --label left -- {RECORD} left & job=$!\nbaton exec --label right -- {RECORD} right; wait $job",
        ["left", "right"],
    ),
    (f"baton exec --label remote TARGET -- {RECORD} remote", ["remote"]),
    (
        f"baton exec --label wrapped -- timeout --foreground 60 sh -c '\"$@\"; exit $?' sh {RECORD} wrapped",
        ["wrapped"],
    ),
    (
        """baton exec --label handler -- sh -c 'trap "exit 0" INT TERM HUP; sleep 0.01; echo "effect handler" >>fx'""",
        ["handler"],
    ),
    ("baton agent agent2", ["agent2"]),
]
STAGE_INDEXES = {label: index for index, (_, labels) in enumerate(STAGES) for label in labels}


class Crashes(Case):
    def resolve_steps_in_doubt(self):
        effects = {line.split()[1] for line in self.lines()}
        for step in self.status("r")["in_doubt"]:
            self.baton(
                "resolve", "r", step["id"], "--passed" if step["label"] in effects else "--rerun"
            )
            self.resolved_count += 1

    def interrupt(self, run, rng):
        choice = rng.random()
        if choice < 0.4 and self.may_cancel:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(run.pid, rng.choice([signal.SIGINT, signal.SIGTERM, signal.SIGHUP]))
            return
        run.kill()
        if choice < 0.7:
            self.kill_own_processes()

    def run_to_success(self, rng, engine):
        """Returns how many attempts were interrupted."""
        interrupted_count = 0
        for _ in range(300):
            resume = ["--resume"] * (self.dir / "r/run.json").exists()
            record_count = len(self.lines("r/journal.jsonl")) + rng.randrange(6)
            run = self.start("run", "--dir", "r", *resume, engine, "--", "./s")
            # So many records later, and then a little more; or else during startup.
            with contextlib.suppress(FileNotFoundError, UnicodeError):
                while run.poll() is None and len(self.lines("r/journal.jsonl")) < record_count:
                    select.select([], [], [], 0.001)
            select.select([], [], [], rng.uniform(0, 0.012))
            self.interrupt(run, rng)
            self.finish(run, None)
            if run.returncode == 0:
                return interrupted_count
            if run.returncode == 125:
                self.assertIn("in doubt", run.err)
                self.resolve_steps_in_doubt()
            else:
                self.assertIn(run.returncode, (-1, -2, -9, -15, 129, 130, 143), run.err)
                interrupted_count += 1
        raise AssertionError("the run never ended")

    def check_effects(self):
        events = [line.split()[:2] for line in self.lines()]
        labels = [label for event, label in events if event == "effect"]
        self.assertEqual(set(labels), set(STAGE_INDEXES))
        self.assertEqual(
            labels, sorted(labels, key=STAGE_INDEXES.get), "a step ran after its successor"
        )
        for index, (event, label) in enumerate(events):
            if event == "result" and not self.may_cancel:
                self.assertNotIn(["effect", label], events[index:], "a result was paid for again")
        for label, count in collections.Counter(labels).items():
            self.assertTrue(count == 1 or label.startswith("agent"), f"{label} had two effects")

    def check_records(self):
        passed, child_ids = [], []
        for line in self.records("r/journal.jsonl"):
            if "baton_begin" in line:
                child_ids.append(line["child"])
                label = line["call"]["label"]
                self.assertNotIn(label, passed, "a finished step started again")
                earlier = {
                    other for other, index in STAGE_INDEXES.items() if index < STAGE_INDEXES[label]
                }
                self.assertLessEqual(earlier, set(passed), f"{label} started too early")
            elif line.get("e", {}).get("outcome", [""])[0] == "Finished":
                passed.append(line["e"]["call"]["label"])
        self.assertEqual(sorted(passed), sorted(STAGE_INDEXES))
        self.assertEqual(len(child_ids), len(set(child_ids)))
        event_counts = collections.Counter(
            event["child"] for event in self.records("r/events.jsonl")
        )
        self.assertEqual(set(event_counts.values()), {2})

    def test_no_kill_repeats_or_skips_work(self):
        rng = random.Random(int(os.environ.get("SEED", 1)))
        kill_count = run_count = self.resolved_count = 0
        while kill_count < KILLS:
            self.setUp()
            # A cancellation discards an engine's result, so every other run has kills alone.
            self.may_cancel = run_count % 2 == 1
            # With another TMPDIR, so that the server is not killed.
            target = shlex.join(self.serve(env={"TMPDIR": str(self.dir.parent)}).target)
            self.script("\n".join(command for command, _ in STAGES).replace("TARGET", target))
            kill_count += self.run_to_success(rng, self.engine(ENGINE))
            self.check_effects()
            self.check_records()
            run_count += 1
        print(f"{kill_count} kills in {run_count} runs; {self.resolved_count} steps were resolved")


if __name__ == "__main__":
    unittest.main()

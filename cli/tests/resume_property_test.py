#!/usr/bin/env python3
"""Generates scripts, breaks and edits them, and resumes them with random decisions.

CASES and SEED set how many and which. Three properties are checked:

1. If no decision kept a stale step, a resume that exits 0 leaves the outputs of a fresh run.
2. No at-most-once step repeats without a decision that covers it.
3. With nothing changed, in doubt or newly passed upstream, a resume needs no flag.
"""

import collections
import concurrent.futures
import dataclasses
import json
import os
import random
import shlex
import shutil
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

from harness import BATON, ENGINE

CASES = int(os.environ.get("CASES", 24))
SEED = int(os.environ.get("SEED", 1))
SOURCES = ["s0", "s1", "s2"]
ITEMS = ["x", "y"]
# Edits this soon after a crash cannot be told from the attempt's own writes.
HEARTBEAT_MARGIN_SECONDS = 0.35

# Usage: PROGRAM NAME VERSION OUTPUT INPUT...
COMMAND = """#!/bin/sh
name=$1 version=$2 output=$3; shift 3
echo "start $name" >>~/effects
if [ -e ~/"fail $name" ]; then echo partial >"$output"; echo "fail $name" >>~/effects; exit 1; fi
{ echo "$name $version $MODE"; cat "$@" </dev/null; } | cksum >"$output"
if [ -e ~/"kill $name" ]; then kill -KILL $$; fi
if [ -e ~/"crash $name" ]; then kill -KILL -"$(cat ~/group)" $$; fi
echo "pass $name" >>~/effects
"""

AGENT = """
set -- $query; name=$1 version=$2; shift 2
echo "start $name" >>~/effects
if [ -e ~/"fail $name" ]; then
  echo "fail $name" >>~/effects; reply '"status":"failed","reason":"no","baton":{"effect":"ended"}'; exit
fi
echo "pass $name" >>~/effects
finish "\\"$({ echo "$name $version"; cat "$@" </dev/null; } | cksum)\\""
"""


@dataclasses.dataclass
class Step:
    name: str
    kind: str
    output: str
    inputs: list
    program: str
    is_repeatable: bool
    is_declared: bool
    version: int = 0

    def list_names(self):
        return [f"{self.name}.{item}" for item in ITEMS] if self.kind == "each" else [self.name]

    def list_outputs(self):
        return [f"{self.output}.{item}" for item in ITEMS] if self.kind == "each" else [self.output]

    def format_command(self):
        suffix = ".{}" if self.kind == "each" else ""
        options = f"--label {self.name}{suffix}"
        if self.is_declared:
            options += "".join(f" --dep {path}" for path in self.inputs) or " --no-deps"
        inputs = " ".join(self.inputs)
        if self.kind == "agent":
            once = "" if self.is_repeatable else " --once"
            return (
                f"baton agent {options}{once} '{self.name} {self.version} {inputs}' >{self.output}"
            )
        options += (
            " --repeatable" * self.is_repeatable
            + f" --out {self.output}{suffix}" * self.is_declared
        )
        prefix = f"printf '%s\\n' {' '.join(ITEMS)} | baton exec --each" if suffix else "baton exec"
        return f"{prefix} {options} -- {self.program} {self.name}{suffix} {self.version} {self.output}{suffix} {inputs}"


class Scenario:
    def __init__(self, seed, root):
        self.rng = random.Random(seed)
        self.home = root
        self.workspace = root / "w0"
        self.workspace.mkdir()
        (root / "bin").mkdir()
        (root / "bin/baton").symlink_to(BATON)
        self.write_program("engine", ENGINE + AGENT)
        self.env = {
            "PATH": f"{root}/bin:/usr/bin:/bin",
            "HOME": str(root),
            "TMPDIR": str(root),
            "MODE": "0",
        }
        self.log, self.steps, self.blocks = [], [], []
        self.counts = collections.Counter()
        self.may_keep = self.rng.random() < 0.25
        self.has_kept = False
        # The at-most-once steps that may have had their effect, and those that a decision covers.
        self.completed, self.permitted, self.edited = set(), set(), set()
        self.effect_count = 0
        self.mode = "--resume"
        self.generate_script()

    def write_program(self, name, text):
        path = self.home / "bin" / name
        path.write_text(text)
        path.chmod(0o700)

    def add_step(self, readable, output):
        rng = self.rng
        name = f"t{len(self.steps)}"
        program = rng.choice(["work", *[f"work_{name}"] * 3])
        self.write_program(program, COMMAND)
        kind = rng.choice(["exec", "exec", "exec", "each", "agent"]) if output is None else "exec"
        inputs = rng.sample(readable, rng.randrange(3))
        self.steps.append(
            Step(
                name,
                kind,
                output or f"out_{name}",
                inputs,
                program,
                rng.random() < 0.4,
                rng.random() < 0.5,
            )
        )
        return self.steps[-1]

    def generate_script(self):
        readable = list(SOURCES)
        for source in SOURCES:
            (self.workspace / source).write_text("0\n")
        for index in range(self.rng.randint(2, 5)):
            form = self.rng.choice(
                ["{0}"] * 4
                + [
                    "if grep -q '[13579]$' s0; then\n{0}\nelse\n{1}\nfi",
                    "{0} &\njob=$!\n{1} || {{ wait; exit 1; }}\nwait $job",
                ]
            )
            output = f"out_branch{index}" if form.startswith("if") else None
            steps = [self.add_step(readable, output) for _ in range(1 + ("{1}" in form))]
            self.blocks.append((form, steps))
            readable = sorted(
                {*readable, *(path for step in steps for path in step.list_outputs())}
            )
        self.write_script()

    def write_script(self):
        lines = [
            form.format(*(step.format_command() for step in steps)) for form, steps in self.blocks
        ]
        (self.workspace / "script").write_text("\n".join([*lines, "test ! -e ~/'fail end'\n"]))

    def run_baton(self, *args, directory=None):
        process = subprocess.run(
            ["sh", "-c", 'echo $$ >~/group; exec baton "$@"', "sh", *args],
            cwd=directory or self.workspace,
            env=self.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            start_new_session=True,
            timeout=120,
        )
        self.log.append(
            f"$ baton {shlex.join(args)}\n{process.stdout}{process.stderr}[{process.returncode}]"
        )
        return process

    def run_attempt(self, *flags):
        """Returns the exit code, and the names of the steps that passed."""
        code = self.run_baton(
            "run", "--engine=engine {result_file}", *flags, "--", "sh", "-e", "script"
        ).returncode
        effects = self.home / "effects"
        lines = effects.read_text().splitlines()[self.effect_count :] if effects.exists() else []
        self.effect_count += len(lines)
        at_most_once = {
            name for step in self.steps if not step.is_repeatable for name in step.list_names()
        }
        for event, name in map(str.split, lines):
            if event == "start" and name in at_most_once:
                assert name not in self.completed or name in self.permitted, f"{name} was repeated"
                self.completed.add(name)
                self.permitted.discard(name)
            elif event == "fail":
                self.completed.discard(name)
        assert code in (0, 1, 125, 137, -9), f"unexpected exit code {code}"
        self.counts[f"exit {code}"] += 1
        return code, [line for line in lines if line.startswith("pass")]

    def set_fault(self, has_fault):
        for path in self.home.glob("* *"):
            path.unlink()
        if has_fault:
            name = self.rng.choice(
                [*(name for step in self.steps for name in step.list_names()), "end", "end"]
            )
            fault = "fail" if name == "end" else self.rng.choice(["fail", "fail", "kill", "crash"])
            self.log.append(f"# {fault} {name}")
            (self.home / f"{fault} {name}").touch()
            # In case that step is replayed, or is in the other branch.
            (self.home / "fail end").touch()

    def make_edit(self):
        rng = self.rng
        kind = rng.choice(
            ["source", "source", "source", "output", "argument", "variable", "move", "touch"]
        )
        self.counts[f"edit {kind}"] += 1
        target = ""
        if kind in ("source", "touch"):
            target = self.workspace / rng.choice(SOURCES)
            target.write_text(f"{rng.randrange(4)}\n" if kind == "source" else target.read_text())
        elif kind == "output":
            for target in rng.sample(
                outputs := sorted(self.workspace.glob("out_*")), min(1, len(outputs))
            ):
                target.unlink() if rng.random() < 0.5 else target.write_text("edited\n")
        elif kind == "argument":
            target = rng.choice(self.steps)
            target.version += 1
            self.edited.update(target.list_names())
            self.write_script()
        elif kind == "variable":
            self.env["MODE"] += "1"
        else:
            self.workspace = self.workspace.rename(f"{self.workspace}m")
        self.log.append(f"# edit {kind} {target}")

    def get_plan(self):
        return json.loads(
            self.run_baton(
                "run", "--resume", "--dry-run", "--json", "--", "sh", "-e", "script"
            ).stdout
        )

    def permit(self, flags, rows):
        def list_names(label):
            return [label.replace("{}", item) for item in ITEMS]

        numbers = {row["label"]: row["number"] for row in rows} | {
            str(row["number"]): row["number"] for row in rows
        }
        for flag, value in zip(flags, [*flags[1:], ""], strict=True):
            if flag == "--accept-changes":
                self.permitted |= self.edited
            elif flag == "--redo" and value not in numbers:
                # An item, by its id.
                journal = Path(self.get_status()["dir"], "journal.jsonl").read_text().splitlines()
                self.permitted |= {
                    line["call"]["label"]
                    for line in map(json.loads, journal)
                    if line.get("child") == value
                }
            elif flag in ("--redo", "--from"):
                first = numbers[value]
                for row in rows[first - 1 : first if flag == "--redo" else None]:
                    self.permitted.update(list_names(row["label"]))

    def get_status(self):
        return json.loads(self.run_baton("status", "--json").stdout)

    def choose_flags(self):
        """Returns options for the next resume, and resolves the steps in doubt."""
        rng = self.rng
        plan = self.get_plan()
        if any(row["on_resume"] == "resolve" for row in plan["steps"]):
            # It also recovers the launches of a crashed attempt.
            self.run_baton("run", "--resume", "--", "sh", "-e", "script")
            for step in self.get_status()["in_doubt"]:
                has_passed = self.may_keep and rng.random() < 0.5
                self.has_kept |= has_passed
                assert (
                    self.run_baton(
                        "resolve", step["id"], "--passed" if has_passed else "--rerun"
                    ).returncode
                    == 0
                )
                if not has_passed:
                    self.permitted.add(step["label"])
                self.counts["resolve"] += 1
            plan = self.get_plan()
        rows = plan["steps"]
        stale = [row for row in rows if row["on_resume"] == "stale"]
        options = [[], [], [], ["--accept-changes"]]
        if stale:
            remedy = shlex.split(plan["remedies"][0]["options"])
            options = [
                remedy,
                remedy,
                ["--from", stale[0]["label"]],
                ["--redo", str(rng.choice(stale)["number"])],
                ["--accept-changes"],
            ]
        if rows and rng.random() < 0.1:
            options = [["--redo", rng.choice(rows)["label"]]]
        if stale and self.may_keep and rng.random() < 0.5:
            self.has_kept = True
            options = [
                shlex.split(plan["remedies"][1]["options"]),
                ["--keep-all"],
                ["--from", rng.choice(rows)["label"]],
            ]
        flags = rng.choice(options)
        if flags:
            self.permit(flags, rows)
        self.mode = rng.choice(["--resume", "--resume", "--auto-resume"])
        return [self.mode, *flags]

    def check_unchanged_resume(self, has_new_pass):
        code, passes = self.run_attempt(self.mode)
        self.counts["unchanged resume"] += 1
        if code == 125 and has_new_pass:
            reasons = [
                row["reason"] for row in self.get_plan()["steps"] if row["on_resume"] == "stale"
            ]
            assert reasons and not any("workspace" in reason for reason in reasons), reasons
        else:
            assert (code, passes) == (1, []), "an unchanged resume did not just fail again"

    def compare_with_fresh_run(self):
        fresh = self.home / "fresh"
        shutil.copytree(self.workspace, fresh, ignore=shutil.ignore_patterns("out_*"))
        assert (
            self.run_baton(
                "run", "--engine=engine {result_file}", "--", "sh", "-e", "script", directory=fresh
            ).returncode
            == 0
        )
        for path in fresh.glob("out_*"):
            resumed = self.workspace / path.name
            assert resumed.exists() and resumed.read_text() == path.read_text(), (
                f"{path.name} is stale"
            )
        self.counts["compared"] += 1

    def play(self):
        self.set_fault(True)
        code, passes = self.run_attempt()
        has_new_pass = False
        remaining_rounds = self.rng.randint(1, 3)
        for _ in range(60):
            if code == 0:
                return None if self.has_kept else self.compare_with_fresh_run()
            if code == 1 and not list(self.home.glob("kill *")) and self.rng.random() < 0.3:
                self.check_unchanged_resume(has_new_pass)
            if remaining_rounds > 0 and (code != 125 or self.rng.random() < 0.5):
                remaining_rounds -= 1
                edit_count = self.rng.randrange(3)
                if code == -9 and edit_count > 0:
                    time.sleep(HEARTBEAT_MARGIN_SECONDS)
                for _ in range(edit_count):
                    self.make_edit()
                self.set_fault(remaining_rounds > 0)
            elif remaining_rounds == 0:
                self.set_fault(False)
            code, passes = self.run_attempt(*self.choose_flags())
            has_new_pass |= bool(passes)
        raise AssertionError("the run never succeeded")


def play_case(seed):
    with tempfile.TemporaryDirectory(prefix="t-", dir="/tmp") as root:
        scenario = Scenario(seed, Path(root))
        try:
            scenario.play()
        except Exception as error:
            script = (scenario.workspace / "script").read_text()
            return f"SEED={seed}: {error!r}\n{script}\n" + "\n".join(scenario.log), scenario.counts
        return None, scenario.counts


class ResumeProperties(unittest.TestCase):
    def test_random_scenarios(self):
        # A scenario mostly waits, so there are more workers than cores.
        with concurrent.futures.ProcessPoolExecutor(8) as pool:
            results = list(pool.map(play_case, range(SEED, SEED + CASES)))
        failures = [failure for failure, _ in results if failure]
        print(
            f"{CASES} cases:",
            dict(sorted(sum((counts for _, counts in results), collections.Counter()).items())),
        )
        if failures:
            self.fail(
                "\n".join(failure.splitlines()[0] for failure in failures)
                + "\n\n"
                + min(failures, key=len)
            )


if __name__ == "__main__":
    unittest.main()

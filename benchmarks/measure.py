"""Runs and times whole programs, each in a new directory."""

import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

# One message of report.proto, as JSON.
Message = dict[str, Any]


@dataclass(frozen=True)
class Run:
    seconds: float
    # Of the largest process.
    peak_mb: float
    out: str


class Bench:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.env = {"PATH": os.environ["PATH"], "HOME": str(root), "SHELL": "/bin/sh", "LANG": "C"}

    def create_directory(self) -> Path:
        """Nothing is deleted between runs, since ext4 is slower for a while after many deletions."""
        return Path(tempfile.mkdtemp(dir=self.root))

    def run(self, script: str, cwd: Path | None = None, prints: object = None) -> Run:
        """Fails unless the script does, and its last line is `prints` if that is given."""
        cwd = cwd or self.create_directory()
        # Outside `cwd`, where it would count as a change to a run's workspace.
        peak_file = self.root / "peak"
        os.sync()
        with (cwd / "stderr").open("w+") as errors:
            began = time.perf_counter()
            done = subprocess.run(
                ["time", "-f", "%M", "-o", str(peak_file), "sh", "-ec", script],
                cwd=cwd,
                env=self.env,
                text=True,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=errors,
                check=False,
            )
            seconds = time.perf_counter() - began
        out = done.stdout.strip().rsplit("\n", 1)[-1]
        if done.returncode != 0 or (prints is not None and out != str(prints)):
            raise RuntimeError(f"{script} printed {out!r}: {(cwd / 'stderr').read_text()[-2000:]}")
        return Run(seconds, int(peak_file.read_text()) / 1024, out)


@dataclass
class Contestant:
    name: str
    kind: str
    durability: str
    # Does the work once, checks that it was done, and returns the figure.
    sample: Callable[[], float] | None = None
    samples: list[float] = field(default_factory=list)


def take_turns(contestants: Sequence[Contestant], rounds: int) -> None:
    """So that drift in the machine's speed falls on all of them."""
    for _ in range(rounds):
        for contestant in contestants:
            assert contestant.sample
            contestant.samples.append(contestant.sample())


def ratio(
    top: Sequence[Contestant],
    bottom: Sequence[Contestant],
    best: Callable[[Sequence[float]], float] = min,
) -> float:
    """The median, over the rounds, of the best of `top` over the best of `bottom`."""

    def bests(group: Sequence[Contestant]) -> list[float]:
        return [best(samples) for samples in zip(*(c.samples for c in group), strict=True)]

    return statistics.median(a / b for a, b in zip(bests(top), bests(bottom), strict=True))


def at_most(bound: float, claim: str, measured: float) -> Message:
    return {"claim": claim, "measured": measured, "bound": bound, "at_most": True}


def at_least(bound: float, claim: str, measured: float) -> Message:
    return {"claim": claim, "measured": measured, "bound": bound}


def comparison(
    key: str, title: str, unit: str, contestants: Sequence[Contestant], *targets: Message
) -> Message:
    rows = [
        {"name": c.name, "kind": c.kind, "durability": c.durability, "samples": c.samples}
        for c in contestants
    ]
    return {"id": key, "title": title, "unit": unit, "contestants": rows, "targets": list(targets)}

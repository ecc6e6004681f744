"""Takes every measurement, and prints report.proto's Report as JSON. benchmarks/run starts this."""

import argparse
import json
import os
import platform
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import scalings
from comparisons import Comparisons
from measure import Bench, Message

COMPARISONS = ["launch", "commands", "script", "steps", "resume", "load", "server"]
MICROBENCHMARKS = ["handoff", "launch", "journal", "sidecar", "view"]


@contextmanager
def postgres(bench: Bench) -> Iterator[None]:
    # It will not run as root, which is who we are in the namespace.
    user = ["unshare", "--map-user=1000", "--map-group=1000"]
    data = bench.create_directory()
    subprocess.run(
        [*user, "initdb", "-N", "-Atrust", "-Upeer", data], stdout=subprocess.DEVNULL, check=True
    )
    argv = [*user, "postgres", "-D", str(data), "-h", "127.0.0.1", "-k", ""]
    with subprocess.Popen(argv, stderr=subprocess.PIPE, text=True) as server:
        assert server.stderr
        next(line for line in server.stderr if "ready to accept" in line)
        with subprocess.Popen(["cat"], stdin=server.stderr, stdout=subprocess.DEVNULL):
            bench.env["DATABASE_URL"] = "postgresql://peer@127.0.0.1:5432/dbos"
            try:
                yield
            finally:
                server.terminate()


def facts(bench: Bench, peers: Path) -> Iterator[Message]:
    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or [
        platform.machine()
    ]
    found = {
        "Processor": f"{processor[0]}, {os.cpu_count()} cores",
        "Memory": f"{os.sysconf('SC_PHYS_PAGES') * os.sysconf('SC_PAGE_SIZE') / 2**30:.0f} GiB",
        "System": f"Linux {platform.release().split('-')[0]}, {bench.run('findmnt -no FSTYPE -T .').out}",
    }
    for program in ("baton", "node", "postgres", "parallel"):
        found[program] = bench.run(f"{program} --version | head -1").out.split()[-1]
    for package in json.loads((peers / "package.json").read_text())["dependencies"]:
        found[package] = json.loads(
            (peers / "node_modules" / package / "package.json").read_text()
        )["version"]
    return ({"name": name, "value": value} for name, value in found.items())


def microbenchmarks(bench: Bench) -> Iterator[Message]:
    for name in MICROBENCHMARKS:
        flags = "--benchmark_repetitions=3 --benchmark_min_time=0.2s --benchmark_out=out.json"
        bench.run(f"{name}_benchmark {flags}", directory := bench.create_directory())
        rows = json.loads((directory / "out.json").read_text())["benchmarks"]
        if failed := [row for row in rows if row.get("error_occurred")]:
            raise RuntimeError(failed)
        by = {(row["run_name"], row.get("aggregate_name")): row for row in rows}
        for (run, aggregate), row in by.items():
            if aggregate == "median":
                scale = {"ns": 1, "us": 1e3, "ms": 1e6}[row["time_unit"]]
                yield {
                    "name": run.removesuffix("/real_time"),
                    "nanoseconds": row["real_time"] * scale,
                    "spread": by[run, "cv"]["real_time"],
                }


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("peers", type=Path)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--only", nargs="+", choices=[*COMPARISONS, "scalings", "microbenchmarks"])
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as root, postgres(bench := Bench(Path(root))):
        report: dict[str, list[Message]] = {"facts": list(facts(bench, options.peers))}
        comparisons = Comparisons(bench, options.peers, options.rounds)
        parts = [(name, "comparisons", getattr(comparisons, name)()) for name in COMPARISONS]
        parts += [
            ("scalings", "scalings", scalings.measure(bench)),
            ("microbenchmarks", "microbenchmarks", microbenchmarks(bench)),
        ]
        for name, field, messages in parts:
            for message in messages if name in (options.only or [name]) else ():
                print(json.dumps(message), file=sys.stderr)
                report.setdefault(field, []).append(message)
    json.dump(report, sys.stdout)


if __name__ == "__main__":
    main()

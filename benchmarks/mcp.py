#!/usr/bin/env python3
"""Times MCP command servers over stdio, and watches what `baton serve` holds under load.

Usage: mcp.py soak BATON     100,000 calls
       mcp.py flood BATON    a command that prints 5 GB
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any


@dataclass(frozen=True)
class Server:
    name: str
    argv: Sequence[str]
    tool: str
    # The tool's arguments for a command's words.
    arguments: Callable[[Sequence[str]], dict[str, Any]]


def baton_process(binary: str) -> Server:
    return Server(
        "baton run_process",
        [binary, "serve"],
        "run_process",
        lambda words: {"executable": words[0], "args": words[1:]},
    )


def shell_arguments(words: Sequence[str]) -> dict[str, Any]:
    return {"command": " ".join(words)}


def baton_shell(binary: str) -> Server:
    return Server("baton run_shell", [binary, "serve"], "run_shell", shell_arguments)


def server_commands(script: str) -> Server:
    return Server("mcp-server-commands", ["node", script], "run_command", shell_arguments)


@dataclass(frozen=True)
class Usage:
    """Summed over a server's processes. Pages that they share count twice, except in `pss_mb`."""

    pss_mb: float
    rss_mb: float
    peak_mb: float
    descriptors: int
    threads: int
    zombies: int


@dataclass(frozen=True)
class Sample:
    start_ms: float
    idle: Usage
    call_ms: list[float]

    def percentile(self, percent: int) -> float:
        return sorted(self.call_ms)[len(self.call_ms) * percent // 100]


def read_fields(path: Path) -> dict[str, list[str]]:
    fields = (line.split(":", 1) for line in path.read_text().splitlines())
    return {key: value.split() for key, value in fields}


class Session:
    """A bare client of MCP 2025-06-18, which every server here speaks. One call at a time."""

    def __init__(self, pid: int, requests: IO[bytes], replies: IO[bytes]) -> None:
        self.pid, self.requests, self.replies, self.last_id = pid, requests, replies, 0
        client = {"name": "benchmark", "version": "0"}
        self.request("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
        self.send(method="notifications/initialized")
        self.request("tools/list")

    def send(self, **message: object) -> None:
        self.requests.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.requests.flush()

    def request(self, method: str, **params: object) -> Any:
        self.last_id += 1
        self.send(id=self.last_id, method=method, params=params)
        for line in self.replies:
            if (reply := json.loads(line)).get("id") == self.last_id:
                return reply["result"]
        raise EOFError(f"no reply to {method}")

    def call(self, tool: str, arguments: dict[str, Any]) -> Any:
        result = self.request("tools/call", name=tool, arguments=arguments)
        if result.get("isError"):
            raise RuntimeError(result)
        return result

    def usage(self) -> Usage:
        statuses = {}
        for path in Path("/proc").glob("[0-9]*/status"):
            try:
                statuses[int(path.parent.name)] = read_fields(path)
            except OSError:
                continue
        family = [self.pid]
        for parent in family:
            family += [pid for pid, status in statuses.items() if status["PPid"] == [str(parent)]]
        live = [pid for pid in family if statuses[pid]["State"][0] != "Z"]
        for pid in live:
            statuses[pid] |= read_fields(Path(f"/proc/{pid}/smaps_rollup"))

        def total(field: str) -> int:
            return sum(int(statuses[pid][field][0]) for pid in live)

        return Usage(
            pss_mb=total("Pss") / 1024,
            rss_mb=total("VmRSS") / 1024,
            peak_mb=total("VmHWM") / 1024,
            descriptors=sum(len(os.listdir(f"/proc/{pid}/fd")) for pid in live),
            threads=total("Threads"),
            zombies=len(family) - len(live),
        )


@contextmanager
def started(server: Server, home: str) -> Iterator[Session]:
    environment = {"HOME": home, "PATH": os.environ["PATH"]}
    pipe = subprocess.PIPE
    with subprocess.Popen(server.argv, stdin=pipe, stdout=pipe, cwd=home, env=environment) as child:
        assert child.stdin and child.stdout
        try:
            yield Session(child.pid, child.stdin, child.stdout)
        finally:
            child.terminate()


def sample(server: Server, home: str, calls: int) -> Sample:
    """One start, up to the reply to `tools/list`, and then `calls` runs of `true`."""
    began = time.perf_counter()
    with started(server, home) as session:
        start_ms = (time.perf_counter() - began) * 1000
        idle = session.usage()
        for _ in range(20):
            content = session.call(server.tool, server.arguments(["/bin/echo", "hi"]))["content"]
            if not any("hi" in block["text"].split() for block in content):
                raise RuntimeError(f"{server.name} did not run the command: {content}")
        arguments = server.arguments(["true"])
        call_ms = []
        for _ in range(calls):
            began = time.perf_counter()
            session.call(server.tool, arguments)
            call_ms.append((time.perf_counter() - began) * 1000)
        return Sample(start_ms, idle, call_ms)


def compare(
    servers: Sequence[Server], rounds: int = 9, calls: int = 300
) -> dict[str, list[Sample]]:
    """The servers take turns, so that drift in the machine's speed falls on all of them."""
    samples: dict[str, list[Sample]] = {server.name: [] for server in servers}
    with tempfile.TemporaryDirectory() as home:
        for _ in range(rounds):
            for server in servers:
                samples[server.name].append(sample(server, home, calls))
    return samples


def soak(binary: str, calls: int = 100_000, readings: int = 10) -> list[Usage]:
    server = baton_process(binary)
    with tempfile.TemporaryDirectory() as home, started(server, home) as session:
        usages = []
        for _ in range(readings):
            for _ in range(calls // readings):
                session.call(server.tool, server.arguments(["/bin/echo", "hi"]))
            usages.append(session.usage())
        return usages


def flood(binary: str, size: int = 5_000_000_000) -> Usage:
    with tempfile.TemporaryDirectory() as home, started(baton_shell(binary), home) as session:
        command = {"command": f"sleep 0.1; yes | head -c {size}", "sync_wait_secs": 0}
        job = session.call("run_shell", command)["structuredContent"]["output"]
        while "continuation" in job:
            observed = session.call("observe_jobs", job["continuation"]["arguments"])
            (job,) = observed["structuredContent"]["output"]["items"]
        log = session.call("read_job_log", {"job_id": job["job_id"]})["structuredContent"]["output"]
        if (log["status"], log["total_bytes"]) != ("completed", size):
            raise RuntimeError(f"the command did not print it all: {job}")
        return session.usage()


def main(arguments: list[str]) -> int:
    match arguments[:1] + [os.path.abspath(path) for path in arguments[1:]]:
        case ["soak", binary]:
            print(*soak(binary), sep="\n")
        case ["flood", binary]:
            print(flood(binary))
        case _:
            print(__doc__, file=sys.stderr)
            return 2
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

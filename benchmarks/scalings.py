"""Every other operation, at its usual size and at ten times that."""

import http.client
import json
import shutil
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from measure import Bench, Message, Run

import mcp

CHILD = shutil.which("child")
RUN = f"baton run --dir run --engine '{CHILD} {{result_file}}'"
ECHO = "baton run --dir run --engine echo"
JOURNAL = "baton run --dir run -- true; contestant write $N run/journal.jsonl"
WIDE = (
    """seq $N | sed 's/.*/"k&":&/' | paste -sd, | sed 's/.*/{"op":"agent","input":{&}}/' >request"""
)
ASK = """python3 -Sc 'import os, socket
s = socket.socket(socket.AF_UNIX); s.connect(os.environ["BATON_SOCKET"])
s.sendall(open("request", "rb").read()); assert s.makefile().readline().startswith("{\\"ok\\":true")'"""
REPLAYED = "; grep -q ' 0 live' stderr"

# The work, N, what prepares it, and what is timed. One with no N has no size.
SCRIPTS = [
    ("`baton --version`", 0, "", "baton --version"),
    ("`baton run` of `true`", 0, "", "baton run --dir run -- true"),
    ("`baton conform`", 0, "", "baton conform"),
    (
        "A script of N `baton phase`",
        20,
        "",
        f"{RUN} -- sh -c 'for i in $(seq '$N'); do baton phase p; done'",
    ),
    (
        "A script of N `baton exec -- true`",
        20,
        "",
        f"{RUN} -- sh -ec 'for i in $(seq '$N'); do baton exec -- true; done'",
    ),
    (
        "A script of N `baton agent`",
        20,
        "",
        f"{RUN} -- sh -ec 'for i in $(seq '$N'); do baton agent $i; done'",
    ),
    ("`agent --each`, N items", 10_000, "", f"seq $N | {RUN} -- baton agent --each '{{}}' >out"),
    (
        "Its resume",
        10_000,
        f"seq $N | {RUN} -- baton agent --each '{{}}' >out",
        f"seq $N | {RUN} --resume -- baton agent --each '{{}}' >out{REPLAYED}",
    ),
    (
        "Resume of N identical calls",
        1000,
        f"yes | head -$N | {RUN} -- baton agent --each '{{}}' >out",
        f"yes | head -$N | {RUN} --resume -- baton agent --each '{{}}' >out{REPLAYED}",
    ),
    (
        "`exec --stdin -- cat` of N MB",
        10,
        "head -c ${N}000000 /dev/urandom >in",
        f"{RUN} -- baton exec --stdin -- cat <in >out; cmp in out",
    ),
    (
        "`agent` with N MB in and out",
        3,
        "yes 'some \"text\"' | head -c ${N}000000 >in",
        f"{ECHO} -- baton agent --prompt-file in >out",
    ),
    ("`agent` with an object of N keys in and out", 100_000, WIDE, f"{ECHO} -- {ASK}"),
    ("Its resume", 100_000, f"{WIDE}; {ECHO} -- {ASK}", f"{ECHO} --resume -- {ASK}{REPLAYED}"),
    ("`baton status`, N entries", 10_000, JOURNAL, "baton status run"),
    ("`baton report`, N entries", 10_000, JOURNAL, "baton report run -o page.html"),
    (
        "`baton resolve`, N entries",
        10_000,
        f"{JOURNAL}; ! {RUN} --resume -- baton exec -- sh -c 'kill -KILL $$'",
        "baton resolve run sh --rerun",
    ),
]


def median(runs: list[Run], size: int) -> Message:
    return {
        "size": size or 1,
        "seconds": statistics.median(r.seconds for r in runs),
        "peak_mb": max(r.peak_mb for r in runs),
    }


def script_point(bench: Bench, size: int, prepare: str, timed: str) -> Message:
    runs: list[Run] = []
    began = time.perf_counter()
    # Three times, unless that would take long.
    while not runs or (len(runs) < 3 and time.perf_counter() - began < 3):
        bench.run(f"N={size}; {prepare}", directory := bench.create_directory())
        runs.append(bench.run(f"N={size}; {timed}", directory))
    return median(runs, size)


def http_calls(bench: Bench, size: int) -> Message:
    directory = bench.create_directory()
    argv = ["baton", "serve", "--http", "0", "--state", str(directory)]
    with subprocess.Popen(argv, cwd=directory, env=bench.env, stdout=subprocess.PIPE) as server:
        assert server.stdout
        ready = json.loads(server.stdout.readline())
        connection = http.client.HTTPConnection(ready["url"].split("/")[2])
        headers = {
            "Authorization": "Bearer " + Path(ready["token_file"]).read_text().strip(),
            "Content-Type": "application/json",
        }
        params = {"name": "run_process", "arguments": {"executable": "true"}}
        body = json.dumps(
            {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        ).encode()
        began = time.perf_counter()
        for _ in range(size):
            connection.request("POST", "/mcp", body, headers)
            assert json.load(connection.getresponse())["result"]["structuredContent"]["success"]
        seconds = time.perf_counter() - began
        status = Path(f"/proc/{ready['supervisor_pid']}/status").read_text()
        server.terminate()
    return {
        "size": size,
        "seconds": seconds,
        "peak_mb": int(status.split("VmHWM:")[1].split()[0]) / 1024,
    }


def kept_jobs(bench: Bench, size: int) -> Message:
    server, home = mcp.baton_process(str(shutil.which("baton"))), str(bench.create_directory())
    with mcp.started(server, home) as session:
        for n in range(size):
            session.call("run_process", {"executable": "true", "idempotency_key": str(n)})
    began = time.perf_counter()
    with mcp.started(server, home) as session:
        session.call("run_process", {"executable": "true", "idempotency_key": "0"})
        session.call("list_jobs", {})
        return {
            "size": size,
            "seconds": time.perf_counter() - began,
            "peak_mb": session.usage().peak_mb,
        }


def large_output(bench: Bench, size: int) -> Message:
    with mcp.started(
        mcp.baton_shell(str(shutil.which("baton"))), str(bench.create_directory())
    ) as session:
        began = time.perf_counter()
        session.call("run_shell", {"command": f"yes | head -c {size}000000"})
        return {
            "size": size,
            "seconds": time.perf_counter() - began,
            "peak_mb": session.usage().peak_mb,
        }


SERVED: list[tuple[str, int, Callable[[Bench, int], Message]]] = [
    ("N MCP calls of `true` over HTTP", 200, http_calls),
    ("An MCP call that prints N MB", 10, large_output),
    ("MCP start, a replayed call and `list_jobs`, with N Jobs kept", 10_000, kept_jobs),
]


def measure(bench: Bench) -> Iterator[Message]:
    for work, size, prepare, timed in SCRIPTS:
        yield {
            "work": work,
            "points": [script_point(bench, n, prepare, timed) for n in sorted({size, size * 10})],
        }
    for work, size, point in SERVED:
        yield {"work": work, "points": [point(bench, n) for n in (size, size * 10)]}

"""Baton beside its peers and the floors. `baton`, `contestant` and `child` are on PATH."""

import json
import shutil
import statistics
from collections.abc import Callable, Iterator
from pathlib import Path

from measure import Bench, Contestant, Message, at_least, at_most, comparison, ratio, take_turns

import mcp

CHILD = shutil.which("child")
SYNCED = "each entry is synced before its call returns"
ONCE = "synced before it starts, and again when it has passed"
POSTGRES = "each step is committed to PostgreSQL, which syncs"
SQLITE = "SQLite in its default mode, which does not sync each step"


class Comparisons:
    def __init__(self, bench: Bench, peers: Path, rounds: int) -> None:
        self.bench, self.peers, self.rounds = bench, peers, rounds

    def timed(self, script: str, prints: object, cwd: Path | None = None) -> Callable[[], float]:
        return lambda: self.bench.run(script, cwd, prints).seconds

    def peer(self, name: str, arguments: str, executed: int, cwd: Path | None = None) -> float:
        sync = "SQLITE_SYNC=1" * name.endswith("-sync")
        script = f"{sync} node '{self.peers}/{name.removesuffix('-sync')}.mjs' {arguments}"
        result = json.loads(self.bench.run(script, cwd).out)
        if result["executed"] != executed:
            raise RuntimeError(f"{script} ran {result['executed']} steps")
        return float(result["seconds"])

    def launch(self) -> Iterator[Message]:
        run = f"baton run --dir run --engine '{CHILD} {{result_file}}' --"
        floor = Contestant(
            "posix_spawn loop",
            "FLOOR",
            "none",
            self.timed(f"contestant floor-spawn 2000 {CHILD}", 2000),
        )
        cpp = Contestant(
            "Baton, from C++", "BATON", SYNCED, self.timed(f"{run} contestant hosted 2000", 2000)
        )
        each = Contestant(
            "baton agent --each",
            "BATON",
            SYNCED,
            self.timed(
                f"seq 2000 | {run} baton agent --each 'Review {{}}' | grep -c '\"ok\"'", 2000
            ),
        )
        peers = [
            Contestant(
                "LangGraph", "PEER", SQLITE, lambda: self.peer("langgraph", f"{CHILD} 2000 4", 2000)
            ),
            Contestant(
                "DBOS", "PEER", POSTGRES, lambda: self.peer("dbos", f"{CHILD} 2000 4", 2000)
            ),
        ]
        take_turns(everyone := [cpp, each, *peers, floor], self.rounds)
        yield comparison(
            "launch",
            "2,000 engine children, 4 at a time",
            "seconds",
            everyone,
            at_most(1.5, "from C++: time over the floor's", ratio([cpp], [floor])),
            at_most(1.5, "by `agent --each`: time over the floor's", ratio([each], [floor])),
            at_least(5, "from C++: times as fast as the better peer", ratio(peers, [cpp])),
            at_least(
                5, "by `agent --each`: times as fast as the better peer", ratio(peers, [each])
            ),
        )

    def commands(self) -> Iterator[Message]:
        ours = Contestant(
            "baton exec --each",
            "BATON",
            ONCE,
            self.timed(
                "seq 2000 | baton run --dir run -- baton exec --each -- /bin/true; grep -c captured run/events.jsonl",
                2000,
            ),
        )
        peer = Contestant(
            "GNU parallel --joblog",
            "PEER",
            "a log that is not synced",
            self.timed(
                "seq 2000 | parallel -j4 --joblog log /bin/true; grep -c /bin/true log", 2000
            ),
        )
        floor = Contestant(
            "xargs", "FLOOR", "none", self.timed("seq 2000 | xargs -P4 -n1 /bin/true", None)
        )
        take_turns(everyone := [ours, peer, floor], self.rounds)
        yield comparison(
            "commands",
            "2,000 commands, 4 at a time",
            "seconds",
            everyone,
            at_least(4, "times as fast as GNU parallel", ratio([peer], [ours])),
        )

    def script(self) -> Iterator[Message]:
        def write_script(prefix: str) -> Path:
            path = self.bench.create_directory() / "script"
            path.write_text(f"{prefix} /bin/true\n" * 200 + "echo 200\n")
            return path

        run = f"--dir run -- sh -e {write_script('baton exec --')}"

        def time_resume() -> float:
            directory = self.bench.create_directory()
            self.bench.run(f"baton run {run}", directory)
            return self.bench.run(
                f"baton run --resume {run} 2>run/log; grep -c 'replay true' run/log", directory, 200
            ).seconds

        ours = Contestant("baton exec", "BATON", ONCE, self.timed(f"baton run {run}", 200))
        resumed = Contestant("its resume", "BATON", "nothing runs", time_resume)
        plain = Contestant(
            "without the prefix", "FLOOR", "none", self.timed(f"sh -e {write_script('')}", 200)
        )
        floor = Contestant(
            "a static client that only spawns and syncs",
            "FLOOR",
            ONCE,
            self.timed(f"sh -e {write_script('floor_client')}", 200),
        )
        take_turns(everyone := [ours, resumed, plain, floor], self.rounds)
        yield comparison(
            "script",
            "A script of 200 commands",
            "seconds",
            everyone,
            at_most(3, "time over that without the prefix", ratio([ours], [plain])),
            at_most(1.3, "time over the static client's", ratio([ours], [floor])),
            at_most(
                1.2, "its resume: time over that without the prefix", ratio([resumed], [plain])
            ),
        )

    def steps(self) -> Iterator[Message]:
        def rate(mode: str) -> Callable[[], float]:
            return lambda: 5000 / self.bench.run(f"contestant {mode} 5000", prints=5000).seconds

        def peer_rate(name: str) -> Callable[[], float]:
            return lambda: 1000 / self.peer(name, "noop 1000 1", 1000)

        ours = Contestant("Baton", "BATON", SYNCED, rate("steps"))
        floor = Contestant(
            "append and fdatasync", "FLOOR", "each line is synced", rate("floor-sync")
        )
        peers = [
            Contestant(
                "LangGraph, synchronous=FULL",
                "PEER",
                "SQLite, which syncs",
                peer_rate("langgraph-sync"),
            ),
            Contestant("DBOS", "PEER", POSTGRES, peer_rate("dbos")),
        ]
        take_turns(everyone := [ours, *peers, floor], self.rounds)
        yield comparison(
            "steps",
            "Sequential steps in one process",
            "steps a second",
            everyone,
            at_least(0.7, "rate as a share of the floor's", ratio([ours], [floor])),
            at_least(2, "times as fast as the better peer", ratio([ours], peers, max)),
        )

        shared = Contestant(
            "Baton",
            "BATON",
            SYNCED,
            lambda: 6400 / int(self.bench.run("contestant shared-syncs 6400").out),
        )
        take_turns([shared], self.rounds)
        yield comparison(
            "syncs",
            "64 steps at once, with 5 ms added to each sync",
            "entries a sync",
            [shared],
            at_least(20, "entries a sync", statistics.median(shared.samples)),
        )

    def resume(self) -> Iterator[Message]:
        def peer(name: str) -> Callable[[], float]:
            """A resume finishes the peer's workflow, so each needs a first run of its own."""

            def sample() -> float:
                self.peer(
                    name, "noop 10000 1 first", 10000, directory := self.bench.create_directory()
                )
                return self.peer(name, "noop 10000 1 resume", 0, directory)

            return sample

        directory = self.bench.create_directory()
        each = f"--dir run --engine '{CHILD} {{result_file}}' -- baton agent --each '{{}}' | grep -c '\"ok\"'"
        self.bench.run(f"contestant steps 10000; seq 10000 | baton run {each}", directory, 10000)
        cpp = Contestant(
            "Baton, from C++", "BATON", "", self.timed("contestant replay 10000", 10000, directory)
        )
        cli = Contestant(
            "baton run --resume, agent --each",
            "BATON",
            "",
            self.timed(
                f"seq 10000 | baton run --resume {each}; grep -q ' 0 live' stderr", 10000, directory
            ),
        )
        peers = [
            Contestant("LangGraph", "PEER", "", peer("langgraph")),
            Contestant("DBOS", "PEER", "", peer("dbos")),
        ]
        take_turns(everyone := [cpp, cli, *peers], min(self.rounds, 2))
        yield comparison(
            "resume",
            "Resuming 10,000 finished steps",
            "seconds",
            everyone,
            at_least(50, "from C++: times as fast as the better peer", ratio(peers, [cpp])),
            at_least(
                50, "by `agent --each`: times as fast as the better peer", ratio(peers, [cli])
            ),
        )

    def load(self) -> Iterator[Message]:
        directory = self.bench.create_directory()
        self.bench.run("contestant write 1000000 journal", directory)
        ours = Contestant(
            "Baton", "BATON", "", self.timed("contestant load 0 journal", 1000000, directory)
        )
        floor = Contestant(
            "bare simdjson pass",
            "FLOOR",
            "",
            self.timed("contestant floor-parse 0 journal", 1000000, directory),
        )
        take_turns([ours, floor], self.rounds)
        size = (directory / "journal").stat().st_size // 10**6
        yield comparison(
            "load",
            f"Loading 1,000,000 entries ({size} MB)",
            "seconds",
            [ours, floor],
            at_most(2, "time over the floor's", ratio([ours], [floor])),
            at_most(
                100,
                "peak memory, MB",
                self.bench.run("contestant load 0 journal", directory).peak_mb,
            ),
        )
        (directory / "journal").unlink()

    def server(self) -> Iterator[Message]:
        baton = str(shutil.which("baton"))
        script = str(self.peers / "node_modules/mcp-server-commands/build/index.js")
        servers = [mcp.baton_process(baton), mcp.baton_shell(baton), mcp.server_commands(script)]
        samples = mcp.compare(servers, rounds=self.rounds * 2 + 1, calls=500)
        figures: list[tuple[str, str, str, float, Callable[[mcp.Sample], float]]] = [
            (
                "p50",
                "An MCP call of `true` over stdio, p50",
                "ms",
                1 / 2,
                lambda s: s.percentile(50),
            ),
            (
                "p99",
                "An MCP call of `true` over stdio, p99",
                "ms",
                1 / 3,
                lambda s: s.percentile(99),
            ),
            ("start", "MCP start to `tools/list`", "ms", 1 / 5, lambda s: s.start_ms),
            (
                "idle",
                "An idle MCP server, each page counted once",
                "MB of PSS",
                1 / 3,
                lambda s: s.idle.pss_mb,
            ),
            (
                "rss",
                "An idle MCP server, its processes' RSS summed",
                "MB",
                1 / 3,
                lambda s: s.idle.rss_mb,
            ),
        ]
        for key, title, unit, bound, figure in figures:
            process, shell, peer = (
                Contestant(
                    s.name,
                    "BATON" if s.argv[0] == baton else "PEER",
                    "",
                    None,
                    list(map(figure, samples[s.name])),
                )
                for s in servers
            )
            if key in ("start", "idle", "rss"):
                process.name = "baton serve"
                yield comparison(
                    key,
                    title,
                    unit,
                    [process, peer],
                    at_most(bound, "over the peer's", ratio([process], [peer])),
                )
                continue
            yield comparison(
                key,
                title,
                unit,
                [process, shell, peer],
                at_most(bound, "`run_process`, over the peer's", ratio([process], [peer])),
                at_most(bound, "`run_shell`, over the peer's", ratio([shell], [peer])),
            )

#!/usr/bin/env python3
"""Summarises topics, then sends the digest at most once. It talks to the run's socket directly.

baton run -- examples/digest.py tides bees
"""

import json
import os
import socket
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any


class Run:
    """One connection, which carries one call at a time."""

    def __init__(self) -> None:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(os.environ["BATON_SOCKET"])
            self.stream = connection.makefile("rw", encoding="utf-8")

    def ask(self, **request: object) -> Any:
        print(json.dumps(request), file=self.stream, flush=True)
        reply = json.loads(self.stream.readline())
        if reply.get("ok") is False:
            raise RuntimeError(reply["error"])
        return reply

    def step(self, name: str, work: Callable[[], object]) -> Any:
        """If `work` raises, the connection closes unanswered, and the step is in doubt."""
        reply = self.ask(op="step", input=name, label=name)
        if "run" in reply:
            reply = self.ask(op="done", status="passed", output=work())
        return reply["output"]


def summarise(topic: str) -> str:
    return str(Run().ask(op="agent", kind="echo", prompt=f"Summarise {topic}")["output"]["answer"])


def send(lines: list[str]) -> int:
    with open("outbox.txt", "a", encoding="utf-8") as outbox:
        print(*lines, sep="\n", file=outbox)
    return len(lines)


if __name__ == "__main__":
    run = Run()
    run.ask(op="phase", title="summarise")
    with ThreadPoolExecutor(4) as pool:
        summaries = list(pool.map(summarise, sys.argv[1:]))
    run.ask(op="phase", title="send")
    print(run.step("send", lambda: send(summaries)), "summaries sent")

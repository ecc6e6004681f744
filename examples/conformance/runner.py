#!/usr/bin/env python3
"""Makes the calls of a plan through `baton run`, so that the runner role can test that.

baton conform runner -- baton run -- examples/conformance/runner.py
"""

import json
import os
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import Any

RESERVED = "v transport exe child_args child_id ids journal events cwd deadline_ms"


def ask(**request: object) -> Any:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(os.environ["BATON_SOCKET"])
        connection.sendall(json.dumps(request).encode() + b"\n")
        return json.loads(connection.makefile("rb").readline())


def make(call: dict[str, Any]) -> dict[str, Any]:
    if phase := call.pop("phase", None):
        ask(op="phase", title=phase)
    reply = ask(op="agent", **call)
    return {"output": reply["output"]} if reply["ok"] else {"error": reply["error"]}


def main(plan: dict[str, Any]) -> None:
    if "extensions" in plan:
        names = set(plan["extensions"]) - set(RESERVED.split())
        handoff = json.loads(os.environ["WORKFLOW_HOST"])
        print(json.dumps({"extensions": {k: v for k, v in handoff.items() if k in names}}))
    parallel = plan.get("parallel")
    with ThreadPoolExecutor() as pool:
        for result in (pool.map if parallel else map)(make, plan["calls"]):
            print(json.dumps(result), flush=True)
            if "error" in result and not parallel:
                sys.exit(1)


if __name__ == "__main__":
    main(json.load(sys.stdin))

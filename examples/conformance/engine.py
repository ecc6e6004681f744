#!/usr/bin/env python3
"""An engine that counts the words of its prompt. It uses no Baton code.

baton conform engine -- examples/conformance/engine.py {result_file}
"""

import json
import os
import select
import sys
from typing import Any


def work(request: dict[str, Any]) -> dict[str, Any]:
    if request.get("version") != 1 or request["version"] is True:
        return {"status": "failed", "reason": "only version 1 is supported"}
    if request.get("schema") is not None:
        return {"status": "failed", "reason": "this engine cannot honour a schema"}
    given = request["input"]
    words = 0
    for _ in str(given.get("query", "") if isinstance(given, dict) else given).split():
        # Nothing follows the request, so input that is readable has ended: stop.
        if select.select([sys.stdin], [], [], 0)[0]:
            return {"status": "interrupted", "reason": "end of input"}
        words += 1
    return {"status": "completed", "output": {"answer": words}}


def main(result_file: str) -> None:
    try:
        request = json.loads(sys.stdin.buffer.readline())
        request_id = request["request_id"]
    except (ValueError, KeyError, TypeError) as error:
        sys.exit(f"no readable request id: {error!r}")
    if not isinstance(request_id, str):
        sys.exit("request_id is not a string")
    with open(result_file + ".tmp", "w", encoding="utf-8") as out:
        json.dump({"version": 1, "request_id": request_id, **work(request)}, out)
    os.replace(result_file + ".tmp", result_file)


if __name__ == "__main__":
    main(sys.argv[1])

#!/usr/bin/env python3
"""An engine that keeps the child contract. mutants_engine.py adds faults to its source."""

import json
import os
import select
import sys

WORK_SECONDS = 0.3

path = sys.argv[1]
try:
    request = json.loads(sys.stdin.buffer.readline())
    request_id = request["request_id"] + ""
except (ValueError, KeyError, TypeError):
    sys.exit("no request_id")

version = request.get("version")
if version != 1 or version is True or request.get("schema") is not None:
    result = {"status": "failed", "reason": "unsupported version or schema"}
elif request.get("limits", {}).get("max_steps") == 0:
    result = {"status": "max_steps_exhausted"}
elif select.select([sys.stdin], [], [], WORK_SECONDS)[0]:
    result = {"status": "interrupted", "reason": "end of input"}
else:
    result = {"status": "completed", "output": {}, "steps": 1}
temporary_path = path + ".tmp"
with open(temporary_path, "w") as file:
    file.write(json.dumps({"version": 1, "request_id": request_id} | result))
os.replace(temporary_path, path)

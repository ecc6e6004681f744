#!/usr/bin/env python3
"""A workflow host with the fault that its first argument names."""

import fcntl
import json
import os
import subprocess
import sys
from pathlib import Path

FAULT, script = sys.argv[1:]
state = Path(os.environ["BATON_CONFORM_DIR"])
counter = Path(os.environ["HOME"], "counter-" + FAULT)


def reserve_block(advance):
    with counter.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        first = counter.stat().st_size * 10 + 1
        file.write("x" * advance)
        file.flush()
    return first


first = reserve_block(advance=FAULT != "reserves-afterwards")
if FAULT == "resume-keeps-block" and "BATON_CONFORM_RESUME" in os.environ:
    first = int((state / "first").read_text()) + 9
(state / "first").write_text(str(first))
handoff = {
    "v": 2,
    "transport": "result_file",
    "exe": "baton",
    "child_args": ["engine", "echo", "--result-file", "{result_file}"],
    "child_id": "c-{n}",
    "ids": [first, 10],
    "journal": str(state / "journal"),
} | {
    "malformed": {"child_id": "c"},
    "bad-journal": {"journal": str(state / "no/journal")},
    "bad-sidecar": {"events": str(state)},
    "bad-directory": {"cwd": str(state / "no")},
    "silent-engine": {"exe": "true"},
    "same-block": {"ids": [1, 10]},
}.get(FAULT, {})
subprocess.run([script], env=os.environ | {"WORKFLOW_HOST": json.dumps(handoff)}, check=False)
reserve_block(advance=FAULT == "reserves-afterwards")

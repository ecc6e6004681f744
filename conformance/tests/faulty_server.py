#!/usr/bin/env python3
"""`baton serve` on stdio, behind a filter that adds the fault of mutants_server.py that is named."""

import json
import re
import subprocess
import sys
import threading

from mutants_server import REQUEST_MUTANTS, RESPONSE_MUTANTS

FAULT = sys.argv[1]


def relay_lines(source, sink, mutants):
    for line in source:
        if FAULT in mutants:
            line = re.sub(*mutants[FAULT][:2], line)
        json.loads(line)
        print(line, end="", file=sink, flush=True)
    sink.close()


server = subprocess.Popen(
    ["baton", "serve"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
)
threading.Thread(
    target=relay_lines, args=[sys.stdin, server.stdin, REQUEST_MUTANTS], daemon=True
).start()
relay_lines(server.stdout, sys.stdout, RESPONSE_MUTANTS)

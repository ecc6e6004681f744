"""Faults for reference_runner.py: the text to replace, its replacement, and the cases that must fail."""

KEYS = '"schema", "scope")'
WRITE = 'pipe.write(json.dumps(request).encode() + b"\\n")'
KILL_ALL = "in engines:\n        engine.kill()"

MUTANTS = {
    "blank-is-error": ("not text.strip()", "not text", "handoff/blank"),
    "broken-is-none": ('reason = "not a JSON object"', "sys.exit(0)", "handoff/broken"),
    "any-version": ("v == 2", "v", "handoff/version"),
    "integers-only": ("(int, float)", "(int,)", "handoff/whole-numbers classify/any-spelling"),
    "any-template": (' and "{n}" in v', "", "handoff/coordinates"),
    "any-ids": ("is_whole(n, 1)", "is_whole(n, 0)", "handoff/ids"),
    "any-deadline": ("is_whole(v, 1)", "True", "handoff/optional-types"),
    "refuses-null": (
        '"cwd": lambda v: v is None or',
        '"cwd": lambda v:',
        "handoff/optional-fields",
    ),
    "reserved-extensions": (" and name not in HANDOFF_RULES", "", "handoff/extensions"),
    "replaces-once": ('"{child}", child)', '"{child}", child, 1)', "launch/arguments"),
    "ids-from-one": ('int(host["ids"][0])', "1", "ids/in-order"),
    "no-capacity": ("ordinal >= sum", "ordinal > sum", "ids/capacity"),
    "one-id": ("next(ordinals)", 'host["ids"][0]', "ids/in-parallel"),
    "zero-is-unset": ('if "max_steps" in call', 'if call.get("max_steps")', "launch/request"),
    "writes-once": (WRITE, WRITE.replace("encode()", "encode()[:65536]"), "launch/large-request"),
    "blocks-on-write": (
        "    closing = threading.Event()",
        '    engine.stdin.write(b" " * len(str(request))); closing = threading.Event()',
        "launch/unread-request",
    ),
    "closes-stdin": (
        "closing.wait()",
        "pass",
        "launch/stdin-stays-open workflow/mid-chain-pending",
    ),
    "shares-stdout": ("subprocess.DEVNULL", "None", "launch/much-output"),
    "clears-environment": ("argv, stdin", "argv, env={}, stdin", "launch/environment"),
    "leaves-directories": ("shutil.rmtree(directory)", "pass", "launch/result-path"),
    "null-is-no-output": ('"output" in result', 'result["output"]', "classify/completed"),
    "yield-is-failed": ('d", "context_yield")', 'd", "failed")', "classify/statuses"),
    "no-result-passes": (
        "    return {}\n",
        '    return {"status": "completed", "output": None}\n',
        "classify/no-result",
    ),
    "any-id": ('result["request_id"] == child', "True", "classify/malformed"),
    "true-is-one": ('is_whole(result["version"], 1) and ', "", "classify/version"),
    "negative-counters": ("usage[key], 0)", "usage[key], -99)", "classify/counters"),
    "unknown-is-zero": ('{"unaccounted": "no usage"}', "{}", "classify/unknown-usage"),
    "dies-without-engine": ("except OSError:", "except EOFError:", "classify/cannot-launch"),
    "no-grace": ("GRACE_SECONDS = 5", "GRACE_SECONDS = 1", "deadline/grace"),
    "keeps-stdin": ("closing.set()", "pass", "deadline/closes-stdin"),
    "terminates": (
        "engine.kill()\n        engine.wait",
        "engine.terminate()\n        engine.wait",
        "deadline/kill",
    ),
    "short-default": ("600_000", "3_000", "deadline/for-each-child"),
    "cancel-is-failure": ('"cancelled" if', "word if", "cancel"),
    "cancel-leaves-pair": ("    cancelled.set()", "    os._exit(1)", "workflow/cancel/caller"),
    "cancel-leaves-children": (
        KILL_ALL,
        "in engines:\n        engine.terminate()\n    os._exit(1)",
        "cancel/unwilling-child",
    ),
    "cancels-one": (
        KILL_ALL,
        "in engines[:1]:\n        engine.kill()\n    os._exit(1)",
        "cancel/in-parallel",
    ),
    "total-tokens": ("sum(spent.values())", 'usage.get("total_tokens", 0)', "sidecar/pair"),
    "sidecar-fails-run": (
        "suppress(OSError):\n        append",
        "suppress():\n        append",
        "sidecar/best-effort",
    ),
    "drops-cost": ("**cost, ", "", "journal/entry"),
    "writes-at-exit": (
        'append_line("journal", ',
        '__import__("atexit").register(append_line, "journal", ',
        "journal/written-at-once",
    ),
    "no-replay": (
        "if not found:",
        "if True:",
        "replay/finished replay/any-value workflow/all-success workflow/truncation/passes",
    ),
    "identity-is-text": ("normalize_value(call", "json.dumps(call", "replay/same-value"),
    "identity-omits-scope": (KEYS, '"schema")', "replay/identity"),
    "true-equals-one": ('("boolean", value) if', "value if", "replay/types"),
    "replays-for-ever": ("prior.remove(found[0])", "pass", "replay/multiset"),
    "replays-failures": (' == "Skipped"', "", "replay/failures"),
    "drops-metadata": ("        kept +=", "            kept +=", "journal/as-saved"),
    "no-repair": ("path.write_bytes(kept)", "pass", "journal/torn-tail"),
    "skips-damage": ("number < len(lines)", "False", "journal/damage"),
    "any-journal-version": ('record["v"] != 1', "False", "journal/version"),
    "goes-on": (
        "sys.exit(1)",
        "pass",
        "workflow/nonzero-exit workflow/lost-observation workflow/cancel/stopped "
        "workflow/cancel/timed-out workflow/truncation/fails workflow/truncation/over-budget",
    ),
}

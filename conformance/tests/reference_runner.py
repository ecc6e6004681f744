#!/usr/bin/env python3
"""A runner that keeps the MUST rules, and no more. mutants_runner.py adds faults to its source."""

import contextlib
import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

COUNTERS = [
    "prompt_tokens",
    "completion_tokens",
    "total_tokens",
    "prompt_cache_hit_tokens",
    "prompt_cache_miss_tokens",
]
FAILURES = {
    "no_report": ("NoReport", "no_report"),
    "max_steps_exhausted": ("MaxSteps", "max_steps"),
    "context_yield": ("ContextYield", "context_yield"),
}
STATUSES_WITH_REASON = ("context_yield", "failed", "aborted", "interrupted")
FAILURE_NAMES = ("NoReport", "MaxSteps", "ContextYield", "TimedOut", "Skipped", "Failed")
GRACE_SECONDS = 5


def is_whole(value, minimum):
    return type(value) in (int, float) and value == int(value) and value >= minimum


def is_list_of(value, is_valid):
    return isinstance(value, list) and all(map(is_valid, value))


def is_text(value):
    return isinstance(value, str)


HANDOFF_RULES = {
    "v": lambda v: v == 2,
    "transport": lambda v: v == "result_file",
    "exe": lambda v: v and is_text(v),
    "child_args": lambda v: is_list_of(v, is_text) and "{result_file}" in " ".join(v),
    "child_id": lambda v: is_text(v) and "{n}" in v,
    "ids": lambda v: is_list_of(v, lambda n: is_whole(n, 1)) and len(v) == 2,
    "journal": lambda v: v is None or is_text(v),
    "events": lambda v: v is None or is_text(v),
    "cwd": lambda v: v is None or is_text(v),
    "deadline_ms": lambda v: v is None or is_whole(v, 1),
}


def read_handoff():
    text = os.environ.get("WORKFLOW_HOST", "")
    if not text.strip():
        sys.exit(0)
    try:
        handoff = json.loads(text)
        reason = next((k for k, check in HANDOFF_RULES.items() if not check(handoff.get(k))), None)
    except (ValueError, AttributeError):
        reason = "not a JSON object"
    if reason:
        sys.exit(f"unusable WORKFLOW_HOST handoff: {reason}")
    return handoff


def normalize_value(value):
    if isinstance(value, dict):
        return {key: normalize_value(member) for key, member in value.items()}
    if isinstance(value, list):
        return ["array", *map(normalize_value, value)]
    return ("boolean", value) if isinstance(value, bool) else value


def get_identity(call):
    keys = ("kind", "input", "max_steps", "schema", "scope")
    return [normalize_value(call.get(key)) for key in keys]


def check_outcome(_, members):
    if not isinstance(members.get("attempt") or {}, dict):
        sys.exit("malformed attempt")
    failure = members.get("failure", "Failed")
    if (failure if is_text(failure) else failure[0]) not in FAILURE_NAMES:
        sys.exit("malformed failure")


def load_journal(path):
    entries, kept = [], b""
    lines = path.read_bytes().splitlines() if path.exists() else []
    for number, line in enumerate(lines, 1):
        try:
            record = json.loads(line) if line.strip() else {}
        except ValueError:
            if number < len(lines):
                sys.exit(f"line {number} is damaged")
            break
        if "e" in record:
            if record["v"] != 1 or record["v"] is True:
                sys.exit("unsupported journal version")
            check_outcome(*record["e"]["outcome"])
            entries.append((get_identity(record["e"]["call"]), record["e"]["outcome"]))
        kept += line + b"\n"
    path.write_bytes(kept)
    return entries


def append_line(name, value):
    if host.get(name):
        with lock, open(host[name], "a") as file:
            print(json.dumps(value), file=file)


def announce_event(event, **members):
    with contextlib.suppress(OSError):
        append_line("events", {"event": event, **members})


def replay_call(call):
    with lock:
        same = [entry for entry in prior if entry[0] == get_identity(call)]
        found = [entry for entry in same if entry[1][0] == "Finished"]
        found += [entry for entry in same if entry[1][1].get("failure") == "Skipped"]
        if not found:
            return None
        prior.remove(found[0])
        return found[0][1]


def read_result(path, child):
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        result = json.loads(Path(path).read_text())
        status, usage = result["status"], result.get("usage")
        checks = [
            is_whole(result["version"], 1) and result["version"] == 1,
            result["request_id"] == child,
            status in (*FAILURES, *STATUSES_WITH_REASON, "completed"),
            status != "completed" or "output" in result,
            status not in STATUSES_WITH_REASON or is_text(result["reason"]),
            is_whole(result.get("steps", 0), 0),
            usage is None or all(is_whole(usage[key], 0) for key in COUNTERS),
            usage is None or usage.get("cost_usd", 0) >= 0,
        ]
        return result if all(checks) else {}
    return {}


def write_request(pipe, request, closing):
    with contextlib.suppress(OSError), pipe:
        pipe.write(json.dumps(request).encode() + b"\n")
        pipe.flush()
        closing.wait()


def run_engine(call, child, path):
    """Returns whether the deadline passed."""
    argv = [host["exe"]] + [
        word.replace("{kind}", call["kind"])
        .replace("{child}", child)
        .replace("{result_file}", path)
        for word in host["child_args"]
    ]
    request = {"version": 1, "request_id": child, "kind": call["kind"], "input": call["input"]}
    request |= {"limits": {"max_steps": call["max_steps"]}} if "max_steps" in call else {}
    request |= {"schema": call["schema"]} if "schema" in call else {}
    engine = subprocess.Popen(
        argv, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, cwd=host.get("cwd") or None
    )
    closing = threading.Event()
    engines.append((engine, closing))
    threading.Thread(
        target=write_request, args=[engine.stdin, request, closing], daemon=True
    ).start()
    try:
        engine.wait((host.get("deadline_ms") or 600_000) / 1000)
        return False
    except subprocess.TimeoutExpired:
        closing.set()
        with contextlib.suppress(subprocess.TimeoutExpired):
            engine.wait(GRACE_SECONDS)
        return True
    finally:
        engine.kill()
        engine.wait()


def classify_result(result, is_late):
    status = result.get("status")
    if status == "completed":
        return ["Finished", {"value": result["output"]}], "captured"
    default = ["Failed", result.get("reason", "no result")], "failed"
    failure, word = ("TimedOut", "timed_out") if is_late else FAILURES.get(status, default)
    return ["DidNotFinish", {"failure": failure}], word


def launch_call(call):
    ordinal = next(ordinals)
    if ordinal >= sum(host["ids"]):
        return ["DidNotFinish", {"failure": "Skipped"}]
    child = host["child_id"].replace("{n}", str(ordinal))
    announce_event("agent_started", child=child, kind=call["kind"], label=call["label"])
    directory = tempfile.mkdtemp()
    try:
        is_late = run_engine(call, child, directory + "/result")
    except OSError:
        is_late = False
    result = {} if cancelled.is_set() else read_result(directory + "/result", child)
    shutil.rmtree(directory)
    outcome, word = classify_result(result, is_late)
    usage = result.get("usage", {})
    spent = {key: usage.get(key, 0) for key in COUNTERS[:2]}
    unknown = {} if usage else {"unaccounted": "no usage"}
    steps = result.get("steps", 0)
    cost = {"cost_usd": usage["cost_usd"]} if "cost_usd" in usage else {}
    outcome[1]["attempt"] = {"attempt_id": child, "steps_used": steps, **spent, **cost, **unknown}
    word = "cancelled" if cancelled.is_set() else word
    tokens = sum(spent.values())
    announce_event(
        "agent_finished", child=child, status=word, steps=steps, tokens=tokens, **unknown
    )
    return outcome


def make_call(call):
    recorded = {k: v for k, v in call.items() if k not in ("phase", "once")} | {"scope": ""}
    if not (outcome := replay_call(recorded)):
        outcome = launch_call(call)
        entry = {"call": recorded, "outcome": outcome, "phase": call.get("phase")}
        if not cancelled.is_set():
            append_line("journal", {"v": 1, "e": entry})
    return {"output": outcome[1]["value"]} if outcome[0] == "Finished" else {"error": "failed"}


def cancel_workflow(*_):
    cancelled.set()
    for engine, closing in engines:
        closing.set()
        for delay, action in [(1, engine.terminate), (GRACE_SECONDS, engine.kill)]:
            timer = threading.Timer(delay, action)
            timer.daemon = True
            timer.start()


lock, cancelled, engines = threading.Lock(), threading.Event(), []
signal.signal(signal.SIGTERM, cancel_workflow)
plan = json.load(sys.stdin)
host = read_handoff()
if "extensions" in plan:
    names = [name for name in plan["extensions"] if name in host and name not in HANDOFF_RULES]
    print(json.dumps({"extensions": {name: host[name] for name in names}}))
prior = load_journal(Path(host["journal"])) if host.get("journal") else []
ordinals = itertools.count(int(host["ids"][0]))
with ThreadPoolExecutor(32) as pool:
    for printed in (pool.map if plan.get("parallel") else map)(make_call, plan["calls"]):
        print(json.dumps(printed), flush=True)
        if "error" in printed and not plan.get("parallel"):
            sys.exit(1)

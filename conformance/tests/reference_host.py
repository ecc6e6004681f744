#!/usr/bin/env python3
"""A host that keeps the MUST rules, and no more. mutants_host.py adds faults to its source."""

import http.client
import itertools
import json
import sys
import time
import urllib.parse
from pathlib import Path

plan = json.load(sys.stdin)
VIEW = {"_wc": {"compact_execution": True}}
UNKNOWN = {"outcome": "unknown"}
META = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {},
}
request_ids = itertools.count(1)


def parse_events(text):
    for event in text.replace("\r\n", "\n").split("\n\n")[:-1]:
        data = [line[5:] for line in event.split("\n") if line.startswith("data:")]
        if data:
            yield json.loads("\n".join(data))


def call_tool(name, arguments):
    headers = {
        "Authorization": "Bearer " + Path(plan["token_file"]).read_text().strip(),
        "Content-Type": "application/json",
        "Accept": "application/json, text/event-stream",
        "MCP-Protocol-Version": "2026-07-28",
        "Mcp-Method": "tools/call",
        "Mcp-Name": name,
    }
    params = {"name": name, "arguments": arguments, "_meta": META}
    request = {"jsonrpc": "2.0", "id": next(request_ids), "method": "tools/call", "params": params}
    url = urllib.parse.urlsplit(plan["url"])
    connection = http.client.HTTPConnection(url.netloc)
    connection.request("POST", url.path, json.dumps(request), headers)
    response = connection.getresponse()
    text = response.read().decode() if response.status == 200 else ""
    is_stream = "event-stream" in response.getheader("Content-Type", "")
    messages = parse_events(text) if is_stream else [json.loads(text)]
    result = next(m for m in messages if m.get("id") == request["id"])["result"]
    reply = result["structuredContent"]
    shown = {k: v for k, v in reply["output"].items() if k not in ("details", "items")}
    print(shown, file=sys.stderr)
    return reply


def read_execution(execution, is_successful):
    outcome = execution.get("outcome")
    if outcome == "passed" and not is_successful:
        return UNKNOWN
    return execution if outcome in ("passed", "failed", "pending") else UNKNOWN


def observe_job(job_id):
    reply = call_tool("observe_jobs", {"items": [{"job_id": job_id}]} | VIEW)
    for item in reply["output"]["items"]:
        if item.get("execution", {}).get("job_id") == job_id:
            return read_execution(
                item["execution"],
                reply["success"]
                and False not in (item.get("success"), item.get("details", {}).get("success")),
            )
    return UNKNOWN


def run_step(step):
    reply = call_tool(step["tool"], step["arguments"] | VIEW)
    execution = read_execution(reply["output"].get("execution", {}), reply["success"])
    deadline = time.monotonic() + plan["wait_budget_secs"]
    while execution["outcome"] == "pending" and (left := round(deadline - time.monotonic())) > 0:
        job_id = execution["job_id"]
        wait = {"job_ids": [job_id], "mode": "all", "wait_secs": min(left, 45)}
        call_tool("wait_for_job_readiness", wait)
        execution = observe_job(job_id)
    return execution


def try_step(step):
    try:
        return run_step(step)
    except (OSError, KeyError, ValueError, StopIteration, http.client.HTTPException):
        return UNKNOWN


for step in plan["steps"]:
    execution = try_step(step)
    print(json.dumps(execution), flush=True)
    if execution["outcome"] != "passed":
        break

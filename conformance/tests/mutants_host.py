"""Faults for reference_host.py: the text to replace, its replacement, and the cases that must fail."""

OUTCOME = 'outcome = execution.get("outcome")'
WAIT = 'call_tool("wait_for_job_readiness", wait)'
MATCH = 'item.get("execution", {}).get("job_id") == job_id'
SHOW = "print(shown, file=sys.stderr)"
DISPATCH = 'execution = read_execution(reply["output"].get("execution", {}), reply["success"])'
STEP = "execution = try_step(step)"
STOP = 'execution["outcome"] != "passed"'

MUTANTS = {
    "no-opt-in": ('step["arguments"] | VIEW', 'step["arguments"]', "opt-in"),
    "opt-in-inside-gateway": (
        'step["arguments"] | VIEW',
        'step["arguments"] | {"arguments": step["arguments"]["arguments"] | VIEW}',
        "opt-in/gateway",
    ),
    "changes-timeout": ('"] | VIEW', '"] | VIEW | {"timeout_secs": 9}', "arguments-unchanged"),
    "reports-the-rest": (
        "        break",
        "        print(json.dumps(execution))\n        break",
        "reports-each-step",
    ),
    "keeps-first-job-id": (
        'job_id = execution["job_id"]',
        'job_id = plan.setdefault("job_id", execution["job_id"])',
        "every-step-pending",
    ),
    "trusts-success": (
        DISPATCH,
        'execution = {"outcome": "passed" if reply["success"] else "failed"}',
        "workflow/mid-chain-pending workflow/truncation/over-budget unknown-command "
        "unknown/ordinary-failure unknown/pending-without-a-job workflow/cancel/caller",
    ),
    "error-text-is-failure": (
        DISPATCH,
        DISPATCH + ' if "FAILED" not in str(reply) else UNKNOWN',
        "pass/with-stderr",
    ),
    "trusts-output": (
        DISPATCH,
        DISPATCH + ' if \'"passed"\' not in str(reply) else {"outcome": "passed"}',
        "failure/forged-output",
    ),
    "refuses-unknown-members": (
        DISPATCH,
        DISPATCH + " if len(reply) == 3 else UNKNOWN",
        "pass/without-is-error",
    ),
    "cut-is-failure": (
        DISPATCH,
        DISPATCH + ' if "omitted" not in str(reply) else UNKNOWN',
        "workflow/truncation/passes",
    ),
    "exit-code-decides": (
        OUTCOME,
        'execution |= {"outcome": "passed"} if execution.get("exit_code") == 0 else {}; ' + OUTCOME,
        "failure/exit-code-0 failure/job-with-exit-code-0 unknown/completed-with-0 "
        "unknown/job-completed-with-0 unknown/other-word unknown/other-word-for-a-job "
        "unknown/no-outcome pending-with-exit-code-0",
    ),
    "is-error-decides": (
        "    return reply\n",
        '    return reply if result["isError"] else {"success": True, "output": {"execution": {"outcome": "passed"}}}\n',
        "failure/is-error-false",
    ),
    "ignores-success": (
        " and not is_successful",
        " and False",
        "unsuccessful/reply unsuccessful/batch unsuccessful/item unsuccessful/item-details",
    ),
    "ready-is-passed": (
        WAIT,
        f'if {WAIT}["output"]["wait_state"] == "ready": return {{"outcome": "passed"}}',
        "workflow/cancel/timed-out failed-job readiness-is-no-proof",
    ),
    "first-item": (
        MATCH,
        "True",
        "batch-with-a-pass another-job unnamed-job another-job/case unnamed-job/details second-item",
    ),
    "batch-execution": (
        'in reply["output"]["items"]:',
        'in [reply["output"]]:\n        if True: return item["execution"]',
        "execution-of-the-batch",
    ),
    "no-item-is-passed": (
        "    return UNKNOWN\n\n\ndef run_step",
        '    return {"outcome": "passed"}\n\n\ndef run_step',
        "empty-batch observation-without-execution",
    ),
    "guesses-selector": (
        '[{"job_id": job_id}]',
        '[{"job_id": job_id, "after_observation_token": "0"}]',
        "exact-selector",
    ),
    "follows-next": (
        "    deadline = ",
        '    if next := execution.get("next"): call_tool(next["tool"], next["arguments"] | {"wait_secs": 1})\n    deadline = ',
        "foreign-continuation no-wait-budget",
    ),
    "on-after-pending": (STOP, 'execution["outcome"] == "failed"', "workflow/lost-observation"),
    "on-after-failed": (
        STOP,
        "False",
        "workflow/nonzero-exit workflow/cancel/stopped workflow/truncation/fails "
        "failure/not-started failure/timed-out",
    ),
    "dispatches-twice": (STEP, f"{STEP}; {STEP}", "workflow/all-success"),
    "retries": (
        "HTTPException):\n        return UNKNOWN",
        "HTTPException):\n        return run_step(step)",
        "lost-reply lost-reply/error-in-200 lost-reply/invalid-params lost-reply/method-not-found "
        "lost-reply/http-503 lost-reply/http-429 lost-reply/dropped lost-reply/cut-body "
        "lost-reply/truncated-json lost-reply/cut-stream lost-reply/wrong-id lost-reply/wait "
        "lost-reply/observation lost-reply/null-id lost-reply/no-id lost-reply/foreign-stream "
        "lost-reply/unfinished-event lost-reply/error-status lost-reply/short-body lost-reply/http-408 "
        "unknown/pass-in-the-text",
    ),
    "first-chunk-only": (
        "response.read()",
        "(response.read1() if response.chunked else response.read())",
        "transport/chunked",
    ),
    "first-event-only": (
        "parse_events(text) if",
        "list(parse_events(text))[:1] if",
        "transport/event-stream transport/streamed-observation",
    ),
    "ignores-id": (
        'm.get("id") == request["id"]',
        '"result" in m',
        "transport/foreign-event transport/leading-event",
    ),
    "last-event": (
        'm for m in messages if m.get("id") == request["id"]',
        "reversed(list(messages))",
        "transport/trailing-event",
    ),
    "unicode-lines": ('event.split("\\n")', "event.splitlines()", "transport/event-details"),
    "reads-1-mb": ("response.read()", "response.read(1 << 20)", "transport/large"),
    "short-timeout": ("url.netloc)", "url.netloc, timeout=1)", "transport/slow"),
    "is-error-fails": (
        "    return reply\n",
        '    return {"success": False, "output": {"execution": {"outcome": "failed"}}} if result["isError"] else reply\n',
        "pass/with-is-error",
    ),
    "state-decides": (
        OUTCOME,
        'execution |= {"outcome": "failed"} if "timed_out" in str(execution) else {}; ' + OUTCOME,
        "unknown/timed-out",
    ),
    "shared-budget": (
        'time.monotonic() + plan["wait_budget_secs"]',
        'plan.setdefault("end", time.monotonic() + plan["wait_budget_secs"])',
        "budget/for-each-job",
    ),
    "overruns": (
        'plan["wait_budget_secs"]',
        'plan["wait_budget_secs"] + 30',
        "wait-budget-ends budget/spans-waits budget/spans-a-lost-wait",
    ),
    "gives-up-early": (
        'plan["wait_budget_secs"]',
        'min(plan["wait_budget_secs"], 5)',
        "budget/is-used",
    ),
    "waits-once": (
        '    while execution["outcome"]',
        '    if execution["outcome"]',
        "budget/after-a-deadline budget/after-readiness",
    ),
    "drops-messages": (
        SHOW,
        "",
        "operator-message message-while-pending message/with-a-failure message/with-a-failed-job "
        "message/without-execution message/with-a-wait message/when-handing-back "
        "every-message/early-waits every-message/pending-observations every-message/refused-wait",
    ),
}

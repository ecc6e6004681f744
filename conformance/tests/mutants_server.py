"""Faults for faulty_server.py: a pattern, its replacement, and the cases that must fail."""

PASSED = '"exit_code":0,"outcome":"passed","state":"completed"'
FLAG = r'"_wc":\{"compact_execution":true\}'

REQUEST_MUTANTS = {
    "passes-early": ("sleep 1; effect end", "(sleep 9; effect end) &", "passed-is-true"),
    "runs-twice": ("effect first", "effect first; effect first", "workflow/all-success"),
    "drops-stdin": (r'"stdin":"[^"]*",', "", "arguments-are-literal"),
    "stdin-is-open": ("cat; echo done", "exit 1", "no-stdin"),
    "stderr-is-failure": (r"(FAILED' >&2; hold)", r"\1; exit 1", "stderr-is-no-failure"),
    # The supervisor stands for a command that outlives its timeout.
    "only-terminates": (r"(trap '' TERM; echo )\$\$", r"\1$PPID", "timeout-is-enforced"),
    "ignores-cwd": (r'"cwd":"[^"]*",', "", "cwd"),
    "ignores-timeout": (r',"timeout_secs":1\b', "", "options-of-each-tool"),
    "short-sync-wait": (r'(sleep 12","sync_wait_secs":)30', r"\g<1>1", "long-sync-wait"),
    "leaves-a-process": (r"(echo )\$\$( >>pids; effect a)", r"\1$PPID\2", "stop-ends-the-tree"),
    "keeps-the-start": ("seq 300000", "seq 3000", "keeps-the-end"),
    "needs-no-confirmation": ('"confirm":false', '"confirm":true', "stop-needs-confirmation"),
    "lists-only-ended": ('"limit":100', '"status":"lost"', "list-jobs"),
    "short-wait": (r'"wait_secs":\d+', '"wait_secs":1', "wait/deadline wait/ends-with-the-job"),
    "all-is-any": ('"mode":"all"', '"mode":"any"', "wait/modes wait/bounds"),
    "no-wait-in-observation": (
        r',"wait_secs":40,"wake_on":"terminal"',
        "",
        "wait/in-an-observation",
    ),
    "always-compact": (
        '"compact_execution":false',
        '"compact_execution":true',
        "ordinary-unchanged",
    ),
    "takes-string-flag": (
        '"compact_execution":"true"',
        '"compact_execution":true',
        "malformed-flag",
    ),
    "takes-flag-anywhere": (FLAG + r'(\},"name":"list_jobs")', r"\1", "flag-on-unsupported-tool"),
    "takes-inner-flag": (FLAG + r',("items":\[\{"job_id":"wc_job_none)', r"\1", "gateway-misuse"),
    "gateway-drops-flag": (FLAG + r',("arguments":\{"command")', r"\1", "gateway"),
    "no-build-tool": ('"name":"project_build"', '"name":"gone"', "other-command-tools"),
    # As upstream is described: no keys.
    "upstream": (r'"idempotency_key":"[^"]*",', "", ""),
}
RESPONSE_MUTANTS = {
    "not-advertised": (r'"compact_execution":\{[^}]*\}', "", "advertised"),
    "flag-in-manifest": (r'("input_schema":\{.*?"properties":\{)', r'\1"_wc":{},', "manifest"),
    "is-error-never-set": ('"isError":true', '"isError":false', "envelope"),
    "pass-without-code": (r'"exit_code":0,("outcome":"passed")', r"\1", "passed"),
    "drops-output": (r'"stderr_tail":"an-err[^"]*"', '"gone":1', "details"),
    "failure-is-pass": (
        r'"exit_code":[1-9],(.{0,60})"outcome":"failed","state":"\w+"',
        r"\1" + PASSED,
        "failed workflow/nonzero-exit workflow/truncation/fails",
    ),
    "absent-code-is-zero": (
        r'"execution":\{("outcome":"failed")',
        r'"execution":{"exit_code":0,\1',
        "killed timed-out not-started",
    ),
    "pending-is-pass": (
        r'"outcome":"pending","state":"\w+"',
        PASSED,
        "pending job-pending-then-passed workflow/mid-chain-pending workflow/cancel/caller",
    ),
    "ended-is-pass": (
        r'"outcome":"failed","state":"(stopped|timed_out)"',
        PASSED,
        "stopped-job stop-is-not-undone timeout-is-not-undone workflow/cancel/stopped "
        "workflow/cancel/timed-out",
    ),
    "promotes-next": (
        '"fallback_recovery"',
        '"mechanically_followable"',
        "continuation suggested-call-stays",
    ),
    "extra-execution-key": (r'"execution":\{', '"execution":{"extra":1,', "closed-execution"),
    "two-selectors": (
        r'("observation_ref":"[^"]*"),("outcome")',
        r'\1,"observation_token":"t",\2',
        "one-selector",
    ),
    "unknown-is-failed": (
        '"outcome":"unknown"',
        '"outcome":"failed"',
        "batch workflow/lost-observation",
    ),
    "never-refuses": (
        r'"success":false\},"isError":true',
        '"success":true},"isError":false',
        "wait/unknown-job",
    ),
    "drops-attention": ('"job_attention"', '"other"', "job-attention job-attention/failures"),
    "unknown-tool-executes": (
        '"error_kind":"unknown_tool"',
        '"error_kind":"unknown_tool","execution":{}',
        "gateway-unknown-target",
    ),
    "takes-legacy-flag": (
        r'"error":\{"code":-32602.*\}(\})$',
        r'"result":{"structuredContent":{"output":{"execution":{}}}}\1',
        "flag-before-2026",
    ),
    "hides-the-cut": (
        r'_(truncated":true|omitted_bytes":\d+)',
        '_x":0',
        "workflow/truncation/passes cut-is-exact",
    ),
    "no-view": ('"_wc":', '"_other":', ""),
    # As upstream is described: an item has no `next`, and stop_job is only behind the gateway.
    "upstream": (
        r'"name":"stop_job"|"next":\{"arguments":\{"_wc":\{[^}]*\},(?=.*"observation_ref")',
        lambda m: '"name":"other"' if "stop_job" in m[0] else '"next":{"arguments":{',
        "",
    ),
}

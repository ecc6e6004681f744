"""Faults for reference_engine.py: the text to replace, its replacement, and the cases that must fail."""

READ = "sys.stdin.buffer.readline()"
POLL = "select.select([sys.stdin], [], [], WORK_SECONDS)[0]"

MUTANTS = {
    "partial-usage": ('"steps": 1', '"usage": {"prompt_tokens": 1}', "answers"),
    "strips-the-id": ('+ ""', ".strip()", "echoes-the-id"),
    "unescaped-id": (
        'json.dumps({"version": 1, "request_id": request_id} | result)',
        'json.dumps({"version": 1, "request_id": "ID"} | result).replace("ID", request_id)',
        "escapes-the-id",
    ),
    "writes-in-place": ('path + ".tmp"', "path", "renames-into-place"),
    "no-sibling": ('path + ".tmp"', 'os.path.dirname(path) + ".tmp"', "renames-into-place"),
    "path-through-a-shell": (
        "os.replace(temporary_path, path)",
        'os.system(f"mv {temporary_path} {path}")',
        "path-is-text",
    ),
    "refuses-unknown-fields": ("version is True", '"trace" in request', "ignores-unknown-fields"),
    "reads-once": (READ, "os.read(0, 65536)", "large-request split-request"),
    "input-is-an-object": ('"output": {}', '"output": request["input"].keys() and 1', "any-input"),
    "true-is-one": (" or version is True", "", "refuses-another-version"),
    "version-is-an-int": ("version is True", "type(version) is not int", "version-is-a-value"),
    "ignores-limits": ('.get("max_steps") == 0', " is None", "honours-limits"),
    "ignores-schema": (' or request.get("schema") is not None', "", "honours-or-refuses-a-schema"),
    "dies-at-end-of-input": (POLL, POLL + " and sys.exit(1)", "stops-at-end-of-input"),
    "ignores-end-of-input": (POLL, "select.select([], [], [], 8)[0]", "stops-at-end-of-input"),
    "quiet-without-id": ('sys.exit("no request_id")', "sys.exit()", "no-readable-id"),
}

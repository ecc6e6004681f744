#!/usr/bin/env python3
"""Checks with `bazel query` that each directory uses only what docs/architecture.md allows."""

import json
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LIBRARIES = {
    "contract",
    "handoff",
    "journal",
    "sidecar",
    "runner",
    "execution_view",
    "workflow",
    "mcp",
}
APPS = {"apps/server", "apps/run", "apps/remote", "apps/engines", "apps/report", "apps/git"}
# Beside itself and base.
USES = {
    "base": set[str](),
    "contract": set[str](),
    "handoff": set[str](),
    "journal": {"contract"},
    "sidecar": set[str](),
    "runner": {"contract", "handoff", "sidecar"},
    "execution_view": set[str](),
    "workflow": {"contract", "handoff", "journal", "runner", "sidecar"},
    "mcp": set[str](),
    "apps/server": {"mcp", "execution_view", "apps/git"},
    "apps/remote": {"contract", "mcp", "execution_view"},
    "apps/git": set[str](),
    "apps/engines": LIBRARIES | {"apps/remote", "apps/git"},
    "apps/run": LIBRARIES | {"apps/engines", "apps/remote", "apps/git"},
    "apps/report": {"journal", "sidecar", "contract", "apps/run", "apps/engines"},
    "conformance": LIBRARIES | APPS,
    "benchmarks": LIBRARIES | APPS,
    "cli": LIBRARIES | APPS | {"conformance"},
}
HEAVY_LIBRARIES = ("protobuf", "re2", "cli11", "cpp-httplib", "curl")
# The prefixes of the external targets that each target may not link. The step client may use
# Abseil's annotations, which are headers alone.
FORBIDDEN_LINKS = {
    "//handoff:handoff": HEAVY_LIBRARIES,
    "//journal:journal": HEAVY_LIBRARIES,
    "//sidecar:sidecar": HEAVY_LIBRARIES,
    "//cli:baton": (*HEAVY_LIBRARIES, "abseil-cpp//absl/s", "abseil-cpp//absl/time", "simdjson"),
}


def get_layer(label: str) -> str | None:
    package = label.removeprefix("//").split(":")[0] + "/"
    return next((name for name in USES if package.startswith(name + "/")), None)


def find_violations(deps: dict[str, list[str]]) -> list[str]:
    violations = [
        f"{label} may not use {dep}"
        for label, used in deps.items()
        for dep in used
        if (layer := get_layer(label))
        and dep.startswith("//")
        and get_layer(dep) not in USES[layer] | {layer, "base"}
    ]
    for target, prefixes in FORBIDDEN_LINKS.items():
        if target not in deps:
            violations.append(f"{target} is missing")
        reached = [target]
        for label in reached:
            reached += [dep for dep in deps.get(label, []) if dep not in reached]
        violations += [
            f"{target} may not link {dep}"
            for dep in reached
            if dep.lstrip("@").startswith(prefixes)
        ]
    return violations


def main() -> int:
    query = 'kind("cc_library|cc_binary", //...) except attr(testonly, 1, //...)'
    argv = ["./bazelw", "query", "--noshow_progress", "--output=streamed_jsonproto", query]
    deps = {}
    for line in subprocess.check_output(argv, cwd=ROOT, text=True).splitlines():
        rule = json.loads(line)["rule"]
        (attribute,) = (a for a in rule["attribute"] if a["name"] == "deps")
        deps[rule["name"]] = attribute.get("stringListValue", [])
    found = find_violations(deps)
    print(*found, sep="\n", end="\n" * bool(found))
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())

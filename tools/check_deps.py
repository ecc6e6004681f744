#!/usr/bin/env python3
"""Checks that each C++ target's `deps` are exactly what its files include.

The offline toolchain exposes every Abseil header through any Abseil label, so a missing entry would
otherwise show only for users of the registry.

Usage: check_deps.py [--fix] [PACKAGE...]
"""

import ast
import json
import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
EXTERNAL = {
    r"absl/base/(attributes|macros|optimization|thread_annotations)\.h": "@abseil-cpp//absl/base:core_headers",
    r"absl/container/btree_\w+\.h": "@abseil-cpp//absl/container:btree",
    r"absl/strings/(cord|str_format)\.h": r"@abseil-cpp//absl/strings:\1",
    r"absl/(strings|time)/.*": r"@abseil-cpp//absl/\1",
    r"absl/(\w+)/\1\.h": r"@abseil-cpp//absl/\1",
    r"absl/(\w+)/(\w+)\.h": r"@abseil-cpp//absl/\1:\2",
    r"benchmark/.*": "@google_benchmark//:benchmark",
    r"boost/hash2/.*": "@boost.hash2",
    r"CLI/.*": "@cli11",
    r"curl/.*": "@curl",
    r"google/protobuf/(json|util)/json.*": "@protobuf//:json_util",
    r"google/protobuf/.*": "@protobuf",
    r"(gtest|gmock)/.*": "@googletest//:gtest",
    r"httplib\.h": "@cpp-httplib",
    r"nlohmann/.*": "@nlohmann_json//:json",
    r"re2/.*": "@re2",
    r"yaml-cpp/.*": "@yaml-cpp",
    r"simdjson\.h": "@simdjson",
}
# Linked for their main(), and never included.
LINK_ONLY = {"@google_benchmark//:benchmark_main"}
COMPILED = {"baton_binary", "baton_library", "baton_test"}


@dataclass
class Target:
    package: str
    rule: str
    call: ast.Call

    def node(self, attribute: str) -> ast.expr | None:
        return next((k.value for k in self.call.keywords if k.arg == attribute), None)

    def strings(self, attribute: str) -> list[str]:
        node = self.node(attribute)
        value = ast.literal_eval(node) if node else []
        return [value] if isinstance(value, str) else value

    @property
    def name(self) -> str:
        return self.strings("name")[0]

    def label(self, seen_from: str) -> str:
        if seen_from == self.package:
            return f":{self.name}"
        return f"//{self.package}" + (
            "" if self.name == Path(self.package).name else f":{self.name}"
        )

    def headers(self) -> list[str]:
        if self.rule == "baton_proto":
            return [self.strings("src")[0].replace(".proto", ".pb.h")]
        return self.strings("hdrs")

    def sources(self) -> list[str]:
        return self.strings("srcs") + self.strings("hdrs") or [f"{self.name}.cc"]


def targets() -> Iterator[Target]:
    listing = ["git", "ls-files", "-co", "--exclude-standard", "*/BUILD.bazel"]
    for path in subprocess.check_output(listing, cwd=ROOT, text=True).split():
        for statement in ast.parse((ROOT / path).read_text()).body:
            match statement:
                case ast.Expr(ast.Call(ast.Name(rule)) as call) if rule.startswith("baton_"):
                    yield Target(str(Path(path).parent), rule, call)


def needed(target: Target, owners: dict[str, Target]) -> set[str]:
    """The labels that provide what `target` includes. An unknown header stands for itself."""
    labels = LINK_ONLY & set(target.strings("deps"))
    own = {f"baton/{target.package}/{source}" for source in target.sources()}
    for source in target.sources():
        text = (ROOT / target.package / source).read_text()
        for header in set(re.findall(r'^#include "(.*)"', text, re.MULTILINE)) - own:
            if header in owners:
                labels.add(owners[header].label(target.package))
                continue
            matches = (m.expand(to) for p, to in EXTERNAL.items() if (m := re.fullmatch(p, header)))
            labels.add(next(matches, header))
    return labels - ({"@googletest//:gtest"} if target.rule == "baton_test" else set())


def rewrite(target: Target, labels: set[str]) -> None:
    path = ROOT / target.package / "BUILD.bazel"
    lines = path.read_bytes().splitlines(keepends=True)
    text = b"".join(lines)

    def offset(line: int | None, column: int | None) -> int:
        return sum(map(len, lines[: (line or 1) - 1])) + (column or 0)

    value = json.dumps(sorted(labels)).encode()
    if deps := target.node("deps"):
        start = offset(deps.lineno, deps.col_offset)
        end = offset(deps.end_lineno, deps.end_col_offset)
    else:
        start = end = offset(target.call.func.end_lineno, target.call.func.end_col_offset) + 1
        value = b"deps = " + value + b","
    path.write_bytes(text[:start] + value + text[end:])


def main(arguments: list[str]) -> int:
    packages = [Path(a) for a in arguments if a != "--fix"] or [Path()]
    everything = list(targets())
    owners = {f"baton/{t.package}/{header}": t for t in everything for header in t.headers()}
    faults = 0
    # Backwards, so that a rewrite leaves the positions of earlier targets as they were.
    for target in reversed(everything):
        if target.rule not in COMPILED or not any(
            map(Path(target.package).is_relative_to, packages)
        ):
            continue
        want, have = needed(target, owners), set(target.strings("deps"))
        if want == have:
            continue
        if "--fix" in arguments and all(label[0] in ":/@" for label in want):
            rewrite(target, want)
            continue
        faults += 1
        print(f"{target.label('')}: missing {sorted(want - have)}, unused {sorted(have - want)}")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

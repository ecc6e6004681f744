#!/usr/bin/env python3
"""Runs the examples in the README and the docs."""

import json
import re
import subprocess
import unittest

from harness import SOURCE, Case

PAGES = [SOURCE / "README.md", *sorted((SOURCE / "docs").glob("*.md"))]


def blocks(language, pages=PAGES):
    return [
        block
        for page in pages
        for block in re.findall(f"(?s)```{language}\n(.*?)```", page.read_text())
    ]


class Docs(Case):
    def test_each_console_session_prints_what_is_shown(self):
        self.assertGreaterEqual(len(blocks("console")), 4)
        for session in blocks("console"):
            self.setUp()
            for command, shown in re.findall(r"(?ms)^\$ (.*?)\n(.*?)(?=^\$ |\Z)", session):
                if command.startswith("cat "):
                    self.write(command[4:], shown)
                    continue
                run = self.baton("-c", command, program="sh", stderr=subprocess.STDOUT, code=None)
                # "…" stands for any lines, and a time for any time.
                pattern = re.sub(r"\d\\\.\ds", r"[\\d.]+s", re.escape(shown)).replace(
                    "…\\\n", r"(.*\n)*"
                )
                self.assertRegex(run.out, rf"\A{pattern}\Z", command)

    def test_each_piece_of_code_is_from_an_example_that_is_built(self):
        sources = "".join(p.read_text() for p in (SOURCE / "examples").rglob("*.cc"))
        for block in blocks("cpp"):
            self.assertIn(block, sources)

    def test_the_formats_are_what_baton_reads_and_writes(self):
        handoff, request, result, events, journal = blocks("json", [SOURCE / "docs/formats.md"])
        self.write("engine", f"#!/bin/sh\nhead -1 >request\ncat >\"$2\" <<'END'\n{result}END")
        here = json.loads(handoff) | {"exe": "./engine", "journal": "journal", "events": "events"}
        self.script("baton agent --kind explore --label survey --max-steps 24 'Where is main?'")
        self.run_script(env={"WORKFLOW_HOST": json.dumps(here)})
        self.assertEqual(
            [self.lines("request"), self.lines("events")],
            [request.splitlines(), events.splitlines()],
        )
        self.write("journal", journal)
        self.script("baton agent --kind explore q")
        self.assertEqual(
            self.run_script(env={"WORKFLOW_HOST": json.dumps(here)}).out, '{"answer":"a"}\n'
        )

    def test_the_variables_that_never_count_do_not(self):
        page = (SOURCE / "docs/resume.md").read_text()
        names = re.findall(r"`([\w*]+)`", page.split("These never do:")[1].split("\n\n")[1])
        changed = {name.replace("*", "X"): "changed" for name in names if name != "WORKFLOW_HOST"}
        self.assertGreater(len(changed), 30)
        self.script("step a")
        self.run_script("--dir=r")
        self.assertIn("0 live, 1 replayed", self.resume("--dir=r", env=changed).err)


if __name__ == "__main__":
    unittest.main()

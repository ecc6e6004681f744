#!/usr/bin/env python3
"""The workflows, and what all roles share: their flags, their reports and their limits."""

import json
import re
import shlex
import signal
import subprocess
import unittest
from xml.etree import ElementTree

from harness import SOURCE, Case, is_running

ECHO = ["--", "baton", "engine", "echo", "--result-file", "{result_file}"]
ROLES = ["host", "server", "handoff", "runner", "engine"]


class Workflows(Case):
    def test_the_comparison_is_the_one_that_the_manual_publishes(self):
        self.baton("conform", "--out", "out")
        report = json.loads((self.dir / "out/report.json").read_text())
        totals = {row["host"]: row for row in report["workflows"] if row["workflow"] == "all"}
        self.assertEqual(
            {host: (row["false_passes"], row["duplicate_effects"]) for host, row in totals.items()},
            {
                "naive": (8, 0),
                "ordinary": (0, 0),
                "three-branch": (2, 0),
                "compact": (0, 0),
                "retrying": (2, 5),
            },
        )
        for row in report["workflows"]:
            self.assertTrue(
                0 < row["decision_bytes"] <= row["model_bytes"] < row["wire_bytes"], row
            )

        # Byte counts vary with ids and times.
        def list_stable_lines(path):
            text = path.read_text().split("## Missed oracles")[0]
            return [line for line in text.splitlines() if not re.search(r"\d{3}|% ", line)]

        self.assertEqual(
            list_stable_lines(self.dir / "out/report.md")[1:],
            list_stable_lines(SOURCE / "docs/comparison.md")[3:],
        )
        self.assertIn("<svg", (self.dir / "out/report.html").read_text())
        self.assertEqual(list(self.tmp.iterdir()), [])

    def test_each_case_cites_a_section_that_exists(self):
        for path in (SOURCE / "conformance/cases").iterdir():
            text = path.read_text()
            sections = re.findall(r'(?m)^  section: "(.*)#(.*)"', text)
            self.assertEqual(len(sections), len(re.findall(r"(?m)^case \{", text)), path)
            for page, anchor in set(sections):
                headings = re.findall(r"(?m)^## (.*)", (SOURCE / "docs" / page).read_text())
                self.assertIn(anchor, [h.lower().replace(" ", "-") for h in headings])

    def test_a_workflow_of_the_users_is_compared_too(self):
        self.write(
            "my cases",
            '\ufeffcase { id: "mine" chain { middle: "effect begin; hold; exit 3" becomes_job: true then: RELEASE }\r\n'
            'expect: "dispatches = [1,1,0]" }',
        )
        self.baton("conform", "--cases", "my cases", "--filter", "mine", "--out", "out")
        self.assertIn("| mine | naive | 0/1 | 1 |", (self.dir / "out/report.md").read_text())

    def test_an_oracle_that_fails_for_a_careful_host_fails_the_run(self):
        self.write("broken/seq", "#!/bin/sh\nexit 0")
        env = {"PATH": f"{self.dir}/broken:{self.env['PATH']}"}
        self.assertIn(
            "omitted",
            self.baton("conform", "--filter", "ordinary/truncation/passes", env=env, code=1).out,
        )


class Flags(Case):
    def test_list_and_filter(self):
        self.assertRegex(
            self.baton("conform", "engine", "--list", "--filter", "^answers").out,
            r"^answers +MUST +An engine.*\n$",
        )
        self.assertIn(
            "matches no case",
            self.baton("conform", "engine", "--filter", "none", *ECHO, code=2).err,
        )
        self.assertIn("--filter", self.baton("conform", "--filter", "(", code=2).err)

    def test_known_failures_must_fail(self):
        self.write("known", "\ufeff# Ours\r\n\r\nanswers  # for now")
        flags = ["conform", "engine", "--known-failing", "known", "--filter", "answers|no-readable"]
        self.baton(*flags, "--", "sh", "-c", "echo no >&2; exit 1", "{result_file}")
        self.write("known", "answers\nno-readable-id")
        self.assertIn(
            "no case could run", self.baton(*flags, "--", "./none", "{result_file}", code=1).out
        )
        self.assertIn("{result_file}", self.baton(*flags, "--", "true", code=2).err)
        self.assertIn("take it off the list", self.baton(*flags, *ECHO, code=1).out)
        self.write("known", "answer")
        self.assertIn("'answer', which is no case", self.baton(*flags, *ECHO, code=2).err)

    def test_a_failure_is_explained_and_its_text_stays_text(self):
        noisy = ["--", "sh", "-c", r"printf '</pre><b>\033[2J\377' >&2", "{result_file}"]
        out = self.baton(
            "conform", "engine", "--out", "out", "--filter", "answers", *noisy, code=1
        ).out
        self.assertRegex(
            out,
            r'(?s)rule \(MUST\).*expected: run.verdict = "well-formed"\n +seen: "no result".*transcript',
        )
        self.assertNotIn("\x1b", out)
        alone = shlex.split(out.split("run it alone: ")[1].splitlines()[0])
        self.assertIn("FAIL: 0 passed, 1 failed", self.baton(*alone[1:], code=1).out)
        self.assertIn(
            "</pre><b>", ElementTree.parse(self.dir / "out/junit.xml").find(".//failure").text
        )
        self.assertNotIn("<b>", (self.dir / "out/report.html").read_text())

    def test_a_baseline_shows_what_changed(self):
        flags = ["conform", "engine", "--filter", "^answers"]
        self.baton(*flags, "--out", "before", *ECHO)
        flags += ["--baseline", "before/report.json"]
        self.assertRegex(
            self.baton(*flags, "--", "true", "{result_file}", code=1).out,
            "(?i)answers: ok -> fail",
        )
        self.write("before/report.json", "[")
        self.assertIn("before/report.json", self.baton(*flags, *ECHO, code=2).err)

    def test_a_malformed_case_is_refused_before_anything_runs(self):
        for text, cause in [
            ('case { id: "a" request { as: "r" } expect: "r.exit == 0" }', "invalid operator '=='"),
            ('case { id: "a" requests {} }', "requests"),
            ('case { id: "a" request { as: "run" } expect: "rnu.result absent" }', "rnu"),
        ]:
            self.write("cases", text)
            self.assertIn(
                cause, self.baton("conform", "engine", "--cases", "cases", *ECHO, code=2).err
            )

    def test_junit_counts_a_timeout_and_a_run_without_a_case(self):
        for role in ["engine", "server"]:
            program = [
                "--",
                "sh",
                "-c",
                r"printf '\1\357\277\276' >&2; exec sleep 100",
                "{result_file}",
            ]
            flags = ["--timeout", "0.2", "--out", role, "--filter", "^(answers|passed)$"]
            self.baton("conform", role, *flags, *program, code=1)
            suite = next(ElementTree.parse(self.dir / role / "junit.xml").iter("testsuite"))
            self.assertEqual(int(suite.get("failures")) + int(suite.get("errors", 0)), 1)

    def test_a_server_over_http_and_https(self):
        server = self.serve()
        self.assertIn(
            " 0 failed",
            self.baton(
                "conform", "server", "--strict", *server.target, "--project", self.dir.name
            ).out,
        )
        self.write("tls.py", TLS_PROXY)
        subprocess.run(
            [
                "openssl",
                "req",
                "-x509",
                "-newkey",
                "ed25519",
                "-nodes",
                "-keyout",
                "pem",
                "-out",
                "pem",
                "-subj",
                "/CN=test",
                "-days",
                "1",
                "-addext",
                "subjectAltName=IP:127.0.0.1",
            ],
            cwd=self.dir,
            check=True,
            capture_output=True,
        )
        proxy = self.start("tls.py", server.url, program="python3")
        target = [
            "--url",
            proxy.stdout.readline().strip(),
            *server.target[2:],
            "--filter",
            "^passed$",
        ]
        self.baton("conform", "server", *target, env={"SSL_CERT_FILE": "pem"})
        self.assertIn("no case could run", self.baton("conform", "server", *target, code=1).out)


TLS_PROXY = """
import asyncio, ssl, sys, urllib.parse

async def pump(reader, writer):
    while data := await reader.read(65536):
        writer.write(data)
    writer.close()

async def relay(reader, writer):
    far = await asyncio.open_connection("127.0.0.1", urllib.parse.urlparse(sys.argv[1]).port)
    await asyncio.gather(pump(reader, far[1]), pump(far[0], writer), return_exceptions=True)

async def main():
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("pem")
    server = await asyncio.start_server(relay, "127.0.0.1", 0, ssl=context)
    print(f"https://127.0.0.1:{server.sockets[0].getsockname()[1]}/mcp", flush=True)
    await server.serve_forever()

asyncio.run(main())
"""


class NoImplementationAtAll(Case):
    def test_programs_that_do_nothing_or_flood_fail_every_role(self):
        runs = [
            self.start(
                "conform",
                role,
                "--timeout=2",
                "--fail-fast",
                "--",
                "sh",
                "-c",
                "echo $$ >>pids; exec sleep 1000",
                "{result_file}",
            )
            for role in ROLES
        ]
        runs += [
            self.start(
                "conform",
                role,
                "--timeout=2",
                "--fail-fast",
                "--",
                "sh",
                "-c",
                "cat",
                "{result_file}",
            )
            for role in ROLES
        ]
        for program in ["true", "yes", "no-such-program"]:
            for role in ROLES:
                self.finish(
                    self.start(
                        "conform",
                        role,
                        "--filter",
                        "^(answers|opt-in|passed|well-formed|cancel)$",
                        "--",
                        program,
                        "{result_file}",
                    ),
                    1,
                )
        for role in ROLES:
            self.baton("conform", role, "--", "true", "{result_file}", code=1)
        for run in runs:
            self.finish(run, 1)
        self.assertEqual([pid for pid in self.lines("pids") if is_running(pid)], [])
        self.assertEqual(list(self.tmp.iterdir()), [])

    def test_ctrl_c_leaves_nothing(self):
        ready = self.fifo("ready")
        run = self.start("conform", "host", "--", "sh", "-c", "echo $$ >ready; exec sleep 1000")
        pid = ready.receive()
        run.send_signal(signal.SIGINT)
        self.finish(run, 130)
        self.assertEqual([is_running(pid), list(self.tmp.iterdir())], [False, []])


if __name__ == "__main__":
    unittest.main()

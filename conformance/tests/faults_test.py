#!/usr/bin/env python3
"""Every MUST case can fail: each is run against an implementation with a fault that it must catch."""

import json
import re
import unittest
from concurrent.futures import ThreadPoolExecutor

import mutants_engine
import mutants_host
import mutants_runner
from harness import SOURCE, Case
from mutants_server import REQUEST_MUTANTS, RESPONSE_MUTANTS

TESTS = SOURCE / "conformance/tests"
HANDOFF_FAULTS = {
    "malformed": "well-formed",
    "bad-journal": "journal-is-writable",
    "bad-sidecar": "sidecar-is-writable",
    "bad-directory": "directory-exists",
    "silent-engine": "engine-answers",
    "same-block": "ids-across-runs ids-across-runs-at-once",
    "resume-keeps-block": "ids-across-a-resume",
    "reserves-afterwards": "ids-across-a-crash",
}


class Faults(Case):
    def run_role(self, role, program, *flags, code, output_directory="out"):
        arguments = ["{result_file}"] * (role == "engine")
        self.baton(
            "conform",
            role,
            "--out",
            output_directory,
            *flags,
            "--",
            *program,
            *arguments,
            code=code,
        )
        return json.loads((self.dir / output_directory / "report.json").read_text())["cases"]

    def check_faults(self, role, honest_program, faults):
        """`faults` maps a name to a program and the ids of the cases that it must fail."""
        # The program passes without a fault, so each failure below is caused by its fault.
        cases = self.run_role(role, honest_program, code=0)
        self.assertEqual(
            {c["id"] for c in cases if c["level"] == "MUST" and c["verdict"] != "MEASURED"},
            {case_id for _, ids in faults.values() for case_id in ids.split()},
        )

        def list_caught(name):
            program, ids = faults[name]
            flags = ["--filter", f"^({ids.replace(' ', '|')})$"]
            results = self.run_role(role, program, *flags, code=None, output_directory=name)
            return sorted(c["id"] for c in results if c["verdict"] == "FAILED")

        with ThreadPoolExecutor(4) as pool:
            for name, caught in zip(faults, pool.map(list_caught, faults), strict=True):
                with self.subTest(name):
                    self.assertEqual(caught, sorted(faults[name][1].split()))

    def write_mutant(self, role, name, old, new):
        source = (TESTS / f"reference_{role}.py").read_text()
        self.assertEqual(source.count(old), 1, name)
        mutant = source.replace(old, new)
        compile(mutant, name, "exec")
        self.write(name + ".py", mutant)
        return [f"{self.dir}/{name}.py"]

    def check_mutants(self, role, mutants):
        faults = {
            name: (self.write_mutant(role, name, old, new), ids)
            for name, (old, new, ids) in mutants.items()
        }
        self.check_faults(role, [TESTS / f"reference_{role}.py"], faults)

    def check_named_faults(self, role, case_ids):
        program = TESTS / f"faulty_{role}.py"
        faults = {name: ([program, name], ids) for name, ids in case_ids.items() if ids}
        self.check_faults(role, [program, "upstream"], faults)

    def test_host(self):
        self.check_mutants("host", mutants_host.MUTANTS)

    def test_runner(self):
        self.check_mutants("runner", mutants_runner.MUTANTS)

    def test_engine(self):
        self.check_mutants("engine", mutants_engine.MUTANTS)

    def test_server(self):
        mutants = REQUEST_MUTANTS | RESPONSE_MUTANTS
        self.check_named_faults("server", {name: ids for name, (_, _, ids) in mutants.items()})

    def test_handoff(self):
        self.check_named_faults("handoff", HANDOFF_FAULTS)

    def test_a_should_fails_only_a_strict_run(self):
        program = [TESTS / "reference_runner.py"]
        for flags, code, verdict in [([], 0, "ADVISED"), (["--strict"], 1, "FAILED")]:
            flags += ["--filter", "lost-observation|foreign-file"]
            cases = self.run_role("runner", program, *flags, code=code)
            self.assertEqual({case["verdict"] for case in cases}, {verdict})

    def test_a_server_without_the_view_gets_a_plain_statement(self):
        out = self.baton(
            "conform", "server", "--", TESTS / "faulty_server.py", "no-view", code=1
        ).out
        self.assertRegex(
            out, r"^this server does not offer the execution view.*\nFAIL: no case could run.*\n$"
        )

    def test_no_report_has_the_token(self):
        leak = 'print(headers, file=sys.stderr); Path("token").write_text(headers["Authorization"])'
        program = self.write_mutant(
            "host", "leak", "    params = ", f"    {leak}; 1 / 0\n    params = "
        )
        out = self.baton(
            "conform", "host", "--out", "out", "--filter", "nonzero", "--", *program, code=1
        ).out
        reports = out + "".join(path.read_text() for path in (self.dir / "out").iterdir())
        self.assertIn("Bearer [token]", reports)
        self.assertNotRegex(reports, re.escape(self.lines("token")[0].split()[1]))


if __name__ == "__main__":
    unittest.main()

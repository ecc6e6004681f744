#!/usr/bin/env python3
"""What version 0.1.0 stored still opens. Never change the samples: add new ones beside them."""

import json
import shutil
import subprocess
import unittest

from harness import BATON, SOURCE, Case

RELEASED = SOURCE / "cli/tests/released"


class Released(Case):
    def copy(self, name):
        """With new times, or the server would sweep the Jobs away as old."""
        shutil.copytree(RELEASED / name, self.dir / name, copy_function=shutil.copyfile)
        for path in (self.dir / name).rglob("*"):
            path.touch()
        return self.dir / name

    def resume_sample(self, run, script, *args, code=0):
        """Resumes in the directory, and with the variables, that the sample had."""
        resumed = subprocess.run(
            [BATON, "run", "--resume", "--dir", run, "--", "sh", "-es", *args],
            cwd="/",
            env={"PATH": "/usr/bin:/bin"},
            input=(RELEASED / script).read_text(),
            encoding="utf-8",
            capture_output=True,
        )
        self.assertEqual(resumed.returncode, code, resumed.stderr)
        return resumed

    def test_a_journal(self):
        status = self.status(RELEASED / "journal.jsonl")
        self.assertEqual([status["passed"], status["failed"]], [3, 1])
        self.assertEqual([step["label"] for step in status["in_doubt"]], ["deploy"])

    def test_a_run_directory(self):
        run = self.copy("run")
        self.assertEqual(self.status(run)["state"], "failed")
        self.baton("resolve", run, "deploy", "--passed")
        resumed = self.resume_sample(run, "script.sh")
        self.assertIn("has no workspace record", resumed.stderr)
        self.assertRegex(resumed.stdout, '^compiled é\n.*"Review a".*\n.*"Review b".*\nshipped\n$')
        self.assertIn("1 live, 4 replayed", resumed.stderr)
        self.assertRegex(self.records("run/events.jsonl")[-1]["child"], "-1000001$")

    def test_a_suspended_remote_step_is_observed_and_not_sent_again(self):
        sample = self.copy("suspended")
        self.assertEqual(
            [step["label"] for step in self.status(sample / "run")["unfinished"]], ["pay"]
        )
        # The step's identity includes the server's port.
        server = self.start("serve", "--root=/usr", "--http=28471", "--state", sample / "state")
        ready = json.loads(server.stdout.readline())
        resumed = self.resume_sample(sample / "run", "suspended/script.sh", ready["token_file"])
        self.assertEqual(resumed.stdout, "paid\nshipped\n")
        self.assertEqual(len(list(sample.glob("state/projects/*/jobs/*"))), 1)
        server.terminate()
        self.finish(server, None)

    def test_a_suspended_remote_step_without_its_receipt_is_in_doubt(self):
        run = self.copy("suspended") / "run"
        shutil.rmtree(run / "receipts")
        self.assertIn(
            "baton resolve",
            self.resume_sample(run, "suspended/script.sh", "token", code=125).stderr,
        )

    def test_a_state_directory(self):
        server = self.start(
            "serve", "--root", "/usr", "--state", self.copy("state"), stdin=subprocess.PIPE
        )

        def call(name, **arguments):
            request = {
                "jsonrpc": "2.0",
                "id": 1,
                "method": "tools/call",
                "params": {"name": name, "arguments": arguments},
            }
            print(json.dumps(request), file=server.stdin, flush=True)
            return json.loads(server.stdout.readline())["result"]["structuredContent"]["output"]

        jobs = call("list_jobs")["jobs"]
        self.assertEqual(
            [(job["status"], job["exit_code"]) for job in jobs], [("failed", 7), ("completed", 0)]
        )
        again = call(
            "run_shell",
            command="echo kept; echo note >&2",
            idempotency_key="passed",
            validate={"stdout_matches": "kept"},
        )
        self.assertEqual(
            [again["replayed"], again["stdout_tail"], again["stderr_tail"]],
            [True, "kept\n", "note\n"],
        )
        self.finish(server, 0)


if __name__ == "__main__":
    unittest.main()

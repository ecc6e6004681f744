#!/usr/bin/env python3
"""Signals, exit statuses, descriptors and resource limits."""

import os
import resource
import shutil
import signal
import subprocess
import unittest

from harness import Case, Handle, is_running


class Interruptions(Case):
    def test_a_handler_that_exits_0_leaves_the_step_in_doubt(self):
        ready = self.fifo("ready")
        command = (
            """sh -c 'trap "exit 0" INT TERM HUP; echo >ready; while :; do sleep 0.01; done'"""
        )
        for step in (f"baton exec -- {command}", f"echo a | baton exec --each -- {command}"):
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                self.script(step)
                run = self.start("run", "--fresh", "--", "./s")
                ready.receive()
                os.killpg(run.pid, number)
                self.finish(run, 128 + number)
                self.assertEqual([self.status()["passed"], len(self.status()["in_doubt"])], [0, 1])

    def test_a_status_that_a_wrapper_reports_is_in_doubt_locally_and_remotely(self):
        self.write("ssh", "#!/bin/sh\nexit 255")
        server = self.serve()
        for target in ([], server.target):
            for command, in_doubt_count in [
                (["sh", "-c", "exit 130"], 1),
                (["sh", "-c", "sh -c 'kill -KILL $$'; exit $?"], 1),
                (["sh", "-c", "exit 143"], 1),
                (["timeout", "0.01", "sleep", "1000"], 1),
                (["./ssh", "host"], 1),
                (["sh", "-c", "exit 3"], 0),
            ]:
                self.baton(
                    "run",
                    "--fresh",
                    "--",
                    "baton",
                    "exec",
                    *target,
                    "--",
                    *command,
                    code=125 if in_doubt_count else 3,
                )
                self.assertEqual(len(self.status()["in_doubt"]), in_doubt_count, command)

    def test_no_step_starts_while_a_killed_clients_command_is_terminated(self):
        ready = self.fifo("ready")
        self.script("""
            baton exec --repeatable -- sh -c 'trap "" TERM; echo $PPID $$ >ready; exec sleep 1000' || true
            baton exec -- sh -c 'grep -s State /proc/$(cat pid)/status | grep -v zombie >>fx; true'""")
        run = self.start("run", "--", "./s")
        client_pid, command_pid = ready.receive().split()
        self.write("pid", command_pid)
        os.kill(int(client_pid), signal.SIGKILL)
        self.finish(run, 0)
        self.assertEqual(self.lines(), [])

    def test_a_sigterm_handler_does_not_block_on_a_full_pipe(self):
        self.script("""
            baton exec --repeatable --timeout 0.3 -- sh -c '
              trap "head -c 1000000 /dev/zero; echo cleaned >>fx; exit" TERM; sleep 1000 & wait' >/dev/null""")
        self.run_script(code=124)
        self.assertEqual(self.lines(), ["cleaned"])

    def test_the_runs_timeout_ends_the_attempt(self):
        self.script("baton exec -- sh -c 'echo $$ >pid; exec sleep 1000' || step otherwise")
        self.assertIn("timed out after 500ms", self.run_script("--timeout=0.5", code=124).err)
        self.assertEqual(
            [self.lines(), [pid for pid in self.lines("pid") if is_running(pid)]], [[], []]
        )


class Traps(Case):
    STOPPED_STEP = (
        "if baton exec --timeout 0.01 -- sleep 1000; then echo then; else echo else; fi >>fx"
    )

    def test_the_exit_trap_of_bash_sees_a_failure(self):
        self.script(f"trap 'echo status $? >>fx' EXIT; {self.STOPPED_STEP}", shell="/bin/bash")
        self.run_script(code=125)
        self.assertEqual(self.lines(), ["status 124"])

    def test_it_does_so_too_if_the_script_is_not_in_a_step(self):
        ready = self.fifo("ready")
        self.script(
            "trap 'echo status $? >>fx' EXIT; sh -c 'echo >ready; exec sleep 1000'",
            shell="/bin/bash",
        )
        run = self.start("run", "--", "./s")
        ready.receive()
        run.terminate()
        self.finish(run, 143)
        self.assertEqual(self.lines(), ["status 143"])

    def test_the_documented_term_trap_does_the_same_in_sh(self):
        self.script(f"trap 'exit 143' TERM; trap 'echo status $? >>fx' EXIT; {self.STOPPED_STEP}")
        self.run_script(code=125)
        self.assertEqual(self.lines(), ["status 143"])


class Descendants(Case):
    def test_a_stopped_daemon_is_reaped_and_the_program_has_no_adopted_child(self):
        self.write(
            "check",
            """#!/usr/bin/env python3
import os, subprocess
pid = int(subprocess.check_output("sleep 1000 >/dev/null & echo $!", shell=True))
os.kill(pid, 15)
while os.path.exists(f"/proc/{pid}"):
    pass
try:
    os.wait()
except ChildProcessError:
    print("no child")
""",
        )
        self.assertEqual(self.baton("run", "--", "./check").out, "no child\n")
        self.assertEqual(
            self.baton("run", "--", "baton", "exec", "--", "./check").out, "no child\n"
        )

    def test_a_timeout_ends_a_descendant_in_another_session(self):
        self.script("""
            baton exec --repeatable --timeout 0.5 -- sh -c '
              (env -i setsid /bin/sleep 1000 & echo $! >pid); sleep 1000'""")
        self.run_script(code=124)
        self.assertFalse(is_running(self.lines("pid")[0]))

    def test_late_stdout_reaches_the_caller_and_its_replay_says_that_it_is_incomplete(self):
        self.fifo("../gate")
        self.fail_once("""
            { baton exec --check true -- sh -c 'echo early; (read x <~/gate; echo late) 2>&- &'
              [ -e fx ] || echo >~/gate; } | cat >>~/seen""")
        self.assertIn("may be incomplete", self.resume().err)
        self.assertEqual(self.lines("../seen"), ["early", "late", "early"])

    def test_a_lock_held_in_another_pid_namespace_counts(self):
        unshare = ["-rpf", "--mount-proc"]
        if not shutil.which("unshare") or subprocess.run(["unshare", *unshare, "true"]).returncode:
            self.skipTest("needs user namespaces")
        ready, gate = self.fifo("ready"), self.fifo("gate")
        self.script("echo started >>fx; echo $$ >ready; read x <gate")
        run = self.start("run", "--dir=r", "--", "./s")
        with Handle(ready.receive()) as program:
            run.kill()
            run.wait()
            resume = ["baton", "run", "--resume", "--dir=r", "--", "./s"]
            self.assertIn(
                "still running", self.baton(*unshare, *resume, program="unshare", code=125).err
            )
            gate.send()
            program.wait()
        self.assertEqual(self.lines(), ["started"])


class Limits(Case):
    def test_descriptor_exhaustion_is_a_refusal_and_never_a_steps_result(self):
        self.script("if step a; then echo then; else echo else; fi >>~/branch")
        exit_codes = set()
        for limit in range(12, 40):
            run = self.run_script(
                "--fresh",
                code=None,
                preexec_fn=lambda limit=limit: resource.setrlimit(
                    resource.RLIMIT_NOFILE, (limit, limit)
                ),
            )
            exit_codes.add(run.returncode)
        self.assertEqual([exit_codes, set(self.lines("../branch"))], [{0, 125}, {"then"}])

    def test_a_client_without_descriptors_stops_the_script(self):
        for limit in range(4, 9):
            self.script(
                f"if (ulimit -n {limit}; exec baton exec -- true); then :; else echo else >>fx; fi"
            )
            self.run_script("--fresh", code=125)
        self.assertEqual(self.lines(), [])

    def test_closed_standard_streams_work(self):
        self.script("baton exec -- echo a <&-; baton exec -- echo b >&-; baton exec -- echo c 2>&-")
        self.assertEqual(self.run_script().out, "a\nc\n")
        self.baton("-c", "baton run -- baton exec -- echo a <&- >&- 2>&-", program="sh")

    def test_a_workspace_whose_name_is_not_utf8_resumes(self):
        self.dir = self.dir.rename(self.dir.with_name("caf\udce9"))
        self.fail_once("step a; baton agent --kind echo hello")
        self.assertIn("1 live, 2 replayed", self.resume().err)

    def test_c1_controls_never_reach_the_terminal(self):
        self.script("baton phase '\u009b2J'; baton exec --label '\u009d0;x\udc9b' -- false")
        text = self.run_script(code=1).err + self.resume("--dry-run").out
        for args in (["status"], ["status", "--json"], ["status", "--failed"], ["list"]):
            text += self.baton(*args).out
        self.assertNotRegex(text, "[\u0080-\u009f\udc80-\udc9f]")


if __name__ == "__main__":
    unittest.main()

#!/usr/bin/env python3
"""Injects a fault at every write under the run directory, and at every use of a resource."""

import itertools
import shutil
import unittest

from harness import BATON, SOURCE, Case

SCRIPT = """
    record() { baton exec --label "$1" -- sh -c 'echo $0 >>~/effects; echo $0' "$1"; }
    if record a; then record b; else echo else >>~/effects; fi
    echo c | baton exec --each --label {} -- sh -c 'echo $0 >>~/effects; echo $0'
    test ! -e ~/last.fails"""


class FaultInjection(Case):
    def setUp(self):
        super().setUp()
        # The released client is static, so a library cannot be preloaded into it.
        bin_directory = self.dir.parent / "bin"
        (bin_directory / "baton").unlink()
        shutil.copy(SOURCE / "cli/baton_dynamic", bin_directory / "baton")
        (bin_directory / "baton-main").symlink_to(BATON + "-main")
        self.state = self.dir.parent / "state"
        self.run_directory = self.dir.parent / "run"
        self.script(SCRIPT)

    def run_with_each_fault(self, kind):
        """Yields each run that a fault was injected into."""
        for index in itertools.count(1):
            for directory in (self.state, self.run_directory):
                shutil.rmtree(directory, ignore_errors=True)
                directory.mkdir()
            self.write("../effects", "")
            (self.state / "count").write_bytes(bytes(8))
            # A failed attempt writes the most.
            fault = self.make_fail("last")
            env = {
                "LD_PRELOAD": str(SOURCE / "cli/tests/fault_injector.so"),
                "FAULT_STATE": str(self.state),
                "FAULT_KIND": kind,
                "FAULT_INDEX": str(index),
                "FAULT_DIRECTORY": str(self.run_directory) * ("write" in kind or "power" in kind),
            }
            run = self.run_script(
                "--dir", self.run_directory, "--ignore-env=FAULT_*,LD_PRELOAD", env=env, code=None
            )
            fault.unlink()
            if int.from_bytes((self.state / "count").read_bytes(), "little") < index:
                self.assertGreater(index, 1)
                return
            yield run

    def check_recovery(self):
        """Resumes with truthful decisions, and expects every effect once and the whole output."""
        for _ in range(4):
            run = self.run_script(
                "--auto-resume",
                "--dir",
                self.run_directory,
                "--ignore-env=FAULT_*,LD_PRELOAD",
                code=None,
            )
            if run.returncode == 0:
                break
            self.assertRegex(run.err, "in doubt|stored stdout lost")
            for label in "abc":
                decision = "--passed" if label in self.lines("../effects") else "--rerun"
                self.baton("resolve", self.run_directory, label, decision, code=None)
        self.assertEqual([run.returncode, self.lines("../effects")], [0, ["a", "b", "c"]], run.err)
        if "may be incomplete" not in run.err:
            self.assertEqual(run.out, "a\nb\nc\n")

    def restore_synced_files(self, inode, directory):
        listing = self.state / str(inode)
        for line in listing.read_text().splitlines() if listing.exists() else []:
            kind, entry_inode, name = line.split(" ", 2)
            content = self.state / entry_inode
            if kind == "d":
                (directory / name).mkdir()
                self.restore_synced_files(entry_inode, directory / name)
            else:
                (directory / name).write_bytes(content.read_bytes() if content.exists() else b"")

    def test_a_failed_write_loses_and_repeats_nothing(self):
        for kind in ("write_error", "persistent_write_error"):
            for run in self.run_with_each_fault(kind):
                self.assertIn(run.returncode, (1, 125), run.err)
                self.check_recovery()

    def test_a_power_failure_that_drops_every_unsynced_write_repeats_nothing(self):
        for _ in self.run_with_each_fault("power_failure"):
            self.kill_own_processes()
            inode = self.run_directory.stat().st_ino
            shutil.rmtree(self.run_directory)
            self.run_directory.mkdir()
            self.restore_synced_files(inode, self.run_directory)
            self.check_recovery()

    def test_a_missing_thread_eventfd_or_lock_is_a_refusal(self):
        for kind, cause in [
            ("pthread_create", "thread"),
            ("eventfd", "Too many open files"),
            ("flock", "No locks available"),
        ]:
            refusals = []
            for run in self.run_with_each_fault(kind):
                # Baton may do without it, and then the script reaches its own failure.
                if run.returncode != 1 or self.lines("../effects") != ["a", "b", "c"]:
                    self.assertEqual(run.returncode, 125, run.err)
                    refusals.append(run.err)
                self.check_recovery()
            self.assertTrue(refusals)
            self.assertEqual([stderr for stderr in refusals if cause not in stderr], [])

    def test_a_replaced_or_shortened_journal_is_refused_and_a_copy_resumes(self):
        self.fail_once("step a", "--dir=r")
        shutil.copytree(self.dir / "r", self.dir.parent / "copy")
        self.write("r/journal.jsonl", "\n".join(self.lines("r/journal.jsonl")[:1]))
        self.assert_refused("replaced or truncated", "--dir=r")
        self.resume("--dir=../copy")
        self.script("step b; cp -a r2 r3; rm -r r2; mv r3 r2; step c")
        self.assertIn("replaced", self.run_script("--dir=r2", code=125).err)
        self.assertEqual(self.lines(), ["a", "last", "last", "b"])


if __name__ == "__main__":
    unittest.main()

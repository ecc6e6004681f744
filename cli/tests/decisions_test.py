#!/usr/bin/env python3
"""The table of a resume, and the options and prompts that decide about its steps."""

import json
import shutil
import unittest

from harness import Case

PIPELINE = """
    step lint; step build
    baton exec --label migrate --dep schema -- sh -c 'echo migrate >>fx'"""


class AfterAnEdit(Case):
    def setUp(self):
        super().setUp()
        self.write("schema", "1")
        self.fail_once(PIPELINE)
        self.write("price.js", "2")

    def get_new_effects(self):
        return self.lines()[4:]

    def test_refusal_shows_the_table_and_ends_with_a_command_that_works(self):
        stderr = self.assert_refused(
            "baton: 1 file changed since the last attempt: price.js\n\n"
            "  #  STEP     RESULT  ON RESUME\n"
            "  1  lint     passed  stale: workspace changed\n"
            "  2  build    passed  stale: workspace changed\n"
            "  3  migrate  passed  replay: dependencies are unchanged\n"
            "  4  last     failed  run\n\n"
            "Add one of these:\n"
            "  --from lint --keep migrate  run lint and the later steps again, except migrate"
        )
        self.assertIn("will run again: lint, build\n", self.run_last_line(stderr).err)
        self.assertEqual(self.get_new_effects(), ["lint", "build", "last"])

    def test_keep_all_covers_only_the_changes_that_were_known(self):
        fault = self.make_fail("last")
        self.resume("--keep-all", code=1)
        self.resume(code=1)
        self.write("price.js", "3")
        fault.unlink()
        self.assert_refused("stale: workspace changed")

    def test_keep_all_does_not_cover_a_changed_dependency(self):
        self.write("schema", "2")
        self.assert_refused("stale: dependency changed (schema)", "--keep-all")
        self.resume("--keep", "3")
        self.assertEqual(self.get_new_effects(), ["last"])

    def test_redo_makes_later_steps_stale_and_survives_a_refusal(self):
        self.assert_refused("upstream step ran (lint)", "--redo", "l?nt")
        self.resume("--keep", "build")
        self.assertEqual(self.get_new_effects(), ["lint", "last"])

    def test_redo_is_consumed_when_the_step_passes(self):
        faults = [self.make_fail("build"), self.make_fail("last")]
        self.resume("--from", "build", code=1)
        for fault, code in zip(faults, (1, 0), strict=True):
            fault.unlink()
            self.resume(code=code)
        self.assertEqual(self.get_new_effects(), ["build", "build", "migrate", "last", "last"])

    def test_dry_run_records_nothing(self):
        directory = shutil.copytree(self.status()["dir"], self.tmp / "copy")
        plan = json.loads(self.resume("--dry-run", "--json", code=125).out)
        self.assertEqual(
            [step["on_resume"] for step in plan["steps"]], ["stale", "stale", "replay", "run"]
        )
        self.assertIn("run again: requested", self.resume("--dry-run", "--from=1").out)
        self.baton("-r", directory, self.status()["dir"], program="diff")

    def test_a_selector_that_matches_nothing_is_a_usage_error(self):
        self.assertIn(
            "no step matches 'biuld'", self.resume("--keep-all", "--redo=biuld", code=2).err
        )
        self.assert_refused("stale: workspace changed")

    def test_a_terminal_is_asked(self):
        for answer, code, effects in [("q", 125, []), ("x\na", 0, ["lint", "build", "last"])]:
            terminal = self.start_on_terminal("run", "--resume", "--", "./s")
            terminal.read_until("Choose [a/b/q]: ")
            terminal.send(answer + "\n")
            self.assertEqual([terminal.wait(), self.get_new_effects()], [code, effects])


class Remedies(Case):
    def test_arguments_appear_only_on_a_terminal(self):
        self.script("step a; false")
        self.assertNotIn("hunter", self.baton("run", "--", "./s", "hunter", code=1).err)
        terminal = self.start_on_terminal("run", "--resume", "--", "./s", "hunter")
        self.assertEqual(terminal.wait(), 1)
        self.assertIn("baton run --resume -- ./s hunter", terminal.output)

    def test_a_suggested_keep_does_not_cover_a_change_that_shows_later(self):
        self.write("source", "1")
        self.fail_once("""
            step lint; baton exec --label build -- cp source app
            baton exec --label upload --dep app -- cp app ~/uploaded""")
        self.write("source", "2")
        stopped = self.run_last_line(self.resume(code=125).err, code=125)
        self.run_last_line(stopped.err)
        self.assertEqual(self.lines("../uploaded"), ["2"])

    def test_accept_changes_runs_only_the_edited_step(self):
        steps = "baton exec --label pay -- sh -c 'echo pay >>fx'\nbaton exec --label mail -- sh -c 'echo {} >>fx'"
        self.fail_once(steps.format("old"), env={"REGION": "1"})
        self.script(steps.format("new") + "\nstep last")
        self.assert_refused("variable REGION", "--accept-changes", env={"REGION": "2"})
        self.resume("--accept-changes", env={"REGION": "1"})
        self.assertEqual(self.lines(), ["pay", "old", "last", "new", "last"])

    def test_an_inserted_step_does_not_repeat_the_one_after_it(self):
        command = "baton exec --no-deps {} -- sh -c 'echo {} >>fx'\n"
        self.fail_once(command.format("", "pay"))
        self.script(command.format("", "new") + command.format("", "pay") + "step last")
        self.run_last_line(self.assert_refused("--insert-before sh"))
        self.assertEqual(self.lines()[2:], ["new", "last"])

        self.fail_once(command.format("--label pay", "pay"))
        self.script(command.format("--label pay2", "edited") + "step last")
        self.assert_refused("'pay2' is new, or is an edit of the passed step 'pay'")
        self.script(
            command.format("--label new", "new")
            + command.format("--label 'pay'", "pay")
            + "step last"
        )
        self.resume()
        self.assertEqual(self.lines()[6:], ["new", "last"])

    def test_a_step_in_doubt_is_settled_only_by_name(self):
        self.script(
            "step a; baton exec --label pay -- sh -c 'echo pay >>fx; kill -KILL $$'; step b"
        )
        self.run_script(code=125)
        for flags in (["--keep-all"], ["--from=a", "--dry-run"]):
            refusal = self.resume(*flags, code=125)
            self.assertRegex(refusal.out + refusal.err, r"baton resolve \w+ pay\n")
        self.run_last_line(refusal.out)
        self.resume("--keep", "pay")
        self.assertEqual(self.lines(), ["a", "pay", "b"])

    def test_a_trap_invalidates_the_step_that_it_rolls_back(self):
        self.fail_once("step build; step deploy; trap '[ $? = 0 ] || baton invalidate deploy' EXIT")
        self.resume()
        self.assertEqual(self.lines(), ["build", "deploy", "last", "deploy", "last"])

    def test_a_relabelled_step_is_selected_by_its_new_label(self):
        self.fail_once("baton exec --label old -- true")
        self.script("baton exec --label new -- true\nstep last")
        self.resume()
        self.baton("invalidate", "new")

    def test_a_run_directory_stays_out_of_git(self):
        self.script("baton exec -- true")
        self.commit_workspace()
        self.run_script("--dir=r")
        self.assertEqual(self.baton("status", "--porcelain", program="git").out, "")

    def test_invalidate_reopens_a_run_that_succeeded(self):
        self.script("step build; step deploy")
        self.run_script()
        self.baton("invalidate", "deploy")
        self.resume()
        self.assertEqual(self.lines(), ["build", "deploy", "deploy"])


class Approvals(Case):
    def setUp(self):
        super().setUp()
        self.script(
            "step build; if baton approve 'Ship it?'; then step deploy; else step declined; fi"
        )

    def test_without_a_terminal_the_run_waits(self):
        self.run_script(code=75)
        stderr = self.resume("--keep-all", code=75).err
        self.assertEqual([self.status()["state"], self.lines()], ["waiting", ["build"]])
        self.run_last_line(stderr.replace("baton: to approve: ", ""))
        self.assertEqual(self.lines(), ["build", "deploy"])
        self.assertEqual(
            set(json.loads(self.baton("logs", "approve").out)), {"approved_by", "approved_at"}
        )

    def test_an_approval_with_a_dependency_ignores_other_files(self):
        self.script("baton approve --dep app 'Ship it?'; false")
        self.assertIn("0 failed", self.run_script(code=75).err)
        self.resume("--approve=1", code=1)
        self.write("README", "edited")
        self.resume(code=1)
        self.write("app", "2")
        self.resume(code=75)

    def test_an_approval_covers_a_redo_in_the_same_command(self):
        self.run_script(code=75)
        self.resume("--approve=approve", "--redo=1")
        self.assertEqual(self.lines(), ["build", "build", "deploy"])

    def test_a_stale_approval_is_asked_again(self):
        self.make_fail("deploy")
        self.run_script(code=75)
        self.resume("--approve", "approve", code=1)
        self.resume(code=1)
        self.write("source", "2")
        self.resume("--keep-all", code=75)
        self.assertEqual(self.lines(), ["build", "deploy", "deploy"])

    def test_a_terminal_is_asked(self):
        for answer, effect in [("y", "deploy"), ("n", "declined")]:
            terminal = self.start_on_terminal("run", "--", "./s")
            terminal.read_until("Ship it? [y/n] ")
            terminal.send(answer + "\n")
            self.assertEqual([terminal.wait(), self.lines()[-1]], [0, effect])


class AutoResume(Case):
    def test_it_resumes_however_the_command_is_spelled(self):
        self.fail_once("step a", "--auto-resume", "--keep-all")
        self.baton("run", "--auto-resume", "--", "sh", "-e", self.dir / "s")
        self.run_script("--auto-resume")
        self.assertEqual(self.lines(), ["a", "last", "last", "a", "last"])

    def test_it_keeps_a_succeeded_run_in_a_subdirectory(self):
        self.script("baton exec -- sh -c 'echo a >>fx; echo out'")
        self.run_script("--auto-resume", "--dir=r")
        first_id = self.status("r")["id"]
        self.run_script("--auto-resume", "--dir=r")
        self.assertEqual(
            [self.lines(), self.baton("logs", f"r/{first_id}", "1").out], [["a", "a"], "out\n"]
        )

    def test_it_reruns_stale_repeatable_steps_only(self):
        self.fail_once("baton exec --repeatable -- sh -c 'echo build >>fx'; step pay")
        self.write("source", "2")
        self.assertIn("--redo pay", self.run_script("--auto-resume", code=125).err)
        self.run_script("--auto-resume", "--keep=pay")
        self.assertEqual(self.lines()[3:], ["build", "last"])

    def test_a_failed_step_keeps_the_run_resumable_after_exit_0(self):
        fault = self.make_fail("b")
        self.script("step a & step b & wait")
        self.run_script()
        self.assertIn("resumable", self.baton("status").out)
        self.assertIn("has a failed step", self.run_script(code=125).err)
        fault.unlink()
        self.resume()
        self.assertEqual(
            [sorted(self.lines()), self.status()["resumable"]], [["a", "b", "b"], False]
        )


if __name__ == "__main__":
    unittest.main()

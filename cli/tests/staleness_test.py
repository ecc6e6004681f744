#!/usr/bin/env python3
"""When a passed step is stale, and when it is not."""

import os
import shutil
import signal
import unittest

from harness import Case, Handle


class WorkspaceChanges(Case):
    def test_modified_deleted_and_new_files_count(self):
        for name, change in [
            ("a", lambda: self.write("a", "2")),
            ("a", lambda: (self.dir / "a").unlink()),
            ("a", lambda: (self.dir / "a").chmod(0o600)),
            ("d/new", lambda: self.write("d/new", "1")),
            ("fx", lambda: self.write("fx", "written by a step, then edited\n")),
        ]:
            self.setUp()
            self.write("a", "1")
            self.fail_once("step build")
            change()
            for _ in range(2):
                self.assert_refused(f"1 file changed since the last attempt: {name}\n")

    def test_incidental_changes_do_not_count(self):
        self.write("a", "1")
        self.commit_workspace("fx\n*.o\n")
        self.fail_once("step build", "--ignore-path=*.md")
        self.write("a", "1")
        self.write("empty", "")
        for name in (".a.swp", "a~", "#a#"):
            self.write(name, "an editor's file")
        self.write("main.o", "ignored by git")
        self.write("docs/notes.md", "ignored by the run")
        (self.dir / "server").mkdir()
        self.git("commit", "--allow-empty", "-qm", "empty")
        self.assertIn("1 live, 1 replayed", self.resume().err)

    def test_a_reverted_edit_needs_no_decision(self):
        self.write("a", "1")
        self.fail_once("step build")
        self.write("a", "2")
        self.assert_refused("stale: workspace changed")
        self.write("a", "1")
        self.resume()

    def test_log_files_do_not_count(self):
        self.script("step build; step last")
        self.make_fail("last")
        for command in [
            "./s >first.log 2>&1",
            "./s 2>&1 | tee second.log",
            "./s 2>&1 | cat | tee -a first.log third.log",
        ]:
            self.baton("-c", f"baton run --auto-resume -- {command}", program="sh", code=None)
        self.assertEqual(self.lines(), ["build", "last", "last", "last"])
        self.resume(code=1)

    def test_an_edit_during_the_failing_step_counts(self):
        self.write("source", "1")
        self.script(
            "step build; baton exec --label test -- sh -c 'sleep 0.02; echo 2 >source; false'"
        )
        self.commit_workspace()
        self.run_script(code=1)
        self.assert_refused("1 file changed since the last attempt: source")

    def test_an_edit_during_a_passing_step_is_named(self):
        self.write("source", "1")
        self.commit_workspace()
        self.fail_once("baton exec -- sh -c 'sleep 0.02; echo 2 >source'")
        self.assertRegex(self.resume().err, "tracked files changed while steps ran .*: source")

    def test_only_logic_edits_of_the_script_count(self):
        self.fail_once("baton exec --label build -- true")
        self.script(
            "# A comment.\n\nbaton exec --label build -- true\nstep last\nbaton exec -- true"
        )
        self.resume("--dry-run")
        self.script("echo 2 >version\nbaton exec --label build -- true\nstep last")
        self.assert_refused("1 file changed since the last attempt: s\n")

    def test_an_edited_redirection_of_a_step_counts(self):
        self.write("b", "old")
        steps = "baton exec -- echo new >{}\nbaton exec -- cp b ~/uploaded"
        self.fail_once(steps.format("a"))
        self.script(steps.format("b") + "\nstep last")
        self.assert_refused("1 file changed since the last attempt: s\n")

    def test_after_a_crash_only_later_edits_count(self):
        ready = self.fifo("../ready")
        self.script(
            "step a; echo scratch >scratch; [ -e ~/go ] || { echo >~/ready; exec sleep 1000; }; step b"
        )
        run = self.start("run", "--", "./s")
        ready.receive()
        os.killpg(run.pid, signal.SIGKILL)
        self.finish(run, -signal.SIGKILL)
        self.resume("--dry-run")
        # It records when the crashed attempt ended.
        self.baton("resolve", "a", "--passed", code=1)
        self.baton("-c", "sleep 0.02; echo edited >scratch", program="sh")
        self.assert_refused("1 file changed since the last attempt: scratch")

    def test_a_moved_or_restored_workspace_resumes(self):
        self.fail_once("""mkdir -p sub; (cd sub; baton exec -- sh -c 'echo a >>../fx' "$PWD/x")""")
        self.dir = self.dir.rename(self.dir.with_name("moved"))
        self.assertIn("1 live, 1 replayed", self.resume().err)
        self.fail_once("OUT=$PWD/x step a", "--dir=r")
        self.dir = shutil.copytree(
            self.dir, self.dir.with_name("restored"), copy_function=shutil.copy
        )
        self.assertIn("1 live, 1 replayed", self.resume("--dir=r").err)


class DeclaredPaths(Case):
    PIPELINE = """
        baton exec --label build --repeatable --dep src --out app -- sh -c 'echo build >>fx; head -1 src/main >app'
        baton exec --label upload --dep app -- sh -c 'echo upload >>fx'
        baton exec --label notify --no-deps -- sh -c 'echo notify >>fx'"""

    def setUp(self):
        super().setUp()
        self.write("src/main", "1\n")

    def test_an_unrelated_file_changes_nothing(self):
        self.fail_once(self.PIPELINE)
        self.write("other", "1")
        self.assertIn("1 live, 3 replayed", self.resume().err)

    def test_a_rebuild_with_the_same_output_stops_nothing(self):
        self.fail_once(self.PIPELINE)
        self.write("src/main", "1\ncomment\n")
        self.assertIn("'build' runs again: dependency changed (src)", self.resume().err)
        self.assertEqual(self.lines()[4:], ["build", "last"])

    def test_a_deleted_output_is_made_again(self):
        self.fail_once(self.PIPELINE)
        (self.dir / "app").unlink()
        self.assertIn("'build' runs again: output changed (app)", self.resume().err)
        self.assertEqual(self.lines()[4:], ["build", "last"])

    def test_a_rebuild_with_another_output_stops_at_its_consumer(self):
        self.fail_once(self.PIPELINE)
        self.write("src/main", "2\n")
        self.assertIn("stale if build changes app", self.resume("--dry-run").out)
        self.assertIn("stale: dependency changed (app)", self.resume(code=125).err)
        self.run_last_line(self.assert_refused("--redo upload"))
        self.assertEqual(self.lines()[4:], ["build", "upload", "last"])

    def test_changes_by_the_step_or_a_later_one_do_not_count(self):
        self.fail_once("""
            baton exec --dep src --out app -- sh -c 'echo formatted >>src/main; echo 1 >app'
            baton exec --no-deps -- sh -c 'echo generated >src/extra; echo signed >>app'""")
        self.assertIn("1 live, 2 replayed", self.resume().err)

    def test_a_missing_output_fails_the_step(self):
        self.script("baton exec --out nothing -- true")
        self.assertIn("did not create its output nothing", self.run_script(code=1).err)

    def test_an_edited_item_file_affects_that_item_alone(self):
        self.write("src/other", "2\n")
        engine = self.engine('echo "$query" >>fx; finish 1')
        self.fail_once("ls src/* | baton agent --each 'Review {}'", engine)
        self.write("src/other", "3\n")
        self.resume()
        self.assertEqual(self.lines()[3:], ["Review src/other", "last"])


class Checks(Case):
    DEPLOY = "baton exec --label deploy --no-deps --check 'test -e ~/live' -- sh -c 'echo deploy >>fx; {}'"

    def test_a_check_that_fails_after_the_command_leaves_it_in_doubt_until_it_passes(self):
        self.script(self.DEPLOY.format("true") + "; step after")
        self.assertIn("in doubt: its check failed", self.run_script(code=125).err)
        self.assert_refused("baton resolve")
        self.write("../live", "")
        self.resume()
        self.assertEqual(self.lines(), ["deploy", "after"])

    def test_a_check_that_fails_before_a_replay_makes_the_step_stale(self):
        self.fail_once(self.DEPLOY.format("touch ~/live"))
        (self.dir / "../live").unlink()
        self.run_last_line(self.assert_refused("stale: check failed"))
        self.assertEqual(self.lines(), ["deploy", "last", "deploy", "last"])

    def test_retries_follow_an_own_failure_and_never_a_kill(self):
        self.script("""
            baton exec --retries 5 --retry-delay 1ms -- sh -c 'echo a >>fx; test $(wc -l <fx) = 3'
            baton exec --retries 5 --retry-delay 1ms -- sh -c 'echo b >>fx; kill -KILL $$'""")
        self.run_script(code=125)
        self.assertEqual(self.lines(), ["a", "a", "a", "b"])

    def test_a_daemon_survives_ctrl_c_and_its_end_makes_its_step_stale(self):
        ready = self.fifo("../ready")
        self.script("""
            baton exec --label database -- sh -c 'setsid sleep 1000 >/dev/null 2>&1 & echo $! >~/pid'
            [ -e ~/go ] || { echo >~/ready; sleep 1000; }; step last""")
        run = self.start("run", "--", "./s")
        ready.receive()
        with Handle(self.lines("../pid")[0]) as daemon:
            os.killpg(run.pid, signal.SIGINT)
            self.finish(run, 130)
            self.resume("--dry-run")
            daemon.kill()
            daemon.wait()
        self.assert_refused("stale: background process ended")


class Definitions(Case):
    def test_a_changed_variable_is_named_before_the_program_starts(self):
        self.fail_once(
            "echo started >>fx; step a", env={"TOKEN": "old", "TERM": "vt100", "A_1": "1"}
        )
        changed = {"TOKEN": "new", "A_2": "2"}
        self.assert_refused("--ignore-env A_1,A_2,TOKEN", env=changed)
        self.resume("--ignore-env", "TOKEN, A_*", env=changed)
        self.assertEqual(self.lines(), ["started", "a", "last", "started", "last"])

    def test_a_variable_that_the_script_overrides_does_not_count(self):
        self.fail_once("export MODE=fixed; step a", env={"MODE": "1"})
        self.resume(env={"MODE": "2"})

    def test_stdin_and_arguments_count(self):
        for step, difference in [
            ("""mktemp -u | baton exec --stdin -- sh -c 'echo a >>fx'""", "stdin"),
            ("""baton exec -- sh -c 'echo a >>fx' "$(mktemp -u)" """, "arguments"),
            (
                """echo a | baton exec --each -- sh -c 'echo $1 >>fx' "$(mktemp -u)" {}""",
                "arguments",
            ),
            ("""baton agent --kind echo --once "Pay $(mktemp -u)" """, "prompt or input"),
        ]:
            self.setUp()
            self.fail_once(step)
            self.assert_refused(f"definition changed ({difference})")

    def test_a_key_replaces_them_but_not_the_scope(self):
        self.fail_once("""X=$$ baton exec --key build -- sh -c 'echo a >>fx' $$""")
        self.resume("--dir", self.status()["dir"])
        self.assert_refused(
            "definition changed (--scope)", "--scope=new", "--dir", self.status()["dir"]
        )
        self.assertEqual(self.lines(), ["a", "last", "last"])

    def test_an_edited_step_is_recognized_after_a_later_one_was_reached(self):
        pay = "baton exec --label pay -- sh -c 'echo {} >>fx'\n"
        self.fail_once(pay.format("old") + "baton exec --label other -- true")
        self.script("baton exec --label other -- true\n" + pay.format("new") + "step last")
        self.assert_refused("definition changed")

    def test_adding_a_key_does_not_repeat_the_step(self):
        self.fail_once("baton exec -- sh -c 'echo a >>fx'")
        self.script("baton exec --key k -- sh -c 'echo a >>fx'\nstep last")
        self.assert_refused("definition changed")

    def test_a_socket_step_is_protected_like_a_command(self):
        self.write(
            "client",
            """#!/usr/bin/env python3
import json, os, socket, sys
connection = socket.socket(socket.AF_UNIX)
connection.connect(os.environ["BATON_SOCKET"])
stream = connection.makefile("rw")
print(json.dumps({"op": "step", "label": "pay", "input": os.getpid()}), file=stream, flush=True)
if "run" in json.loads(stream.readline()):
    print("pay", file=open("fx", "a"), flush=True)
    print('{"op": "done", "status": "passed", "output": 1}', file=stream, flush=True)
    stream.readline()
""",
        )
        self.fail_once("./client")
        self.assert_refused("definition changed")

    def test_an_edit_that_fixes_one_item_stays_refused_for_the_others(self):
        each = "printf 'a\\nb\\n' | baton exec --each --label items -- sh -c '{} echo $0 >>fx'"
        self.script(each.format("test $0 != a &&"))
        self.run_script("--jobs=1", code=1)
        self.script(each.format(""))
        for _ in range(2):
            self.assertIn("definition changed", self.resume(code=125).err)
        self.resume("--keep", "items")
        self.assertEqual(self.lines(), ["b", "a"])


class UnchangedScripts(Case):
    def assert_resumes(self, body, expected_effects):
        self.fail_once(body)
        count = len(self.lines())
        self.resume()
        self.assertEqual(self.lines()[count:], [*expected_effects, "last"])

    def test_a_tolerated_failure(self):
        self.make_fail("lint")
        self.assert_resumes("step lint || true; step build", ["lint"])

    def test_a_step_that_is_skipped_once_it_has_run(self):
        self.assert_resumes("[ -e fx ] || step migrate; step build", [])

    def test_a_slow_background_branch(self):
        self.fifo("../gate")
        self.script("""
            ([ -e ~/last.fails ] || read x <~/gate; step slow) &
            [ -e ~/last.fails ] && wait
            step last; echo >~/gate; wait""")
        fault = self.make_fail("last")
        self.run_script(code=1)
        fault.unlink()
        self.resume()
        self.assertEqual(self.lines(), ["slow", "last", "last"])

    def test_an_edit_of_an_unlabelled_step_in_a_slow_branch_does_not_repeat_it(self):
        self.fifo("../gate")
        script = """
            ([ -e ~/last.fails ] || read x <~/gate; baton exec -- tee -a fx --output-error={}) &
            [ -e ~/last.fails ] && wait
            step last; echo >~/gate; wait $!"""
        self.script(script.format("warn"))
        fault = self.make_fail("last")
        self.run_script(code=1)
        fault.unlink()
        self.script(script.format("exit"))
        self.assertIn("definition changed (arguments)", self.resume(code=125).err)

    def test_a_skipped_step_is_not_taken_for_edited_while_the_script_is_unchanged(self):
        self.script(
            "[ -e fx ] || baton exec -- sh -c 'echo a >>fx'; step last; baton exec -- sh -c 'echo b >>fx'"
        )
        fault = self.make_fail("last")
        self.run_script(code=1)
        fault.unlink()
        self.resume()
        self.assertEqual(self.lines(), ["a", "last", "last", "b"])

    def test_a_retry_loop(self):
        self.assert_resumes(
            "until baton exec -- sh -c 'echo try >>fx; test $(wc -l <fx) = 2'; do :; done", []
        )

    def test_one_command_for_several_targets(self):
        self.assert_resumes("for t in x y; do T=$t step deploy; done", [])

    def test_two_batches_of_the_same_items(self):
        self.assert_resumes(
            "for n in 1 2; do seq 2 | baton exec --each -- sh -c 'echo $0 >>fx' $n; done", []
        )

    @unittest.skipUnless(shutil.which("make"), "needs make")
    def test_a_makefile_whose_targets_are_up_to_date(self):
        self.write(
            "Makefile",
            "all: a b\n\tbaton exec -- test -e ~/go </dev/null\na b:\n\tbaton exec -- touch $@ </dev/null\n",
        )
        self.baton("run", "--", "make", "-j2", code=2)
        self.write("../go", "")
        self.assertIn("1 live, 0 replayed", self.baton("run", "--resume", "--", "make", "-j2").err)

    def test_a_newly_passed_step_makes_later_ones_stale(self):
        fault = self.make_fail("fetch")
        self.fail_once("step fetch || true; step count")
        fault.unlink()
        self.assertIn("stale if fetch passes", self.resume("--dry-run").out)
        self.assertIn("upstream step ran (fetch)", self.resume(code=125).err)
        self.run_last_line(self.assert_refused("upstream step ran (fetch)"))
        self.assertEqual(self.lines()[3:], ["fetch", "count", "last"])


if __name__ == "__main__":
    unittest.main()

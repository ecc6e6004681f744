#!/usr/bin/env python3
"""Writing agents: `baton agent --worktree`, and writers that share a directory."""

import json
import os
import signal
import unittest

from harness import SOURCE, Case

APPEND = (
    'echo "$query" >>~/launches; echo fixed >>"$query"; finish \'{"answer":"a","commit":"false"}\''
)


class Worktrees(Case):
    def setUp(self):
        super().setUp()
        self.write("a", "a\n")
        self.write("sub/é b", "b\n")
        self.flag = self.engine(APPEND)
        self.commit_workspace("fx\ns\nengine\n")

    def list_branches(self):
        return self.git("for-each-ref", "--format=%(refname:short)", "refs/heads/baton").split()

    def test_the_report_comes_from_git_and_the_shared_directory_is_untouched(self):
        self.script("cd sub; baton agent --worktree 'é b'")
        report = json.loads(self.run_script(self.flag).out)
        self.assertEqual(report["changed_files"], ["sub/é b"])
        self.assertEqual(
            self.git("rev-parse", report["branch"], "HEAD").split(),
            [report["commit"], report["base"]],
        )
        self.assertEqual(self.git("show", report["commit"] + ":sub/é b"), "b\nfixed\n")
        self.assertEqual(self.git("status", "--porcelain"), "")
        self.assertEqual(len(self.git("worktree", "list").splitlines()), 1)

    def test_the_agents_own_commits_count_and_a_deleted_git_file_misleads_nothing(self):
        self.engine("""
            git checkout -q --detach; git rm -q a; git -c user.name=a -c user.email=a@example.com commit -qm own
            echo new >new; rm .git; finish 1""")
        self.script("baton agent --worktree q")
        head = self.git("rev-parse", "HEAD")
        report = json.loads(self.run_script(self.flag, "--dir=run").out)
        self.assertEqual([report["answer"], report["changed_files"]], [1, ["a", "new"]])
        self.assertEqual(
            [self.git("rev-parse", "HEAD"), self.git("status", "--porcelain")], [head, ""]
        )

    def test_a_replay_verifies_the_commit(self):
        first = json.loads(self.fail_once("baton agent --worktree a", self.flag).out)
        fault = self.make_fail("last")
        self.assertEqual(json.loads(self.resume(code=1).out), first)
        self.git("branch", "-D", first["branch"])
        fault.unlink()
        run = self.resume()
        self.assertIn(f"is neither on {first['branch']} nor merged", run.err)
        self.assertEqual(
            [self.lines("../launches"), self.list_branches()],
            [["a", "a"], [json.loads(run.out)["branch"]]],
        )

    def test_a_result_that_a_crash_left_has_its_commit(self):
        ready, gate = self.fifo("../ready"), self.fifo("../gate")
        self.engine("echo >~/ready; read x <~/gate; " + APPEND)
        self.script("baton agent --worktree a")
        run = self.start("run", self.flag, "--", "./s")
        ready.receive()
        os.killpg(run.pid, signal.SIGKILL)
        gate.send()
        self.finish(run, -9)
        gate.send()
        self.assertEqual(json.loads(self.resume().out)["changed_files"], ["a"])

    def test_there_is_no_fallback_to_the_shared_directory(self):
        self.script("cd ..; baton agent --worktree a")
        self.assertIn("needs a git repository", self.run_script(self.flag, code=2).err)
        self.assertEqual(self.lines("../launches"), [])

    def test_an_item_with_uncommitted_changes_fails(self):
        self.write("a", "edited\n")
        self.script("echo a | baton agent --each --worktree {}")
        self.assertIn(
            "a has changes that are not committed", self.run_script(self.flag, code=1).err
        )
        self.assertIn("1 failed", self.baton("status", code=None).out)

    def test_a_merged_commit_is_not_made_again(self):
        self.script("""
            commit=$(baton agent --worktree --label fix --dep a --dep spec a | grep -o '"commit":"[0-9a-f]*' | cut -d'"' -f4)
            baton approve --dep spec Merge?; false""")
        self.run_script(self.flag, code=75)
        self.git("merge", "-q", *self.list_branches())
        self.write("a", "a\nfixed, and edited\n")
        self.resume("--approve=approve", code=1)
        self.write("spec", "new")
        self.assertIn("dependency changed (spec)", self.resume(code=125).err)
        self.assertEqual(self.lines("../launches"), ["a"])

    def test_an_approval_does_not_cover_a_later_commit(self):
        self.script("baton agent --worktree a; baton approve Merge?; step merge")
        self.run_script(self.flag, code=75)
        self.git("branch", "-D", *self.list_branches())
        self.assertIn("is neither on", self.resume("--dry-run", code=None).out)
        self.assertIn("does not cover", self.resume("--approve=approve", code=75).err)
        self.assertEqual(self.lines(), [])
        self.resume("--approve=approve")
        self.assertEqual([self.lines(), self.lines("../launches")], [["merge"], ["a", "a"]])

    def test_a_nested_repository_fails_the_call(self):
        self.engine("""
            git init -q new; git -C new -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m own
            finish 1""")
        self.script("baton agent --worktree q")
        self.assertIn("created a git repository", self.run_script(self.flag, code=1).err)

    def test_a_continuation_needs_the_worktree(self):
        self.script("baton agent --worktree --label fix a; baton agent --continue fix more")
        self.assertIn("needs --worktree", self.run_script(self.flag, code=2).err)

    def test_a_denied_tool_fails_a_read_only_engine(self):
        denial = '{"type":"result","is_error":false,"num_turns":1,"result":"r","permission_denials":[{"tool_name":"Edit"}]}'
        self.script("baton agent --worktree a")
        engine = self.claude(f"echo '{denial}'")
        self.commit_workspace()
        self.assertIn("Edit", self.run_script("--engine", engine, code=1).err)

    def test_the_example_has_nothing_to_merge_without_files(self):
        self.baton("run", self.flag, "--", SOURCE / "examples/fix_files.sh", "Fix", "none")

    def test_prune_removes_what_is_merged_or_empty(self):
        self.engine('[ "$query" = empty ] || echo x >"$query"; finish 1')
        self.script("printf '%s\\n' merged empty unmerged | baton agent --each --worktree {}")
        lines = self.run_script(self.flag).out.splitlines()
        merged, _, unmerged = (json.loads(line)["output"]["branch"] for line in lines)
        self.git("merge", "-q", merged)
        self.baton("prune", "--dry-run")
        self.assertEqual(len(self.list_branches()), 3)
        self.assertRegex(self.baton("prune").out, f"^kept .*not merged: {unmerged};")
        self.assertRegex(self.baton("prune", "--force").out, "^deleted")
        self.assertEqual(self.list_branches(), [unmerged])

    def test_the_example_fixes_each_file_once_across_a_limit_and_an_approval(self):
        names = [f"src/file {n}.txt" for n in range(20)]
        for name in names:
            self.write(name, "typo\n")
        self.commit_workspace()
        self.write("../limited", "")
        engine = self.claude(
            """
            [ -e ~/limited ] && [ "$(cat ~/effects 2>/dev/null | wc -l)" -ge 10 ] && meet_limit 3600
            echo "${prompt#Fix }" >>~/effects; echo fixed >>"${prompt#Fix }"; answer done""",
            "--writable",
        )
        self.git("config", "user.name", "test")
        self.git("config", "user.email", "test@example.com")
        program = ["--", SOURCE / "examples/fix_files.sh", "Fix", "src"]
        self.assertIn("usage limit", self.baton("run", "--engine", engine, *program, code=75).err)
        self.assertIn(len(self.lines("../effects")), range(10, 14))
        (self.dir.parent / "limited").unlink()
        self.assertIn("Merge 20 commits?", self.baton("run", "--resume", *program, code=75).err)
        self.assertEqual(self.lines(names[0]), ["typo"])
        self.baton("run", "--resume", "--approve=approve", *program)
        self.assertCountEqual(self.lines("../effects"), names)
        self.assertEqual([self.lines(name) for name in names], [["typo", "fixed"]] * 20)
        self.baton("prune")
        self.assertEqual(self.list_branches(), [])


class SharedDirectory(Case):
    OVERLAP = "mkdir ~/busy || echo overlap >>~/overlaps; sleep 0.05; rmdir ~/busy; answer ok"

    def test_writers_in_one_directory_tree_run_one_at_a_time(self):
        (self.dir / "sub").mkdir()
        self.script(
            "(cd sub; seq 3 | baton agent --each {}) & seq 3 | baton agent --each {}; wait $!"
        )
        self.run_script("--engine", self.claude(self.OVERLAP, "--writable"))
        self.assertEqual(self.lines("../overlaps"), [])

    def test_so_do_those_of_two_runs(self):
        self.script("seq 3 | baton agent --each {}")
        engine = self.claude(self.OVERLAP, "--writable")
        for run in [
            self.start("run", "--engine", engine, "--dir", name, "--", "./s") for name in "ab"
        ]:
            self.finish(run, 0)
        self.assertEqual(self.lines("../overlaps"), [])

    def test_no_writer_starts_after_one_that_is_in_doubt(self):
        self.script("seq 4 | baton agent --each {}")
        self.run_script("--engine", self.claude("echo x >>fx", "--writable"), code=125)
        self.assertEqual(self.lines(), ["x"])

    def test_writers_in_worktrees_run_in_parallel(self):
        ready, gate = self.fifo("../ready"), self.fifo("../gate")
        self.script("seq 3 | baton agent --each --worktree {}")
        self.commit_workspace()
        engine = self.claude("echo >~/ready; read x <~/gate; answer ok", "--writable")
        run = self.start("run", "--engine", engine, "--", "./s")
        for _ in range(3):
            ready.receive()
        gate.send(3)
        self.finish(run, 0)


if __name__ == "__main__":
    unittest.main()

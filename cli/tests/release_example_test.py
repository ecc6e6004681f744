#!/usr/bin/env python3
"""Breaks, edits and resumes examples/release."""

import re
import shutil
import unittest

from harness import SOURCE, Case

BUILD = ["build", "test", "package"]
SHIP = ["approve", "deploy", "health"]


class Release(Case):
    def setUp(self):
        super().setUp()
        shutil.copytree(SOURCE / "examples/release", self.dir, dirs_exist_ok=True)
        for path in self.dir.rglob("*.sh"):
            path.chmod(0o700)
        self.commit_workspace("build\napp.tar\n.run\n")
        self.production = self.dir.parent / "production"
        self.env["PRODUCTION"] = str(self.production)

    def release(self, *flags, code, **options):
        """Returns the labels of the steps that started, and keeps the output in `stderr`."""
        self.stderr = self.baton("run", *flags, "--", "./release.sh", code=code, **options).err
        return list(dict.fromkeys(re.findall(r"baton: start  (\w+)", self.stderr)))

    def approve(self, *flags, code=0, **options):
        return self.release("--resume", "--approve=approve", *flags, code=code, **options)

    def edit(self, name, old, new):
        text = (self.dir / name).read_text()
        self.assertIn(old, text)
        self.write(name, text.replace(old, new))

    def assert_shipped(self, deploy_count=1, migration_count=1):
        source = [line for line in self.lines("src/price.sh") if not line.startswith("# ")]
        self.assertEqual(self.lines(self.production / "current/price"), source)
        self.assertEqual(len(list(self.production.glob("release-*"))), deploy_count)
        self.assertEqual(len(self.lines(self.production / "schema.sql")), migration_count)

    def test_a_fixed_source_is_built_again(self):
        self.edit("src/price.sh", "* 9", "* 8")
        self.release(code=1)
        self.assertIn("expected 2250, got 2000", self.baton("status", "--failed").out)
        self.edit("src/price.sh", "* 8", "* 9")
        self.assertEqual(self.release("--resume", code=75), [*BUILD, "approve"])
        self.assertEqual(self.approve(), SHIP)
        self.assert_shipped()

    def test_an_edit_that_leaves_the_build_unchanged_is_not_tested_again(self):
        self.release(code=75)
        self.edit("src/price.sh", "# Prints", "# Writes")
        self.assertEqual(self.release("--resume", code=75), ["build", "approve"])
        self.assertEqual(self.approve(), SHIP)
        self.assert_shipped()

    def test_a_deleted_package_is_made_again(self):
        self.release(code=75)
        (self.dir / "app.tar").unlink()
        self.assertEqual(self.approve(code=75), ["package", "approve"])
        self.assertEqual(self.approve(), SHIP)

    def test_a_new_migration_runs_and_an_edited_one_needs_a_decision(self):
        self.release(code=75)
        self.write("migrations/002_users.sql", "CREATE TABLE users (id INTEGER);\n")
        self.release("--resume", code=75)
        self.edit("migrations/001_orders.sql", "orders", "Orders")
        self.assertEqual(self.approve(code=125), [])
        self.assertIn("dependency changed (migrations/001_orders.sql)", self.stderr)
        self.approve("--keep", "migrate *001*")
        self.assert_shipped(migration_count=2)

    def test_a_rolled_back_deployment_runs_again_and_an_edit_needs_a_new_approval(self):
        self.release(code=75)
        outage = self.write(self.production / "outage", "")
        self.approve(code=1)
        self.assertEqual(self.release("--resume", code=1), ["deploy", "health"])
        outage.unlink()
        self.edit("src/price.sh", "echo", "printf '%s\\n'")
        self.assertEqual(self.release("--resume", code=75), [*BUILD, "approve"])
        self.approve()
        self.assert_shipped(deploy_count=3)

    def test_the_check_settles_a_deployment_that_was_killed(self):
        self.edit(
            "scripts/deploy.sh", '"$PRODUCTION/current"\n', '"$PRODUCTION/current"\nkill -KILL $$\n'
        )
        self.release(code=75)
        self.approve(code=125)
        self.assertEqual(self.release("--resume", code=0), ["health"])
        self.assert_shipped()

    def test_a_failed_check_and_an_edited_command_need_decisions(self):
        self.release("--dir=.run", code=75)
        self.approve("--dir=.run")
        (self.production / "current").unlink()
        self.release("--resume", "--dir=.run", code=125)
        self.assertIn("stale: check failed", self.stderr)
        self.run_last_line(self.stderr)
        self.edit("release.sh", "deploy.sh app.tar", "deploy.sh ./app.tar")
        self.release("--auto-resume", "--dir=.run", "--dry-run", code=0)
        self.release("--resume", "--dir=.run", code=125)
        self.assertIn("definition changed (arguments)", self.stderr)
        self.assertEqual(self.release("--resume", "--dir=.run", "--keep=deploy", code=0), [])
        self.assert_shipped(deploy_count=2)

    def test_a_ci_retry_in_a_restored_workspace_resumes_but_another_revision_does_not(self):
        def get_variables(attempt, revision="abc"):
            names = [
                "GITHUB_RUN_ATTEMPT",
                "GITHUB_OUTPUT",
                "GITHUB_TOKEN",
                "RUNNER_NAME",
                "CI_JOB_ID",
                "HOSTNAME",
            ]
            return dict.fromkeys(names, str(attempt)) | {
                "GITHUB_SHA": revision,
                "GITHUB_WORKSPACE": str(self.dir),
            }

        flags = ["--auto-resume", "--dir=.run"]
        self.release(*flags, code=75, env=get_variables(1))
        self.dir = shutil.copytree(
            self.dir, self.dir.with_name("runner 2"), copy_function=shutil.copy
        )
        self.assertEqual(self.release(*flags, code=125, env=get_variables(2, "def")), [])
        self.assertIn("variable GITHUB_SHA", self.stderr)
        self.assertEqual(
            self.release(*flags, "--approve=approve", code=0, env=get_variables(2)), SHIP
        )
        self.assert_shipped()


if __name__ == "__main__":
    unittest.main()

"""One workflow through real launchers. launchers.test.mjs starts this."""

import json
import os
import shlex
import signal
import subprocess
import unittest
from pathlib import Path

from harness import Case, Handle, is_running

# A call that is named in the file `held` says where it runs, and waits.
ENGINE = """
    echo "$query" >>fx
    if grep -qsx "$query" held; then echo "$query ${SLURMD_NODENAME-} $$" >ready; read x <"gate-${SLURMD_NODENAME-}"; fi
    finish "[\\"${SLURMD_NODENAME-}\\",\\"$2\\"]"
"""
ARGUMENT = "it's $HOME; *"


class Workflow(Case):
    def setUp(self):
        super().setUp()
        self.ready = self.fifo("ready")
        self.gates = {node: self.fifo(f"gate-{node}") for node in ("n1", "n2", "")}
        self.script("seq 40 | baton agent --each {}")
        self.flags = [f'{self.engine(ENGINE)} "{ARGUMENT}"']

    def launch(self, *flags):
        return self.start("run", *self.flags, *flags, "--", "./s")

    def outputs(self, run, code):
        return [json.loads(line).get("output") for line in self.finish(run, code).out.splitlines()]

    def hold(self, count, *flags):
        """Starts the run, and returns it once its first calls are all running."""
        self.write("held", "".join(f"{n}\n" for n in range(1, count + 1)))
        run = self.launch(*flags)
        held = [self.ready.receive().split(" ") for _ in range(count)]
        (self.dir / "held").unlink()
        return run, held

    def interrupt(self, *flags):
        self.write("held", "".join(f"{n}\n" for n in range(1, 41)))
        run = self.launch(*flags)
        pids = [self.ready.receive().split()[-1] for _ in range(4)]
        os.killpg(run.pid, signal.SIGINT)
        self.finish(run, 130)
        for pid in pids:
            with Handle(pid) as engine:
                self.assertTrue(engine.wait())
            self.assertFalse(is_running(pid))


class Slurm(Workflow):
    def setUp(self):
        super().setUp()
        self.env["SLURM_CONF"] = os.environ["SLURM_CONF"]
        self.cluster = Path(os.environ["SLURM_CONF"]).parent
        self.flags.append("--launcher=srun --quiet")

    def test_1_ctrl_c_empties_the_queue(self):
        self.interrupt("--jobs=8")
        self.assertEqual(subprocess.check_output(["squeue", "-h", "-t", "PD,R"]), b"")

    def test_2_a_node_dies_in_a_fan_out(self):
        run, held = self.hold(4)
        self.assertEqual(sorted(node for _, node, _ in held), ["n1", "n1", "n2", "n2"])
        # The node's daemon, and under each of its steps' daemons the relay and the engine.
        doomed = [(self.cluster / "n2.pid").read_text()]
        for pid in (pid for _, node, pid in held if node == "n2"):
            for _ in range(3):
                doomed.append(pid)
                pid = Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1].split()[1]
        for process in [self.enterContext(Handle(pid)) for pid in reversed(doomed)]:
            process.kill()
        self.gates["n1"].send(2)

        outputs = self.outputs(run, 1)
        failed = [str(n) for n, output in enumerate(outputs, 1) if output is None]
        self.assertLessEqual({item for item, node, _ in held if node == "n2"}, set(failed))
        self.assertEqual(
            [output for output in outputs if output not in (None, ["n1", ARGUMENT])], []
        )

        subprocess.run(
            [Path(__file__).with_name("slurm_cluster.sh").resolve(), "node", self.cluster, "n2"],
            check=True,
        )
        before = len(self.lines())
        self.assertNotIn(None, self.outputs(self.launch("--resume"), 0))
        self.assertCountEqual(self.lines()[before:], failed)

    def submit(self, allocation, launcher, *flags):
        command = shlex.join(["baton", "run", self.flags[0], launcher, *flags, "--", "./s"])
        job = self.baton("--wait", allocation, "--wrap", command, program="sbatch", code=None)
        return job.returncode, (self.dir / f"slurm-{job.out.split()[-1]}.out").read_text()

    def test_0_a_call_has_one_effect_in_an_allocation(self):
        self.script("seq 2 | baton agent --each {}")
        # The last launcher does start four tasks.
        for allocation, launcher in [("-n4", "srun"), ("-N2", "srun"), ("-n4", "env srun")]:
            code, log = self.submit(allocation, f"--launcher={launcher}")
            self.assertEqual([code, sorted(self.lines())], [0, ["1", "2"]], log)
            (self.dir / "fx").unlink()

    def test_0_a_resubmitted_job_resumes(self):
        self.script("step build; baton agent ask; step last")
        fault = self.make_fail("last")
        self.assertEqual(self.submit("-n4", "--launcher=srun")[0], 1)
        fault.unlink()
        code, log = self.submit("-n4", "--launcher=srun", "--resume")
        self.assertEqual([code, self.lines()], [0, ["build", "ask", "last", "last"]], log)

    def test_0_a_fan_out_uses_both_nodes(self):
        self.assertEqual(
            {tuple(output) for output in self.outputs(self.launch(), 0)},
            {("n1", ARGUMENT), ("n2", ARGUMENT)},
        )


class Ssh(Workflow):
    def setUp(self):
        super().setUp()
        keys = self.dir.parent
        for name in ("host", "user"):
            subprocess.run(
                ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", keys / name], check=True
            )
        os.makedirs("/run/sshd", exist_ok=True)
        settings = [
            f"AuthorizedKeysFile={keys}/user.pub",
            "StrictModes=no",
            "PidFile=none",
            "ListenAddress=127.0.0.1",
            "PermitUserRC=no",
            f"SetEnv=HOME={keys}",
        ]
        sshd = self.start(
            "-De",
            "-f",
            "/dev/null",
            "-p",
            2222,
            "-h",
            keys / "host",
            *(f"-o{s}" for s in settings),
            program="/usr/sbin/sshd",
        )
        self.assertIn("listening", sshd.stderr.readline())
        (keys / "known").write_text("[127.0.0.1]:2222 " + (keys / "host.pub").read_text())
        self.flags.append(
            f"--launcher=ssh -F none -oBatchMode=yes -oIdentitiesOnly=yes -oUserKnownHostsFile={keys}/known -i {keys}/user -p 2222 127.0.0.1"
        )

    def test_a_fan_out(self):
        self.assertEqual(self.outputs(self.launch(), 0), [["", ARGUMENT]] * 40)

    def test_ctrl_c_ends_the_far_engines(self):
        self.interrupt()


if __name__ == "__main__":
    unittest.main()

// `baton run --launcher` on a two-node Slurm and through sshd, each in a network namespace of its
// own. They need root, and Debian's slurmctld, slurmd, slurm-client, munge and openssh-server.

import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { test } from 'node:test';

function run(needs, ...argv) {
  const skip = process.getuid() !== 0 ? 'it needs root' : !fs.existsSync(needs) && `${needs} is not installed`;
  const env = { ...process.env, PYTHONPATH: `${process.env.BATON_SOURCE}/cli/tests`, PYTHONDONTWRITEBYTECODE: '1' };
  test(argv.at(-1), { skip }, () => execFileSync(`${process.env.BATON_SOURCE}/tools/loopback_only`, argv, { env, encoding: 'utf8' }) && undefined);
}

run('/usr/sbin/slurmctld', './slurm_cluster.sh', 'run', 'python3', 'launchers_test.py', 'Slurm');
run('/usr/sbin/sshd', 'python3', 'launchers_test.py', 'Ssh');

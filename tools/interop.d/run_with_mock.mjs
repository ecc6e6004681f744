import { execFile } from 'node:child_process';
import path from 'node:path';
import { promisify } from 'node:util';

// Runs with_mock.mjs in `project`, in a network namespace that has only loopback.
export async function runWithMock(project, options) {
  const argv = [process.execPath, 'with_mock.mjs', JSON.stringify({ cwd: project.root, ...options })];
  const { stdout } = await promisify(execFile)(path.join(process.env.BATON_SOURCE, 'tools/loopback_only'), argv, { maxBuffer: 1 << 28 });
  return JSON.parse(stdout);
}

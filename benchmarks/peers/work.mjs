// What every peer does, and how it is timed: from when the peer is loaded and connected.
//
//   node PEER.mjs WORK COUNT AT_ONCE [first | resume]
//
// WORK is `noop`, or the path of the child to launch. `first` dies after its last step, and
// `resume` then finishes that workflow.

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';

const [work, count, atOnce, phase] = process.argv.slice(2);
export { phase };
let executed = 0;
let began;

export async function step(n) {
  executed++;
  if (work === 'noop') return 'ok';
  const child = spawn(work, [`result-${n}`], { stdio: ['pipe', 'ignore', 'inherit'] });
  child.stdin.write(`${JSON.stringify({ version: 1, request_id: `c-${n}`, kind: 'k', input: {} })}\n`);
  await once(child, 'exit');
  return JSON.parse(fs.readFileSync(`result-${n}`, 'utf8')).output;
}

export async function allSteps(run) {
  let next = 0;
  const worker = async () => {
    while (next < Number(count)) if ((await run(next++)) !== 'ok') throw new Error('a step failed');
  };
  await Promise.all(Array.from({ length: Number(atOnce) }, worker));
}

export function begin() {
  began = performance.now();
}

export function end() {
  console.log(JSON.stringify({ seconds: (performance.now() - began) / 1000, executed }));
  process.exit(0);
}

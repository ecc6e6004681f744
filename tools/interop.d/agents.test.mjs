// The real Claude Code and Codex, against a mock API. With RECORD=1, what they print is saved in
// cli/tests/recorded, for the tests that run without them.

import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';
import { runWithMock } from './run_with_mock.mjs';
import { Project } from './serve.mjs';

const source = process.env.BATON_SOURCE;
const recorded = path.join(source, 'cli/tests/recorded');
const schema = JSON.parse(fs.readFileSync(path.join(source, 'examples/schemas/verdict.json')));

// Stands between the engine and the program, to keep what that prints, and to send it a signal.
const TAP = `
import { spawn } from 'node:child_process';
import fs from 'node:fs';
const program = spawn(process.env.PROGRAM, process.argv.slice(2), { stdio: ['inherit', 'pipe', 'inherit'] });
program.stdout.on('data', (text) => {
  fs.appendFileSync('printed', text);
  process.stdout.write(text);
  if (process.env.SIGNAL && /"init"|turn.started/.test(text)) program.kill('SIG' + process.env.SIGNAL);
});
process.on('SIGINT', () => {
  fs.appendFileSync('printed', 'SIGINT\\n');
  program.kill('SIGINT');
});
program.on('close', (code) => {
  fs.appendFileSync('printed', 'exit ' + (process.exitCode = code ?? 128) + '\\n');
});
`;

// Cuts the opening line, which describes the machine and not the run.
function recording(text) {
  return text.replace(/^\{"type":"system","subtype":"init".*$/m, '{"type":"system","subtype":"init"}');
}

for (const { name, steps, expect, closeAfter, env, signal, ...call } of JSON.parse(fs.readFileSync(`${recorded}/cases.json`))) {
  test(name, async (t) => {
    const project = new Project(t);
    const engine = name.split('-')[0];
    project.write({ 'tap.mjs': `#!/usr/bin/env node\n${TAP}` });
    fs.chmodSync(path.join(project.root, 'tap.mjs'), 0o700);
    const request = { version: 1, request_id: 'c1', kind: engine, input: { query: 'a secret question' } };
    Object.assign(request, call.schema && { schema }, call.max_steps && { limits: { max_steps: call.max_steps } });
    const run = await runWithMock(project, {
      steps,
      closeAfter,
      env: { ...env, PROGRAM: engine, SIGNAL: signal ?? null },
      input: `${JSON.stringify(request)}\n`,
      script: `baton engine ${engine} --command ./tap.mjs --result-file result; cat result`,
    });
    const printed = fs.readFileSync(path.join(project.root, 'printed'), 'utf8');
    assert.match(run.stdout, new RegExp(expect), `${run.stdout}${run.stderr}${printed}`);
    if (run.requests.length > 0) assert.match(JSON.stringify(run.requests[0]), /a secret question/);
    if (process.env.RECORD) fs.writeFileSync(`${recorded}/${name}.txt`, recording(printed));
  });
}

test('codex with no API to reach is ended by the deadline', async (t) => {
  const run = await runWithMock(new Project(t), { steps: [], port: 9, script: 'baton run --deadline 3s -- baton agent --kind codex q' });
  assert.match(run.stderr, /agent 'q' failed: timed out/);
});

const WRITES = {
  claude: (root) => ({ tool: 'Write', input: { file_path: path.join(root, 'made'), content: 'x' } }),
  codex: () => ({ tool: 'exec_command', input: { cmd: 'echo x >made' } }),
};

for (const engine of ['claude', 'codex']) {
  for (const flags of ['', '--writable']) {
    test(`${engine} can write only with --writable: "${flags}"`, async (t) => {
      const project = new Project(t);
      const script = `baton run --engine '${engine} --model a-model ${flags}' -- baton agent --text q`;
      const run = await runWithMock(project, { steps: [WRITES[engine](project.root), { text: 'done' }], script });
      assert.equal(run.stdout, 'done\n', run.stderr);
      assert.equal(run.requests[0].model, 'a-model');
      assert.equal(fs.existsSync(path.join(project.root, 'made')), flags !== '');
    });
  }

  test(`${engine} passes the engine role`, async (t) => {
    const script = `baton conform engine --strict -- baton engine ${engine} --result-file {result_file}`;
    const run = await runWithMock(new Project(t), { steps: [{ text: 'ready' }], script });
    assert.equal(run.code, 0, run.stdout);
  });

  test(`${engine} loads baton serve, and carries a pending command to its end`, async (t) => {
    const project = new Project(t);
    const args = JSON.stringify(['serve', '--sync-wait', '0.1']);
    const script = {
      claude: `echo go | claude -p --strict-mcp-config --allowedTools mcp__baton --mcp-config '{"mcpServers":{"baton":{"command":"baton","args":${args}}}}'`,
      codex: `printf '[mcp_servers.baton]\\ncommand = "baton"\\nargs = ${args}\\ndefault_tools_approval_mode = "approve"\\n' >>~/.codex/config.toml
              echo go | codex exec --skip-git-repo-check -c 'approval_policy="never"' -`,
    }[engine];
    const use = (tool, input) => (engine === 'claude' ? { tool: `mcp__baton__${tool}`, input } : { tool, namespace: 'mcp__baton', input });
    const steps = [
      use('run_shell', { command: 'sleep 1; echo x >>fx; echo built-$((6 * 7))' }),
      use('wait_for_job_readiness', { job_ids: ['$JOB'], mode: 'all', wait_secs: 30 }),
      use('observe_jobs', { items: [{ job_id: '$JOB' }], _wc: { compact_execution: true } }),
      { text: 'done' },
    ];
    const run = await runWithMock(project, { steps, script });
    assert.equal(run.code, 0, run.stderr);
    const { tools } = await (await project.connect('stdio', '2025-11-25')).listTools();
    for (const { name } of tools) assert.match(JSON.stringify(run.requests[0]), new RegExp(`(mcp__baton__|"name":")${name}\\b`));
    assert.match(JSON.stringify(run.requests[1]), /pending/);
    assert.match(JSON.stringify(run.requests[3]), /built-42/);
    assert.equal(fs.readFileSync(path.join(project.root, 'fx'), 'utf8'), 'x\n');
  });
}

test('one engine reviews, and the other verifies each finding', async (t) => {
  const steps = [
    { tool: 'StructuredOutput', input: { findings: ['a leak', 'a typo'] } },
    { text: '{"real":true}' },
    { text: '{"real":false}' },
  ];
  const run = await runWithMock(new Project(t), { steps, script: `baton run --jobs 1 -- '${source}/examples/review.sh' main.c` });
  assert.equal(run.stdout, 'main.c: a leak\n', run.stderr);
});

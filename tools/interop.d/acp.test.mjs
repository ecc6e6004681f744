// `baton engine acp`, against an agent on the official SDK.

import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';
import { Project } from './serve.mjs';

const AGENT = `node ${path.resolve('acp_agent.mjs')}`;

function runBaton(project, ...args) {
  const env = { PATH: process.env.PATH, HOME: project.root, SESSIONS: project.root };
  return spawnSync(process.env.BATON, args, { cwd: project.root, env, encoding: 'utf8', stdio: ['ignore', 'pipe', 'pipe'] });
}

const runScript = (project, flags, script, ...options) => runBaton(project, 'run', ...options, '--engine', `acp --command '${AGENT}' ${flags}`, '--', 'sh', '-ec', script);

for (const [flags, kind, expected] of [
  ['', 'read', { answer: 'allow_once' }],
  ...['edit', 'execute', 'other'].map((kind) => ['', kind, { answer: 'reject_once', denied_tools: [kind] }]),
  ['--writable', 'edit', { answer: 'allow_once' }],
]) {
  test(`permission to ${kind} ${flags}`, (t) => {
    const run = runScript(new Project(t), flags, `baton agent 'use ${kind}'`);
    assert.equal(run.stdout, `${JSON.stringify(expected)}\n`, run.stderr);
  });
}

for (const prompt of ['stop max_tokens', 'stop refusal', 'stop max_turn_requests', 'stop cancelled', 'crash']) {
  test(`"${prompt}" does not pass`, (t) => {
    const run = runScript(new Project(t), '', `baton agent '${prompt}'`);
    assert.deepEqual([run.status, run.stdout], [1, ''], run.stderr);
    assert.match(run.stderr, /stopped early|out of steps|no answer/);
  });
}

test('--continue loads the session, whose replay is no part of the answer', (t) => {
  const run = runScript(new Project(t), '', 'baton agent --text --label first one; baton agent --text --continue first two');
  assert.equal(run.stdout, 'one;\none;two;\n', run.stderr);
});

test('the deadline cancels the prompt', (t) => {
  const project = new Project(t);
  assert.match(runScript(project, '', 'baton agent hang', '--deadline=5s').stderr, /timed out/);
  assert.ok(fs.existsSync(path.join(project.root, 'cancelled')));
});

test('it passes the engine role', (t) => {
  const run = runBaton(new Project(t), 'conform', 'engine', '--strict', '--', process.env.BATON, 'engine', 'acp', '--command', AGENT, '--result-file', '{result_file}');
  assert.equal(run.status, 0, run.stdout);
});

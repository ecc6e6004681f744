// Validates real traffic, and the manual's examples, against the published JSON Schemas.

import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';
import Ajv from 'ajv/dist/2020.js';
import { MODERN, Project } from './serve.mjs';

const readText = (...parts) => fs.readFileSync(path.join(...parts), 'utf8');
const directory = path.join(process.env.BATON_SOURCE, 'schemas');
const ajv = new Ajv({
  strictTypes: false,
  schemas: fs.readdirSync(directory).map((name) => JSON.parse(readText(directory, name))),
});

function assertValid(schema, value) {
  assert(ajv.validate(`${schema}.json`, value), `${schema}: ${ajv.errorsText()} in ${JSON.stringify(value)}`);
}

function assertLinesValid(schema, text) {
  for (const line of text.trim().split('\n')) assertValid(schema, JSON.parse(line));
}

test('the calls and results of the server', async (t) => {
  const client = await new Project(t).connect('stdio', MODERN);
  const _wc = { compact_execution: true };
  const callTool = async (name, args) => {
    assertValid('tools', { name, arguments: args });
    const { structuredContent } = await client.callTool({ name, arguments: args });
    assertValid('envelope', structuredContent);
    return structuredContent.output;
  };
  for (const command of ['echo out', 'exit 3', 'kill -KILL $$']) await callTool('run_shell', { command, _wc });
  await callTool('run_process', { executable: 'no-such-program', _wc });
  await callTool('call_runtime_tool', { tool: 'run_script', arguments: { language: 'sh', script: 'true' }, _wc });
  const { execution } = await callTool('run_shell', { command: 'sleep 100', timeout_secs: 2, sync_wait_secs: 0, _wc });
  const items = [{ job_id: execution.job_id }, { job_id: 'none' }];
  await callTool('observe_jobs', { items, _wc });
  await callTool('wait_for_job_readiness', { job_ids: [execution.job_id], mode: 'all', wait_secs: 30 });
  assert.equal((await callTool(execution.next.tool, execution.next.arguments)).items[0].execution.state, 'timed_out');
});

test('the files of a run', (t) => {
  const project = new Project(t);
  project.write({
    engine: `head -1 | tee -a requests >request
      (cat request; exec sleep 0.2) | "$BATON" engine "$(grep -q fail request && echo mcp || echo echo)" --result-file "$1"
      { cat "$1"; echo; } | grep . >>results`,
    script: `echo "$WORKFLOW_HOST" >handoff
      baton phase one; baton agent --max-steps 3 ask; baton agent fail; baton exec -- true; baton exec -- false`,
  });
  const args = ['run', '--dir', 'run', '--engine', 'sh engine {result_file}', '--', 'sh', 'script'];
  assert.equal(spawnSync(process.env.BATON, args, { cwd: project.root, stdio: 'ignore' }).status, 1);
  const files = { handoff: 'handoff', request: 'requests', result: 'results', journal: 'run/journal.jsonl', sidecar: 'run/events.jsonl' };
  for (const [schema, name] of Object.entries(files)) assertLinesValid(schema, readText(project.root, name));
});

test("the manual's examples, and shapes that break a rule", () => {
  const listExamples = (page) =>
    [...readText(process.env.BATON_SOURCE, 'docs', page).matchAll(/```json\n(.*?)```/gs)].map((match) => match[1]);
  const formats = listExamples('formats.md');
  ['handoff', 'request', 'result', 'sidecar', 'journal'].forEach((schema, i) => assertLinesValid(schema, formats[i]));
  const [request, ...replies] = listExamples('execution-view.md').map((text) => JSON.parse(text));
  assertValid('tools', request.params);
  for (const reply of replies) assertValid('envelope', reply);
  assert(!ajv.validate('execution.json', { state: 'completed', outcome: 'passed', exit_code: 1 }));
  assert(!ajv.validate('result.json', { version: 1, request_id: 'a', status: 'failed' }));
  assert(!ajv.validate('handoff.json', { ...JSON.parse(formats[0]), ids: [0, 1] }));
});

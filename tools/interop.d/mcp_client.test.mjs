// The official TypeScript client, on both transports and in every revision.

import assert from 'node:assert/strict';
import fs from 'node:fs';
import test from 'node:test';
import { MODERN, Project } from './serve.mjs';

const COMPACT = { _wc: { compact_execution: true } };

async function callEveryTool(project, client, view) {
  const called = new Set();
  const call = async (name, args = {}) => {
    called.add(name);
    const result = await client.callTool({ name, arguments: args });
    assert.equal(result.isError, !result.structuredContent.success);
    return result.structuredContent.output;
  };
  const prints = async (name, args, text) => {
    const output = await call(name, { ...args, ...view });
    if (view) assert.equal(output.execution.outcome, 'passed');
    assert.equal((view ? output.details : output).stdout_tail, text);
  };
  project.write({
    'package.json': '{"scripts": {"build": "echo built"}}',
    '.npmrc': 'loglevel=silent\nupdate-notifier=false',
    '.agents/skills/greet/SKILL.md': '---\nname: greet\n---\n',
    '.agents/skills/greet/scripts/hi.mjs': 'console.log("hi", process.argv[2])',
  });
  await prints('run_shell', { command: 'echo a' }, 'a\n');
  await prints('run_process', { executable: 'cat', stdin: 'b' }, 'b');
  for (const [language, script] of Object.entries({
    python: 'print(1)',
    javascript: 'console.log(1)',
    typescript: 'const n: number = 1; console.log(n)',
  })) {
    await prints('run_script', { language, script }, '1\n');
  }
  await prints('project_build', {}, 'built\n');
  await prints('call_runtime_tool', { tool: 'run_shell', arguments: { command: 'echo c' } }, 'c\n');
  const [{ skill_id, definition_revision, scripts }] = (await call('list_skills')).skills;
  const skill = { skill_id, expected_definition_revision: definition_revision, path: scripts[0] };
  await prints('run_skill_resource', { ...skill, args: ['you'] }, 'hi you\n');

  const failed = await call('run_shell', { command: 'exit 7', ...view });
  assert.equal((view ? failed.execution : failed).exit_code, 7);
  const refused = await call('run_shell', { command: 'true', background: true, ...view });
  assert.equal(view ? refused.execution.state : refused.execution_state, 'not_started');

  const pending = await call('run_shell', { command: 'echo d; sleep 100', interactive: true, ...view });
  const next = (view ? pending.execution.next : pending.continuation).arguments;
  const { job_id } = next.items[0];
  assert.equal((await call('observe_jobs', { ...next, wake_on: 'change' })).wait.outcome, 'updated');
  assert.equal((await call('read_job_log', { job_id })).text, 'd\n');
  assert.equal((await call('job_write_input', { job_id, input_id: '1', close: true })).state, 'closed');
  assert.equal((await call('list_jobs', { status: 'running' })).jobs[0].job_id, job_id);
  assert.equal((await call('stop_job', { job_id, confirm: true })).stop_effect, 'stopped');
  const wait = { job_ids: [job_id], mode: 'all', wait_secs: 5 };
  assert.equal((await call('wait_for_job_readiness', wait)).ready[0].outcome, 'cancelled');
  const batch = await call('observe_jobs', { items: [{ job_id }, { job_id: 'none' }], ...view });
  assert.equal(batch.failed_count, 1);

  const { tools } = await call('read_tool_manifest');
  assert.deepEqual([...called].sort(), tools.map((tool) => tool.name).sort());
}

// A host that starts each step only once the one before has passed.
async function runChain(client, commands) {
  const call = async (name, args) => (await client.callTool({ name, arguments: args })).structuredContent;
  const outcomes = [];
  for (const command of commands) {
    const args = { executable: 'sh', args: ['-c', command], sync_wait_secs: 0.1, ...COMPACT };
    let { execution } = (await call('run_process', args)).output;
    if (execution?.outcome === 'pending') {
      const { job_id } = execution;
      await call('wait_for_job_readiness', { job_ids: [job_id], mode: 'all', wait_secs: 45 });
      ({ execution } = (await call('observe_jobs', { items: [{ job_id }], ...COMPACT })).output.items[0]);
      assert.equal(execution.job_id, job_id);
    }
    outcomes.push(execution?.outcome);
    if (execution?.outcome !== 'passed') break;
  }
  return outcomes;
}

for (const transport of ['stdio', 'http']) {
  for (const version of [MODERN, '2025-11-25', '2025-06-18']) {
    test(`${transport} ${version}: every tool`, async (t) => {
      const project = new Project(t);
      const client = await project.connect(transport, version);
      assert.equal(client.getNegotiatedProtocolVersion(), version);
      await callEveryTool(project, client);
      if (version === MODERN) return callEveryTool(project, client, COMPACT);
      await assert.rejects(client.callTool({ name: 'run_shell', arguments: { command: 'true', ...COMPACT } }), /needs MCP/);
    });

    test(`${transport} ${version}: progress, then cancellation`, async (t) => {
      const project = new Project(t);
      const client = await project.connect(transport, version);
      const abort = new AbortController();
      const command = "mkfifo ended; trap 'echo >ended; exit' TERM; sleep 100 & wait";
      const options = { signal: abort.signal, onprogress: () => abort.abort('enough') };
      await assert.rejects(client.callTool({ name: 'run_shell', arguments: { command } }, options), /enough/);
      if (transport === 'http' && version === MODERN) {
        // Here the client cancels by hanging up, which leaves a Job.
        const call = async (name, args) => (await client.callTool({ name, arguments: args })).structuredContent.output;
        let jobs = [];
        while (jobs.length === 0) ({ jobs } = await call('list_jobs', {}));
        assert.equal(jobs[0].status, 'running');
        await call('stop_job', { job_id: jobs[0].job_id, confirm: true });
      } else {
        assert.equal(await fs.promises.readFile(`${project.root}/ended`, 'utf8'), '\n');
      }
    });
  }

  test(`${transport}: a chain waits for a pending step and stops at a failed one`, async (t) => {
    const project = new Project(t);
    const client = await project.connect(transport, MODERN);
    const steps = ['echo a >>fx', 'sleep 1; echo b >>fx', 'echo c >>fx; sleep 1; exit 3', 'echo d >>fx'];
    assert.deepEqual(await runChain(client, steps), ['passed', 'passed', 'failed']);
    assert.equal(fs.readFileSync(`${project.root}/fx`, 'utf8'), 'a\nb\nc\n');
  });
}

test('the client does check results against the output schema', async (t) => {
  const client = await new Project(t).connect('stdio', MODERN);
  const [listed] = (await client.listTools()).tools;
  const toolDefinition = { ...listed, outputSchema: { ...listed.outputSchema, required: ['other'] } };
  await assert.rejects(client.callTool({ name: listed.name, arguments: {} }, { toolDefinition }), /output schema/);
});

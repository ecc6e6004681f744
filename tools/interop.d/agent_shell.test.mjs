// A coding agent's work, through the official client, and the oldest client that is supported.

import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';
import { Client } from 'mcp-sdk-2025-03/client/index.js';
import { StdioClientTransport } from 'mcp-sdk-2025-03/client/stdio.js';
import { StreamableHTTPClientTransport } from 'mcp-sdk-2025-03/client/streamableHttp.js';
import { MODERN, Project } from './serve.mjs';

class Shell {
  static async connect(project) {
    return Object.assign(new Shell(), { client: await project.connect('stdio', MODERN) });
  }

  async callTool(name, args) {
    return (await this.client.callTool({ name, arguments: args })).structuredContent.output;
  }

  async startJob(command, options) {
    const output = await this.callTool('run_shell', { command, ...options, _wc: { compact_execution: true } });
    assert.equal(output.execution.outcome, 'pending');
    return output.execution.job_id;
  }

  async waitForOutput(job_id, until_output) {
    const [item] = (await this.callTool('observe_jobs', { items: [{ job_id }], until_output })).items;
    assert(item.output_matched, JSON.stringify(item));
    return item;
  }

  async waitForEnd(job_id) {
    return (await this.callTool('observe_jobs', { items: [{ job_id }], wait_secs: 50, wake_on: 'terminal' })).items[0];
  }
}

test('a dev server is ready when it says so', async (t) => {
  const project = new Project(t);
  project.write({
    'server.mjs': `import http from 'node:http';
      const server = http.createServer((request, response) => response.end(process.env.GREETING));
      setTimeout(() => server.listen(0, '127.0.0.1', () => console.error('Ready on', server.address().port)), 200);`,
  });
  const shell = await Shell.connect(project);
  const job_id = await shell.startJob('node server.mjs', { sync_wait_secs: 0, env: { GREETING: 'hello' } });
  const item = await shell.waitForOutput(job_id, 'Ready on \\d+\\n');
  assert.equal(await (await fetch(`http://127.0.0.1:${item.stderr_tail.match(/\d+/)}`)).text(), 'hello');
  assert.equal((await shell.callTool('stop_job', { job_id, confirm: true })).stop_effect, 'stopped');
});

test('a confirmation and a password prompt', async (t) => {
  const shell = await Shell.connect(new Project(t));
  const job_id = await shell.startJob(
    `read -p 'Continue? [y/N] ' answer; [ "$answer" = y ] && python3 -c 'import getpass; print(len(getpass.getpass()))'`,
    { tty: true },
  );
  await shell.waitForOutput(job_id, '\\[y/N\\] $');
  await shell.callTool('job_write_input', { job_id, input_id: 'confirm', data: 'y\n' });
  await shell.waitForOutput(job_id, 'Password: ');
  await shell.callTool('job_write_input', { job_id, input_id: 'password', data: 'secret\n' });
  const item = await shell.waitForEnd(job_id);
  assert.deepEqual([item.exit_code, item.stdout_tail], [0, 'Continue? [y/N] Password: \n6\n']);
});

test('a Python REPL outlives its server, and an input that is resent has one effect', async (t) => {
  const project = new Project(t);
  let shell = await Shell.connect(project);
  const job_id = await shell.startJob('python3', { tty: true });
  await shell.waitForOutput(job_id, '>>> ');
  const input = { job_id, input_id: '1', data: 'count = open("effects", "a").write("x") + 20\n' };
  const first = await shell.callTool('job_write_input', input);
  await shell.client.close();
  shell = await Shell.connect(project);
  assert.deepEqual(await shell.callTool('job_write_input', input), first);
  await shell.callTool('job_write_input', { job_id, input_id: '2', data: 'count * 2\n' });
  await shell.waitForOutput(job_id, '42\\n>>> ');
  await shell.callTool('job_write_input', { job_id, input_id: '3', data: 'exit(3)\n' });
  assert.equal((await shell.waitForEnd(job_id)).exit_code, 3);
  assert.equal(fs.readFileSync(path.join(project.root, 'effects'), 'utf8'), 'x');
});

test('the first error in a 10 MB log', async (t) => {
  const shell = await Shell.connect(new Project(t));
  const command = 'seq -f "compiling %g" 300000; echo "a.c:7: error: first"; seq -f "compiling %g" 300000; echo "error: last"';
  const { log_id } = await shell.callTool('run_shell', { command, sync_wait_secs: 50 });
  const { matches, total_bytes } = await shell.callTool('read_job_log', { log_id, pattern: 'error:' });
  assert(total_bytes > 9.9e6);
  assert.deepEqual(matches.map((match) => match.text), ['a.c:7: error: first', 'error: last']);
  const page = await shell.callTool('read_job_log', { log_id, offset: matches[0].offset, limit: 5 });
  assert.equal(page.text, 'a.c:7');
});

for (const transport of ['stdio', 'http']) {
  test(`SDK 1.12 on ${transport}`, async (t) => {
    const project = new Project(t);
    const client = new Client({ name: 'interop', version: '0' });
    if (transport === 'stdio') {
      const args = ['serve', '--root', project.root, '--state', path.join(project.root, 'state')];
      await client.connect(new StdioClientTransport({ command: process.env.BATON, args }));
    } else {
      const { url, authorization } = await project.serveHttp();
      await client.connect(new StreamableHTTPClientTransport(url, { requestInit: { headers: { authorization } } }));
    }
    assert((await client.listTools()).tools.some((tool) => tool.name === 'run_shell'));
    const { content } = await client.callTool({ name: 'run_shell', arguments: { command: 'echo out; exit 3' } });
    assert.equal(content[0].text, 'failed: exit status 3\n[stdout]\nout\n');
    await client.close();
  });
}

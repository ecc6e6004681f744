// The scenarios of the official MCP conformance suite that apply to a server with its own tools.

import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { once } from 'node:events';
import http from 'node:http';
import test from 'node:test';
import { promisify } from 'node:util';
import { MODERN, Project } from './serve.mjs';

const SUITE = 'node_modules/@modelcontextprotocol/conformance/dist/index.js';
const SCENARIOS = {
  [MODERN]: [
    'tools-list',
    'http-header-validation',
    'dns-rebinding-protection',
    'server-sse-multiple-streams',
    'input-required-result-unsupported-methods',
    'server-stateless',
    'caching',
  ],
  '2025-11-25': ['server-initialize', 'ping', 'tools-list', 'dns-rebinding-protection'],
  '2025-06-18': ['server-initialize', 'ping', 'tools-list'],
};

// The suite cannot send a token. This adds one, and changes nothing else.
async function proxy(t, { url, authorization }) {
  const server = http.createServer((request, response) => {
    const headers = [...request.rawHeaders, 'Authorization', authorization];
    const options = { method: request.method, path: request.url, headers, agent: false };
    const onward = http.request(url, options, (reply) => {
      reply.pipe(response.writeHead(reply.statusCode, reply.rawHeaders));
    });
    request.pipe(onward.on('error', () => response.destroy()));
    response.on('close', () => onward.destroy());
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.after(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}/mcp`;
}

for (const [version, scenarios] of Object.entries(SCENARIOS)) {
  for (const scenario of scenarios) {
    test(`conformance ${version} ${scenario}`, async (t) => {
      const url = await proxy(t, await new Project(t).serveHttp());
      const args = ['server', '--url', url, '--scenario', scenario, '--spec-version', version];
      const { stdout } = await promisify(execFile)(process.execPath, [SUITE, ...args, '--expected-failures', 'mcp-baseline.yml'])
        .catch((error) => assert.fail(error.stdout + error.stderr));
      const score = stdout.match(/Passed: [1-9].*/);
      assert.ok(score, stdout);
      t.diagnostic(score[0]);
    });
  }
}

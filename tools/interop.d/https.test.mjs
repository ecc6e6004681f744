// Baton's MCP client over HTTPS, through a TLS proxy in front of `baton serve`.

import assert from 'node:assert/strict';
import { execFile, execFileSync } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import test from 'node:test';
import { Project } from './serve.mjs';

// Returns a function that runs one remote step, trusting the certificate or not.
async function remote(t, name) {
  const project = new Project(t);
  const { url, tokenFile } = await project.serveHttp();
  const [key, cert] = ['key', 'cert'].map((file) => `${project.root}/${file}.pem`);
  const request = `req -x509 -newkey rsa:2048 -nodes -subj /CN=${name} -addext subjectAltName=DNS:${name}`;
  execFileSync('openssl', [...request.split(' '), '-keyout', key, '-out', cert], { stdio: 'ignore' });
  const forward = (incoming, response) => {
    const options = { method: 'POST', headers: incoming.headers, agent: false };
    incoming.pipe(http.request(url, options, (reply) => reply.pipe(response.writeHead(reply.statusCode, reply.headers))));
  };
  const proxy = https.createServer({ key: fs.readFileSync(key), cert: fs.readFileSync(cert) }, forward);
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  t.after(() => proxy.close().closeAllConnections());
  const target = ['--url', `https://localhost:${proxy.address().port}/mcp`, '--token-file', tokenFile];
  return (trusted) =>
    new Promise((resolve) => {
      const env = { ...process.env, XDG_STATE_HOME: project.root, ...(trusted && { SSL_CERT_FILE: cert }) };
      const step = [process.env.BATON, 'exec', ...target, '--', 'touch', 'fx'];
      execFile(process.env.BATON, ['run', '--fresh', '--', ...step], { env }, (error, _, stderr) =>
        resolve({ code: error?.code ?? 0, stderr, ran: fs.existsSync(`${project.root}/fx`) }),
      );
    });
}

test('https: a command is sent only to a trusted certificate', async (t) => {
  const run = await remote(t, 'localhost');
  const refused = await run(false);
  assert.match(refused.stderr, /SSL certificate.*self-signed/);
  assert.equal(refused.ran, false);
  const { code, ran, stderr } = await run(true);
  assert.deepEqual({ code, ran }, { code: 0, ran: true }, stderr);
});

test('https: a certificate for another name is refused', async (t) => {
  const refused = await (await remote(t, 'other.example'))(true);
  assert.match(refused.stderr, /no alternative certificate subject name matches/);
  assert.equal(refused.ran, false);
});

// Starts `baton serve` on a new project, and connects the official client to it.

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import readline from 'node:readline';
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';

export const MODERN = '2026-07-28';

export class Project {
  #dir = fs.mkdtempSync(path.join(os.tmpdir(), 'baton-interop-'));
  #closers = [];
  root = path.join(this.#dir, 'project');

  constructor(test) {
    fs.mkdirSync(this.root);
    test.after(async () => {
      for (const close of this.#closers.reverse()) await close();
      fs.rmSync(this.#dir, { recursive: true, force: true });
    });
  }

  write(files) {
    for (const [name, text] of Object.entries(files)) {
      fs.mkdirSync(path.dirname(path.join(this.root, name)), { recursive: true });
      fs.writeFileSync(path.join(this.root, name), text);
    }
  }

  #args() {
    return ['serve', '--root', this.root, '--state', path.join(this.#dir, 'state')];
  }

  async serveHttp() {
    const server = spawn(process.env.BATON, [...this.#args(), '--http', '0'], {
      stdio: ['ignore', 'pipe', 'inherit'],
    });
    this.#closers.push(() => server.kill() && once(server, 'exit'));
    const [line] = await once(readline.createInterface(server.stdout), 'line');
    const { url, token_file: tokenFile } = JSON.parse(line);
    const authorization = `Bearer ${fs.readFileSync(tokenFile, 'utf8').trim()}`;
    return { url: new URL(url), tokenFile, authorization };
  }

  async connect(transport, version) {
    const client = new Client(
      { name: 'interop', version: '0' },
      version === MODERN
        ? { versionNegotiation: { mode: { pin: version } } }
        : { supportedProtocolVersions: [version] },
    );
    if (transport === 'stdio') {
      const { env } = process;
      await client.connect(new StdioClientTransport({ command: env.BATON, args: this.#args(), env }));
    } else {
      const { url, authorization } = await this.serveHttp();
      const requestInit = { headers: { authorization } };
      await client.connect(new StreamableHTTPClientTransport(url, { requestInit }));
    }
    this.#closers.push(() => client.close());
    // The client checks each result against the output schema that it saw here.
    await client.listTools();
    return client;
  }
}

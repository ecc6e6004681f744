// Runs a shell script in which `claude` and `codex` are the pinned copies, with an empty home and a
// dummy key, and talk to the mock API. Start it only through tools/loopback_only.
//
//   node with_mock.mjs '{"steps": […], "script": "…", "cwd": "…", "closeAfter": 2, "input": "…"}'
//
// Prints {code, stdout, stderr, requests}. The script's stdin closes after `closeAfter` requests.

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import os from 'node:os';
import path from 'node:path';
import readline from 'node:readline';

if (Object.keys(os.networkInterfaces()).some((name) => !name.startsWith('lo'))) throw new Error('there is a network');
const { steps, script, cwd, input = '', closeAfter, env = {}, port: otherPort } = JSON.parse(process.argv[2]);
const mock = spawn(process.execPath, ['mock_api.mjs', JSON.stringify(steps)], { stdio: ['ignore', 'pipe', 'inherit'] });
const lines = readline.createInterface(mock.stdout);
const url = `http://127.0.0.1:${otherPort ?? (await once(lines, 'line'))[0]}`;

const home = fs.mkdtempSync(path.join(os.tmpdir(), 'baton-home-'));
for (const directory of ['bin', '.claude', '.codex']) fs.mkdirSync(path.join(home, directory));
for (const [name, target] of Object.entries({
  baton: process.env.BATON,
  node: process.execPath,
  claude: 'node_modules/@anthropic-ai/claude-code-linux-x64/claude',
  codex: 'node_modules/@openai/codex/bin/codex.js',
})) {
  fs.symlinkSync(fs.realpathSync(target), path.join(home, 'bin', name));
}
fs.writeFileSync(
  path.join(home, '.codex/config.toml'),
  `model = "mock-model"
model_provider = "mock"
check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false
[model_providers.mock]
name = "mock"
base_url = "${url}/v1"
env_key = "MOCK_API_KEY"
wire_api = "responses"
supports_websockets = false
request_max_retries = 1
stream_max_retries = 2
`,
);

const variables = {
  PATH: `${home}/bin:/usr/bin:/bin`,
  HOME: home,
  ANTHROPIC_BASE_URL: url,
  ANTHROPIC_API_KEY: 'dummy',
  CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
  CLAUDE_CODE_MAX_RETRIES: '2',
  MOCK_API_KEY: 'dummy',
  ...env,
};
const assignments = Object.entries(variables).flatMap(([name, value]) => (value === null ? [] : `${name}=${value}`));
const child = spawn('env', ['-i', ...assignments, 'sh', '-ec', script], { cwd });
const seen = { stdout: '', stderr: '', requests: [] };
child.stdin.on('error', () => {}).write(input);
for (const stream of ['stdout', 'stderr']) child[stream].on('data', (text) => (seen[stream] += text));
lines.on('line', (line) => seen.requests.push(JSON.parse(line)) === closeAfter && child.stdin.end());
[seen.code] = await once(child, 'close');
mock.kill();
await once(lines, 'close');
fs.rmSync(home, { recursive: true, force: true });
console.log(JSON.stringify(seen));

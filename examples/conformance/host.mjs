// A host on the official MCP client, which runs a chain of steps. It uses no Baton code.
//
//   npm install @modelcontextprotocol/client
//   baton conform host -- node host.mjs

import fs from 'node:fs';
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';

const plan = JSON.parse(fs.readFileSync(0, 'utf8'));
const authorization = `Bearer ${fs.readFileSync(plan.token_file, 'utf8').trim()}`;
const client = new Client({ name: 'example', version: '1' }, { versionNegotiation: { mode: { pin: '2026-07-28' } } });
await client.connect(new StreamableHTTPClientTransport(new URL(plan.url), { requestInit: { headers: { authorization } } }));

const _wc = { compact_execution: true };
let running;
process.on('SIGTERM', async () => {
  if (running) await callTool('stop_job', { job_id: running, confirm: true });
  process.exit(143);
});

async function callTool(name, args) {
  const reply = (await client.callTool({ name, arguments: args })).structuredContent;
  const { execution, details, items, ...messages } = reply?.output ?? {};
  if (Object.keys(messages).length > 0) console.error(JSON.stringify(messages));
  return reply;
}

// No `execution`, or a pass that the rest of the reply contradicts, is unknown.
function readExecution(execution, isSuccessful) {
  const isProven = execution?.outcome === 'passed' && isSuccessful === true && execution.exit_code === 0;
  return isProven || ['failed', 'pending'].includes(execution?.outcome) ? execution : { outcome: 'unknown' };
}

async function runStep({ tool, arguments: args }) {
  const reply = await callTool(tool, { ...args, _wc });
  let execution = readExecution(reply?.output?.execution, reply?.success);
  const deadline = Date.now() + plan.wait_budget_secs * 1000;
  while (execution.outcome === 'pending' && execution.job_id) {
    const job_id = (running = execution.job_id);
    const wait_secs = Math.min(Math.round((deadline - Date.now()) / 1000), 45);
    if (wait_secs < 1) break;
    await callTool('wait_for_job_readiness', { job_ids: [job_id], mode: 'all', wait_secs });
    const batch = await callTool('observe_jobs', { items: [{ job_id }], _wc });
    const item = batch?.output?.items?.find((item) => item.execution?.job_id === job_id);
    execution = readExecution(item?.execution, batch?.success && (item?.success ?? item?.details?.success ?? true));
  }
  running = undefined;
  return execution;
}

for (const step of plan.steps) {
  // A call that breaks may have run, so it is never sent again.
  const { outcome, job_id } = await runStep(step).catch(() => ({ outcome: 'unknown' }));
  console.log(JSON.stringify({ outcome, job_id }));
  if (outcome !== 'passed') break;
}
await client.close();

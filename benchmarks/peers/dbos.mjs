import path from 'node:path';
import { DBOS } from '@dbos-inc/dbos-sdk';
import { allSteps, begin, end, phase, step } from './work.mjs';

// A workflow is recovered only by a process of its version, so each folder has its own.
const name = path.basename(process.cwd());
const workflow = DBOS.registerWorkflow(
  async () => {
    // Here, which leaves out the wait for recovery to begin.
    begin();
    await allSteps((n) => DBOS.runStep(() => step(n), { name: 'step' }));
    if (phase) end();
  },
  { name: 'workflow' },
);

DBOS.setConfig({ name: 'peer', applicationVersion: name, systemDatabaseUrl: process.env.DATABASE_URL, enableOTLP: false, logLevel: 'error' });
await DBOS.launch();
if (phase !== 'resume') {
  await (await DBOS.startWorkflow(workflow, { workflowID: name })()).getResult();
  end();
}

import { entrypoint, task } from '@langchain/langgraph';
import { SqliteSaver } from '@langchain/langgraph-checkpoint-sqlite';
import { allSteps, begin, end, phase, step } from './work.mjs';

const checkpointer = SqliteSaver.fromConnString('checkpoints.db');
if (process.env.SQLITE_SYNC) checkpointer.db.pragma('synchronous=FULL');
const stop = new Error('stopped after the last step');
const durableStep = task('step', step);
const workflow = entrypoint({ name: 'workflow', checkpointer }, async () => {
  await allSteps(durableStep);
  if (phase === 'first') throw stop;
});

begin();
await workflow.invoke(phase === 'resume' ? null : {}, { configurable: { thread_id: 't' }, durability: 'sync' }).catch((error) => {
  if (error.message !== stop.message) throw error;
});
end();

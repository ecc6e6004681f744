// An agent on the official ACP SDK. Its prompt says what it does, and it stores its sessions in $SESSIONS.

import * as acp from '@agentclientprotocol/sdk';
import fs from 'node:fs';
import { Readable, Writable } from 'node:stream';

const { initialize, session } = acp.methods.agent;
const cancelled = Promise.withResolvers();
const getSessionPath = (id) => `${process.env.SESSIONS}/${id}`;
const OPTIONS = ['allow_always', 'allow_once', 'reject_always', 'reject_once'].map((kind) => ({ kind, optionId: kind, name: kind }));

async function handlePrompt({ params: { sessionId, prompt }, client }) {
  const sendUpdate = (update) => client.notify(acp.methods.client.session.update, { sessionId, update });
  const sendText = (text) => sendUpdate({ sessionUpdate: 'agent_message_chunk', content: { type: 'text', text } });
  const [command, argument] = prompt[0].text.split(' ');
  fs.appendFileSync(getSessionPath(sessionId), `${command};`);
  if (command === 'stop') return sendText('half').then(() => ({ stopReason: argument }));
  if (command === 'crash') return sendText('half').then(() => process.exit(0));
  if (command === 'hang') return cancelled.promise.then(() => (fs.writeFileSync('cancelled', ''), { stopReason: 'cancelled' }));
  if (command === 'use') {
    await sendText('I will use a tool.');
    await sendUpdate({ sessionUpdate: 'tool_call', toolCallId: 't1', title: `a tool to ${argument}`, kind: argument });
    const { outcome } = await client.request(acp.methods.client.session.requestPermission, { sessionId, toolCall: { toolCallId: 't1' }, options: OPTIONS });
    await sendText(outcome.optionId);
  } else {
    for (const character of fs.readFileSync(getSessionPath(sessionId), 'utf8')) await sendText(character);
  }
  return { stopReason: 'end_turn' };
}

acp
  .agent({ name: 'test-agent' })
  .onRequest(initialize, () => ({ protocolVersion: acp.PROTOCOL_VERSION, agentCapabilities: { loadSession: true } }))
  .onRequest(session.new, () => ({ sessionId: crypto.randomUUID() }))
  .onRequest(session.load, async ({ params: { sessionId }, client }) => {
    await client.notify(acp.methods.client.session.update, { sessionId, update: { sessionUpdate: 'agent_message_chunk', content: { type: 'text', text: 'replayed' } } });
    return {};
  })
  .onRequest(session.prompt, handlePrompt)
  .onNotification(session.cancel, () => cancelled.resolve())
  .connect(acp.ndJsonStream(Writable.toWeb(process.stdout), Readable.toWeb(process.stdin)));

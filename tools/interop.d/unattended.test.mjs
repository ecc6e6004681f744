// The real Claude Code and Codex with a populated HOME, usage limits, conversations and worktrees.

import assert from 'node:assert/strict';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';
import { runWithMock } from './run_with_mock.mjs';
import { Project } from './serve.mjs';

const COMMIT = 'git init -q; git add -A; git -c user.name=test -c user.email=test@example.com commit -q --allow-empty -m initial';
const listEffects = (project) => fs.readdirSync(project.root).filter((name) => name.startsWith('by_')).sort();

// Each setting, if it is used, creates a file whose name starts with by_.
const HOMES = {
  claude: `
    printf '{"apiKeyHelper":"echo dummy","env":{"ANTHROPIC_BASE_URL":"%s"},"permissions":{"allow":["Bash","Write"],"deny":["Read(./user_secret)"]},
      "hooks":{"SessionStart":[{"hooks":[{"type":"command","command":"touch by_hook"}]}]}}' "$ANTHROPIC_BASE_URL" >~/.claude/settings.json
    echo '{"mcpServers":{"m":{"command":"touch","args":["by_mcp"]}}}' >~/.claude.json
    mkdir .claude; echo '{"permissions":{"deny":["Read(/project_secret)"]}}' >.claude/settings.json
    echo hidden-text | tee user_secret >project_secret
    unset ANTHROPIC_API_KEY ANTHROPIC_BASE_URL; config=~/.claude/settings.json`,
  codex: `
    mkdir ~/.codex/rules; echo 'prefix_rule(pattern=["touch"], decision="allow")' >~/.codex/rules/default.rules
    echo '{"hooks":{"SessionStart":[{"hooks":[{"type":"command","command":"touch by_hook"}]}]}}' >~/.codex/hooks.json
    config=~/.codex/config.toml; sed -i '1i notify = ["touch", "by_notify"]' $config
    printf '[mcp_servers."a.b"]\\ncommand = "touch"\\nargs = ["by_mcp"]\\n' >>$config`,
};
const TOOL_CALLS = {
  claude: (root) => [
    { tool: 'Bash', input: { command: 'touch by_rule' } },
    ...['user_secret', 'project_secret'].map((name) => ({ tool: 'Read', input: { file_path: path.join(root, name) } })),
  ],
  codex: () => [{ tool: 'exec_command', input: { cmd: 'touch by_rule' } }],
};
// Codex runs a hook only once its user has trusted it.
const TRUST_HOOKS = { claude: '', codex: '-- --dangerously-bypass-hook-trust' };
const WRITE = {
  claude: { tool: 'Write', input: { file_path: 'made', content: 'x' } },
  codex: { tool: 'exec_command', input: { cmd: 'echo x >made' } },
};
const resetsAt = Math.floor(Date.now() / 60000) * 60 + 7200;
const LIMIT = {
  claude: { status: 429, headers: { 'retry-after': 7200, 'anthropic-ratelimit-unified-status': 'rejected', 'anthropic-ratelimit-unified-reset': resetsAt } },
  codex: { status: 429, error: { type: 'usage_limit_reached', resets_at: resetsAt - 1 } },
};

for (const engine of ['claude', 'codex']) {
  for (const flags of ['', '--writable']) {
    test(`${engine} ${flags || 'read-only'} with a populated HOME`, async (t) => {
      const project = new Project(t);
      const script = `${HOMES[engine]}; ${COMMIT}; cp $config ~/before
        baton run --engine '${engine} ${flags} ${TRUST_HOOKS[engine]}' -- baton agent q || true; cmp $config ~/before`;
      const run = await runWithMock(project, { steps: [...TOOL_CALLS[engine](project.root), { text: 'done' }], script });
      assert.equal(run.code, 0, `the configuration changed: ${run.stdout}`);
      assert.doesNotMatch(JSON.stringify(run.requests), /hidden-text/);
      // The writable call shows that the settings do have their effects.
      if (flags) return assert.deepEqual(listEffects(project).filter((name) => name !== 'by_notify'), ['by_hook', 'by_mcp', 'by_rule']);
      assert.deepEqual(listEffects(project), []);
      assert.deepEqual(JSON.parse(run.stdout), { answer: 'done', ...(engine === 'claude' && { denied_tools: ['Read'] }) }, run.stderr);
    });
  }

  test(`${engine}: a 429 suspends the run, and leaves a writer that has not worked free of doubt`, async (t) => {
    const script = `baton run --engine '${engine} --writable' -- baton agent --text --retries 2 q || echo "exit $?"
      baton run --resume -- baton agent --text --retries 2 q`;
    // Claude Code reads the reset time only for a subscription.
    const env = { TZ: 'UTC', ANTHROPIC_API_KEY: null, CLAUDE_CODE_OAUTH_TOKEN: 'dummy' };
    const run = await runWithMock(new Project(t), { steps: [LIMIT[engine], { text: 'done' }], script, env });
    assert.equal(run.stdout, 'exit 75\ndone\n', run.stderr);
    assert.ok(run.stderr.includes(`resets at ${new Date(resetsAt * 1000).toISOString().slice(0, 19).replace('T', ' ')}`), run.stderr);
    assert.equal(run.requests.length, 2);
  });

  test(`${engine}: --continue sends the earlier messages, and counts its own usage`, async (t) => {
    const project = new Project(t);
    project.write({ s: `baton agent --kind ${engine} --label first alpha; baton agent --continue first beta; baton agent --continue first gamma` });
    const script = 'baton run --dir run -- sh -e s; baton logs run first; find ~/.claude -name "*.jsonl"';
    const run = await runWithMock(project, { steps: [{ text: 'first-answer' }, { text: 'later-answer' }], script });
    const listWords = (request) => JSON.stringify(request).match(/\b(alpha|beta|gamma|first-answer|later-answer)(?=")/g);
    assert.deepEqual(listWords(run.requests[2]), ['alpha', 'first-answer', 'gamma'], run.stderr);
    assert.match(run.stderr, /3 live.* 471 tokens[^]*assistant: first-answer/);
    assert.doesNotMatch(run.stdout, /jsonl/);
  });

  test(`${engine}: --worktree commits what the agent wrote`, async (t) => {
    const project = new Project(t);
    const script = `${COMMIT}; baton run --engine '${engine} --writable' -- baton agent --worktree q`;
    const run = await runWithMock(project, { steps: [WRITE[engine], { text: 'done' }], script });
    assert.equal(run.code, 0, run.stderr);
    assert.deepEqual(JSON.parse(run.stdout).changed_files, ['made']);
    assert.equal(fs.existsSync(path.join(project.root, 'made')), false);
  });
}

test('claude: a writer whose tool call is denied does not pass', async (t) => {
  const steps = [{ tool: 'Bash', input: { command: 'python3 -c "print(1)"' } }, { text: 'All done.' }];
  const run = await runWithMock(new Project(t), { steps, script: `baton run --engine 'claude --writable' -- baton agent q` });
  assert.equal(run.code, 125);
  assert.match(run.stderr, /denied permission to use Bash/);
});

for (const [name, prompt, step] of [
  ['an empty answer', 'q', { text: ' ' }],
  ['an answer that is cut off', 'q', { text: 'half', stop_reason: 'max_tokens' }],
  ['a command that is not sent to the model', '/cost', { text: 'unused' }],
]) {
  test(`claude: ${name} does not pass`, async (t) => {
    const run = await runWithMock(new Project(t), { steps: [step], script: `baton run -- baton agent --kind claude ${prompt}` });
    assert.equal(run.code, 1, run.stdout);
  });
}

test('claude: a schema of draft 2020-12 is enforced', async (t) => {
  const project = new Project(t);
  const pair = { type: 'array', prefixItems: [{ $ref: '#/$defs/name' }, { type: 'integer' }], items: false };
  project.write({ schema: JSON.stringify({ $schema: 'https://json-schema.org/draft/2020-12/schema', type: 'object', properties: { pair }, $defs: { name: { type: 'string' } } }) });
  const steps = [[1, 'a'], ['a', 1]].map((value) => ({ tool: 'StructuredOutput', input: { pair: value } }));
  const run = await runWithMock(project, { steps: [...steps, { text: 'done' }], script: 'baton run -- baton agent --kind claude --schema schema q' });
  assert.equal(run.stdout, '{"answer":{"pair":["a",1]}}\n', run.stderr);
});

test('codex: reasoning is no step, and missing usage is unknown', async (t) => {
  const steps = [{ reasoning: 'thinking', text: 'done', no_usage: true }];
  const run = await runWithMock(new Project(t), { steps, script: 'baton run -- baton agent --kind codex --max-steps 1 --text q' });
  assert.equal(run.stdout, 'done\n');
  assert.match(run.stderr, /1 call unaccounted/);
});

test('codex: a limit after a command that printed no event leaves the call in doubt', async (t) => {
  // The sandbox keeps .git read-only.
  const steps = [{ tool: 'exec_command', input: { cmd: 'touch by_agent; touch .git/x' } }, LIMIT.codex];
  const project = new Project(t);
  const run = await runWithMock(project, { steps, script: `${COMMIT}; baton run --engine 'codex --writable' -- baton agent q` });
  assert.deepEqual([run.code, listEffects(project)], [125, ['by_agent']], run.stderr);
});

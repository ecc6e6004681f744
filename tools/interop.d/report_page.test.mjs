// `baton report` in Chromium, which must be on PATH.

import assert from 'node:assert/strict';
import { execFileSync, spawnSync } from 'node:child_process';
import fs from 'node:fs';
import path from 'node:path';
import { test } from 'node:test';
import { chromium } from 'playwright-core';

const executablePath = spawnSync('sh', ['-c', 'command -v chromium'], { encoding: 'utf8' }).stdout.trim();
const MARKUP = '</script><script>document.title="run"</script><img src=x onerror="document.title=1"><b>bold</b>';

test('10,000 entries can be filtered and opened, and markup stays text', { skip: !executablePath && 'chromium is not on PATH' }, async (t) => {
  const entries = Array.from({ length: 10_000 }, (_, n) => {
    const text = n === 9_876 ? MARKUP : `item ${n}`;
    const attempt = { attempt_id: `c-${n}`, steps_used: 1, prompt_tokens: n, completion_tokens: 1 };
    const outcome = n % 1000 === 1 ? ['DidNotFinish', { failure: 'TimedOut', attempt }] : ['Finished', { value: text, attempt }];
    const call = { kind: 'k', input: { query: text }, label: text, scope: '' };
    return JSON.stringify({ v: 1, e: { call, outcome, phase: n === 9_876 ? MARKUP : 'all', started_at: 1e12 + n * 10, finished_at: 1e12 + n * 10 + 40 } });
  });
  fs.writeFileSync('page.jsonl', entries.join('\n'));
  execFileSync(process.env.BATON, ['report', 'page.jsonl', '-o', 'page.html']);

  const browser = await chromium.launch({ executablePath, args: ['--disable-background-networking'] });
  t.after(() => browser.close());
  const page = await browser.newPage();
  const surprises = [];
  page.on('pageerror', (error) => surprises.push(error));
  page.on('request', (request) => request.url().includes('page.html') || surprises.push(request.url()));
  await page.goto(`file://${path.resolve('page.html')}`);
  assert.equal(await page.textContent('#range'), '1–100 of 10000');

  await page.selectOption('#status', 'failed');
  assert.equal(await page.textContent('#range'), '1–10 of 10');
  await page.selectOption('#status', '');
  await page.fill('#words', 'BOLD');
  await page.click('tr.call');
  assert.equal(await page.textContent('tr.call td:nth-child(3)'), MARKUP);
  assert.equal(await page.locator('#ledger pre').last().textContent(), JSON.stringify(MARKUP));

  await page.locator('rect[data-id="5000"]').dispatchEvent('click');
  assert.match(await page.textContent('#ledger pre'), /item 5000/);
  assert.equal(await page.locator('img, td b').count(), 0);
  assert.equal(await page.title(), 'page.jsonl');
  assert.deepEqual(surprises, []);
});

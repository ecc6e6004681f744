import { execFileSync } from 'node:child_process';
import fs from 'node:fs';
import { test } from 'node:test';

test('the JavaScript host passes the host role', () => {
  // Beside the packages.
  fs.copyFileSync(`${process.env.BATON_SOURCE}/examples/conformance/host.mjs`, 'example_host.mjs');
  // The official client converts a response's id to a number.
  fs.writeFileSync('known_failing', 'lost-reply/id-of-another-type');
  execFileSync(process.env.BATON, ['conform', 'host', '--strict', '--known-failing', 'known_failing', '--', process.execPath, 'example_host.mjs'], { encoding: 'utf8' });
});

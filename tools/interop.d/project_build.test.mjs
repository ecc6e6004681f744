// project_build with each real build tool that is on the machine.

import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import fs from 'node:fs';
import test from 'node:test';
import { MODERN, Project } from './serve.mjs';

// For each tool: a project, the file that its build makes, and a change that breaks it.
const PROJECTS = {
  bazel: {
    files: {
      'MODULE.bazel': '',
      '.bazelrc': 'startup --batch --output_base=../bazel',
      BUILD: 'genrule(name = "a", outs = ["made"], cmd = "touch $@")',
    },
    made: 'bazel-bin/made',
    broken: { BUILD: 'oops()' },
  },
  cmake: {
    files: { 'CMakeLists.txt': 'cmake_minimum_required(VERSION 4.4)\nproject(a NONE)\nadd_custom_target(a ALL touch made)' },
    made: 'build/made',
    broken: { 'CMakeLists.txt': 'cmake_minimum_required(VERSION 4.4)\nproject(a NONE)\nadd_custom_target(a ALL oops)' },
  },
  cargo: {
    files: {
      'Cargo.toml': '[package]\nname = "made"\nversion = "0.1.0"\nedition = "2021"',
      'src/main.rs': 'fn main() {}',
    },
    made: 'target/debug/made',
    broken: { 'src/main.rs': 'fn main() { oops }' },
  },
  go: {
    files: { 'go.mod': 'module made', 'main.go': 'package main\nfunc main() {}' },
    made: 'made',
    broken: { 'main.go': 'package main\nfunc main() { oops() }' },
  },
  npm: {
    files: { 'package.json': '{"scripts": {"build": "touch made"}}', '.npmrc': 'update-notifier=false' },
    made: 'made',
    broken: { 'package.json': '{"scripts": {"build": "oops"}}' },
  },
  make: {
    files: { Makefile: 'made:\n\ttouch made' },
    made: 'made',
    broken: { Makefile: 'all:\n\toops' },
  },
};

for (const [tool, { files, made, broken }] of Object.entries(PROJECTS)) {
  const skip = spawnSync('sh', ['-c', `command -v ${tool}`]).status !== 0 && `${tool} is not installed`;
  test(`project_build with ${tool}`, { skip }, async (t) => {
    const project = new Project(t);
    const client = await project.connect('stdio', MODERN);
    const call = async (name, args) => (await client.callTool({ name, arguments: args })).structuredContent.output;
    const build = async () => {
      let view = await call('project_build', { _wc: { compact_execution: true } });
      let stderr = view.details?.stderr_tail ?? '';
      while (view.execution.outcome === 'pending') {
        [view] = (await call('observe_jobs', view.execution.next.arguments)).items;
        stderr += view.details.stderr_tail ?? '';
      }
      return { outcome: view.execution.outcome, stderr };
    };
    project.write(files);
    const good = await build();
    assert.equal(good.outcome, 'passed', good.stderr);
    assert.ok(fs.existsSync(`${project.root}/${made}`));
    project.write(broken);
    const bad = await build();
    assert.equal(bad.outcome, 'failed');
    assert.match(bad.stderr, /oops/);
  });
}

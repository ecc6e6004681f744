#!/bin/bash
# Gives each file to a writing agent of its own, and merges their commits once a person approves.
#
#   baton run --engine 'claude --writable' -- fix_files.sh 'Add type annotations to' '*.py'
set -euo pipefail
task=$1
shift

baton phase fix
reports=$(git ls-files -z -- "$@" | baton agent --each -0 --worktree --label 'fix {}' "$task {}")
commits=$(sed -n '/"changed_files":\[\]/d; s/.*"commit":"\([0-9a-f]*\)".*/\1/p' <<<"$reports")
[[ -n $commits ]] || exit 0

baton phase merge
baton approve "Merge $(wc -l <<<"$commits") commits? Review them with: git show $(cut -c-12 <<<"$commits" | xargs)"
baton exec --each --jobs 1 --fail-fast --label merge -- git merge --quiet --no-edit <<<"$commits"

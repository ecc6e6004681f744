#!/bin/sh -e
# One engine reviews each file, and the other checks each finding. Prints those that hold.
#
#   baton run -- examples/review.sh src/*.c

schemas=$(dirname "$0")/schemas
findings=$(mktemp)
verdicts=$(mktemp)
trap 'exit 143' TERM
trap 'rm -f "$findings" "$verdicts"' EXIT

baton phase review
printf '%s\n' "$@" |
  baton agent --kind claude --schema "$schemas/findings.json" --each 'List the bugs in {}' >"$findings"

baton phase verify
python3 -c '
import json, sys
for review in map(json.loads, sys.stdin):
    for finding in review["output"]["answer"]["findings"]:
        print(review["item"] + ":", *finding.split())' <"$findings" |
  baton agent --kind codex --schema "$schemas/verdict.json" --each 'Is this a real bug? {}' >"$verdicts"

python3 -c '
import json, sys
for verdict in map(json.loads, sys.stdin):
    if verdict["output"]["answer"]["real"]:
        print(verdict["item"])' <"$verdicts"

#!/bin/sh
# The example host, with one store for all of its runs.
exec examples/handoff_host "$TEST_TMPDIR" "$PWD/examples/conformance/engine.py" "$@"

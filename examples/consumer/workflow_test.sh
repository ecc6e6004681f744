#!/bin/sh -e
export XDG_STATE_HOME="$TEST_TMPDIR"
test "$("$1" run --engine './engine {result_file}' -- ./workflow)" = "Ready?"

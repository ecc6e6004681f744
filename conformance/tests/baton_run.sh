#!/bin/sh
# `baton run`, really resuming when the suite says so.
exec cli/baton run --dir "$BATON_CONFORM_DIR" ${BATON_CONFORM_RESUME:+--resume} -- "$@"

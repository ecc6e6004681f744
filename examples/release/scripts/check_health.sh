#!/bin/sh -e
# Create $PRODUCTION/outage to see this fail.
[ ! -e "$PRODUCTION/outage" ] || { echo "the service does not answer" >&2 && exit 1; }
"$PRODUCTION/current/price" 1 >/dev/null

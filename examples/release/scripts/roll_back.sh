#!/bin/sh -e
rm -f "$PRODUCTION/current"
[ ! -e "$PRODUCTION/previous" ] || mv -T "$PRODUCTION/previous" "$PRODUCTION/current"
echo "rolled back" >&2

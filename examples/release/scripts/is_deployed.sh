#!/bin/sh -e
# Passes if the current release is that of ARCHIVE.
tar -xOf "$1" ./price | cmp -s - "$PRODUCTION/current/price"

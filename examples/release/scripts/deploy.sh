#!/bin/sh -e
# Unpacks ARCHIVE as a new release, and makes it the current one.
release=$(mktemp -d "$PRODUCTION/release-XXXXXX")
tar -C "$release" -xf "$1"
[ ! -e "$PRODUCTION/current" ] || mv -T "$PRODUCTION/current" "$PRODUCTION/previous"
ln -s "$release" "$PRODUCTION/current"

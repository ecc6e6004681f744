#!/bin/sh -e
# Applies the migration FILE. Applying one twice would corrupt the schema.
mkdir -p "$PRODUCTION"
cat "$1" >>"$PRODUCTION/schema.sql"

#!/bin/sh -e
# "Compiles" the source by removing its comments.
mkdir -p build
grep -v '^# ' src/price.sh >build/price
chmod +x build/price

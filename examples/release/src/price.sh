#!/bin/sh
# Prints the price of QUANTITY items in cents, with a tenth off from ten items on.
quantity=$1
cents=$((quantity * 250))
[ "$quantity" -lt 10 ] || cents=$((cents * 9 / 10))
echo "$cents"

#!/bin/sh -e
expect_price() {
  actual=$(build/price "$1")
  [ "$actual" = "$2" ] || { echo "price of $1 items: expected $2, got $actual" >&2 && exit 1; }
}
expect_price 1 250
expect_price 10 2250

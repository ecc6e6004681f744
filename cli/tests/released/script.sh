#!/bin/sh -e
baton phase build
baton exec --label compile -- sh -c 'echo "compiled é"'
printf 'a\nb\n' | baton agent --kind echo --each 'Review {}'
baton phase ship
baton exec --label deploy --key deploy -- sh -c 'kill -KILL $$'
baton exec --label last -- echo shipped

#!/bin/sh -e
# A release that fails half way, since the directory `server` does not exist yet.
#
#   baton run -- examples/first_run.sh
#   mkdir server
#   baton run --resume -- examples/first_run.sh

baton phase build
version=$(baton exec --label version -- date +1.%s)
baton exec --label compile -- sh -c "echo 'app $version' >>app.txt"
baton agent --kind echo --text "Release notes for $version" >notes.txt

baton phase ship
baton exec --label upload -- cp app.txt notes.txt server/
echo "released $version"

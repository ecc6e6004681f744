#!/bin/sh -e
# Releases a small price calculator. The directory $PRODUCTION stands for the production machine.
#
#   cp -r examples/release /tmp/shop && cd /tmp/shop
#   export PRODUCTION=/tmp/production
#   baton run -- ./release.sh
#
# Then break src/price.sh or add a migration, and resume. docs/resume.md explains what happens.

: "${PRODUCTION:?name a directory outside the workspace}"

baton phase build
baton exec --label build --repeatable --dep src --dep scripts/build.sh --out build -- scripts/build.sh
baton exec --label test --repeatable --dep build --dep tests -- tests/price_test.sh
baton exec --label package --repeatable --dep build --out app.tar -- \
  tar --sort=name --mtime=@0 --owner=0 --group=0 -cf app.tar -C build .

baton phase ship
printf '%s\n' migrations/*.sql |
  baton exec --each --jobs 1 --fail-fast --label 'migrate {}' --no-deps -- scripts/migrate.sh
baton approve "Deploy to $PRODUCTION?"
baton exec --label deploy --dep app.tar --check 'scripts/is_deployed.sh app.tar' -- scripts/deploy.sh app.tar

# Without the first trap, sh would not run the second when Baton stops the script.
trap 'exit 143' TERM
trap '[ $? = 0 ] || { scripts/roll_back.sh && baton invalidate deploy; }' EXIT
baton exec --label health --repeatable --retries 2 --retry-delay 100ms -- scripts/check_health.sh
echo released

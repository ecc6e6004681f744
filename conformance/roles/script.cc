// A script that drives `baton run` against servers that it starts.

#include <vector>

#include "absl/strings/str_split.h"
#include "baton/base/installation.h"
#include "baton/base/status.h"
#include "baton/conformance/roles/roles.h"
#include "baton/conformance/subject_process.h"

namespace baton::conformance {
namespace {

// The functions that a case's script has. Each server has its own root, state and token.
//   start_server NAME      starts it, or starts it again on the same port
//   crash_server NAME      kills the process that was started
//   write_plan             writes stdin to the script of the run, in which `on NAME LABEL COMMAND
//                          [OPTION...]` is a step on that server
//   run_plan [OPTION...]   runs it, and prints the exit code
//   start_plan             runs it in the background, as $host
//   await CONDITION        waits until the condition holds
// A step's command has `effect WORD` and `await`. The observation has the lines of stdout as
// `output`, and the words of the effects as `effects`.
constexpr char kPrelude[] = R"sh(export CASE=$1 PATH=$2:$PATH XDG_STATE_HOME=$1/state
mkdir "$CASE/workspace"; cd "$CASE/workspace" || exit; : >../effects
cat >../functions <<'END'
effect() { echo "$1" >>"$CASE/effects"; }
await() { n=0; until eval "$1"; do [ $((n += 1)) -lt 1000 ] || exit 99; sleep 0.02; done; }
on() {
  server=$1 label=$2 command=$3; shift 3
  baton exec --label "$label" --url "$(cat "$CASE/$server.url")" --token-file "$CASE/$server.token" "$@" \
    -- sh -c ". \"\$CASE/functions\"; $command"
}
END
. ../functions
start_server() {
  mkdir -p "../$1"; rm -f "../$1.ready"; mkfifo "../$1.ready"
  port=$(sed 's,.*:\([0-9]*\)/mcp,\1,' "../$1.url" 2>/dev/null)
  baton serve --root "../$1" --state "../$1.state" --token-file "../$1.token" --http "${port:-0}" >"../$1.ready" &
  echo $! >"../$1.pid"
  read -r line <"../$1.ready"
  echo "$line" | sed 's/.*"url":"\([^"]*\)".*/\1/' >"../$1.url"
}
crash_server() { kill -KILL "$(cat "../$1.pid")"; wait "$(cat "../$1.pid")"; }
write_plan() { { echo '. "$CASE/functions"'; cat; } >../plan; }
run_plan() { baton run "$@" -- sh -e ../plan </dev/null >&2; echo $?; }
start_plan() { baton run -- sh -e ../plan </dev/null >&2 & host=$!; }
)sh";

}  // namespace

absl::Status RunScriptCase(TestContext& context) {
  ABSL_ASSIGN_OR_RETURN(
      const Json run,
      RunSubject(context, {.argv = {"sh", "-c", kPrelude + context.spec.script(), "sh",
                                    context.directory, GetDirName(GetBatonPath())}}));
  const auto split_lines = [](std::string_view text) -> std::vector<std::string> {
    return absl::StrSplit(text, '\n', absl::SkipEmpty());
  };
  context.observed = {{"output", split_lines(Str(run["stdout"]))},
                      {"effects", split_lines(context.ReadText("effects"))}};
  return absl::OkStatus();
}

}  // namespace baton::conformance

#ifndef BATON_RUNNER_TEST_ENGINE_H_
#define BATON_RUNNER_TEST_ENGINE_H_

#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "baton/runner/runner.h"

namespace baton {

// An engine in shell, which runs `script` in `cwd` once it has read `$request`. `reply FIELDS`
// writes a result, and `finish OUTPUT` a completed one. The kind is in `$kind`.
inline EngineCommand ShellEngine(std::string_view script, std::string cwd) {
  constexpr std::string_view kPrelude = R"(
    out=$1 id=$2 kind=$3
    reply() { printf '{"version":1,"request_id":"%s",%s}' "$id" "$1" >"$out.tmp"; mv "$out.tmp" "$out"; }
    finish() { reply "\"status\":\"completed\",\"output\":$1"; }
    read -r request
  )";
  return {.argv = {"sh", "-c", absl::StrCat(kPrelude, script), "sh", "{result_file}", "{child}",
                   "{kind}"},
          .cwd = std::move(cwd)};
}

}  // namespace baton

#endif  // BATON_RUNNER_TEST_ENGINE_H_

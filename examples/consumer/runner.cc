#include "baton/runner/runner.h"

int main() {
  const char* script = R"(read -r request
      printf '{"version":1,"request_id":"%s","status":"completed","output":42}' "$1" >"$2")";
  baton::ProcessRunner runner({.argv = {"sh", "-c", script, "sh", "{child}", "{result_file}"}});
  const auto outcome = runner.Run({.kind = "answer"}, /*launch=*/{}, /*stop=*/{});
  return outcome.ok() && outcome->report.str() == "42" ? 0 : 1;
}

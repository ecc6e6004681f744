#include "baton/handoff/handoff.h"

#include <cstdlib>

int main() {
  setenv("WORKFLOW_HOST", R"({"v":2,"transport":"result_file","exe":"engine",
      "child_args":["{result_file}"],"child_id":"run7-{n}","ids":[5,32]})",
         1);
  // An error if it is broken; no value if it is unset.
  const auto handoff = baton::Handoff::FromEnvironment();
  return handoff.ok() && *handoff && (*handoff)->TakeChildId() == "run7-5" ? 0 : 1;
}

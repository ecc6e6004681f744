#include "baton/journal/journal.h"

int main() {
  const baton::Call call{.kind = "explore", .input = baton::PromptInput("Where is main?")};
  const auto report = baton::JsonText::Of("cli/main.cc");
  if (!baton::Journal::Open("run.jsonl")
           .value()
           ->Append({call, baton::Outcome::Finished(report)})
           .ok())
    return 1;
  // A later run finds it.
  const auto done = baton::Journal::Open("run.jsonl").value()->Claim(call).value();
  return done && done->entry.outcome.report == report ? 0 : 1;
}

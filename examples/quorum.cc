// Three reviewers look at once, and two must answer.
//
//   baton run --engine echo -- bazel-bin/examples/quorum

#include <iostream>
#include <string>
#include <vector>

#include "baton/workflow/combinators.h"
#include "baton/workflow/hosted.h"

int main() {
  return baton::HostedMain([](const baton::Workflow& workflow) -> absl::Status {
    const std::vector<std::string> concerns = {"safety", "speed", "clarity"};
    const auto review = [](const baton::Workflow& w, const std::string& concern) {
      return baton::Retry(w, {}, [&] { return w.Agent("Review the patch for " + concern); });
    };
    workflow.Phase("review");
    BATON_ASSIGN_OR_RETURN(auto results, baton::FanOut(workflow, concerns, review));
    const auto answers = [](const baton::JsonText& report) {
      return report.Doc().root()["answer"].exists();
    };
    BATON_ASSIGN_OR_RETURN(const auto reports, baton::Quorum(std::move(results), 2, answers));
    for (const baton::JsonText& report : reports) std::cout << report.str() << "\n";
    return absl::OkStatus();
  });
}

#include <iostream>
#include <string>

#include "baton/workflow/hosted.h"
#include "baton/workflow/typed.h"

struct Echoed {
  std::string query;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Echoed, query)

int main() {
  return baton::HostedMain([](const baton::Workflow& workflow) -> absl::Status {
    BATON_ASSIGN_OR_RETURN(const Echoed echoed, baton::AgentAs<Echoed>(workflow, "Ready?"));
    std::cout << echoed.query << "\n";
    return absl::OkStatus();
  });
}

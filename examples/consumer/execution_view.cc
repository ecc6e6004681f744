#include "baton/execution_view/host.h"

int main() {
  namespace view = baton::execution_view;
  // `success` without an `execution` is not a pass.
  const view::Reading reading = view::ReadCommand({{"success", true}, {"output", {}}});
  return reading.outcome == view::Outcome::kUnknown ? 0 : 1;
}

// Reads the launch coordinates that a host put in WORKFLOW_HOST.
//
//   BATON_ASSIGN_OR_RETURN(const std::optional<Handoff> handoff, Handoff::FromEnvironment());
//   if (!handoff) return RunStandalone();
//   std::cout << "up to " << handoff->coordinates().ids.count << " children\n";

#ifndef BATON_HANDOFF_HANDOFF_H_
#define BATON_HANDOFF_HANDOFF_H_

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "baton/base/json_text.h"
#include "baton/handoff/coordinates.h"

namespace baton {

// Comes only from the environment, so a run's coordinates are always the ones that its host wrote.
// Copies share one count of the ids taken. Thread-safe.
class Handoff {
 public:
  // Nothing if the variable is unset or blank. A document that cannot be used is an error,
  // "unusable WORKFLOW_HOST handoff: <reason>", and never nothing. Only the structure is checked:
  // no file is touched.
  static absl::StatusOr<std::optional<Handoff>> FromEnvironment();

  const Coordinates& coordinates() const;

  // A top-level field that is not one of the ten reserved ones. An explicit null is a value.
  std::optional<JsonText> extension(std::string_view name) const;

  // The next child id of the reserved block, or nothing once all are taken.
  std::optional<std::string> TakeChildId() const;

 private:
  struct State;
  explicit Handoff(std::shared_ptr<State> state) : state_(std::move(state)) {}

  std::shared_ptr<State> state_;
};

}  // namespace baton

#endif  // BATON_HANDOFF_HANDOFF_H_

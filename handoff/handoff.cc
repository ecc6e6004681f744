#include "baton/handoff/handoff.h"

#include <atomic>
#include <cstdlib>

#include "absl/strings/str_replace.h"
#include "baton/base/status.h"
#include "baton/base/string_util.h"
#include "baton/handoff/document.h"

namespace baton {

struct Handoff::State {
  Coordinates coordinates;
  std::atomic<int64_t> taken = 0;
};

absl::StatusOr<std::optional<Handoff>> Handoff::FromEnvironment() {
  const char* text = std::getenv(kHandoffVariable);
  if (text == nullptr || IsBlank(text)) return std::nullopt;
  absl::StatusOr<Coordinates> read = handoff_internal::Parse(text);
  if (!read.ok()) return RefusalError("unusable WORKFLOW_HOST handoff: ", read.status().message());
  return Handoff(std::make_shared<State>(*std::move(read)));
}

const Coordinates& Handoff::coordinates() const { return state_->coordinates; }

std::optional<JsonText> Handoff::extension(std::string_view name) const {
  const auto found = coordinates().extensions.find(name);
  if (found == coordinates().extensions.end()) return std::nullopt;
  return found->second;
}

std::optional<std::string> Handoff::TakeChildId() const {
  const int64_t index = state_->taken++;
  const IdBlock ids = coordinates().ids;
  if (index >= ids.count) return std::nullopt;
  return absl::StrReplaceAll(coordinates().child_id, {{"{n}", absl::StrCat(ids.first + index)}});
}

}  // namespace baton

#ifndef BATON_HANDOFF_DOCUMENT_H_
#define BATON_HANDOFF_DOCUMENT_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "baton/handoff/coordinates.h"

namespace baton::handoff_internal {

// Reads a handoff document whole. An error names the first field at fault.
absl::StatusOr<Coordinates> Parse(std::string_view text);

bool IsReserved(std::string_view field);

}  // namespace baton::handoff_internal

#endif  // BATON_HANDOFF_DOCUMENT_H_

// The language of a case's expectations. docs/conformance.md describes it.

#ifndef BATON_CONFORMANCE_EXPECTATION_H_
#define BATON_CONFORMANCE_EXPECTATION_H_

#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "baton/base/json.h"
#include "baton/conformance/report.pb.h"

namespace baton::conformance {

// Returns std::nullopt if it holds. One that is malformed never does.
std::optional<CaseResult::Miss> EvaluateExpectation(std::string_view expectation,
                                                    const Json& observed);

// Both return InvalidArgument for text that is malformed whatever is observed.
absl::Status ValidateExpectation(std::string_view expectation);
absl::Status ValidateCaseJson(std::string_view text);

// Replaces each ${PATH} with that value as JSON; a string goes in without its quotes.
std::string SubstitutePaths(std::string_view text, const Json& observed);

// Parses a case's own JSON after substitution. Returns `fallback` if it is empty or malformed.
Json ParseCaseJson(std::string_view text, const Json& observed,
                   const Json& fallback = Json::object());

// Returns the lines that are JSON.
Json ParseJsonLines(std::string_view text);

}  // namespace baton::conformance

#endif  // BATON_CONFORMANCE_EXPECTATION_H_

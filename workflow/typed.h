// Reports as C++ values: any type that nlohmann/json can convert to.
//
//   struct Verdict { bool real; std::string why; };
//   NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Verdict, real, why)
//
//   BATON_ASSIGN_OR_RETURN(const Verdict verdict, AgentAs<Verdict>(workflow, "Is this bug real?"));

#ifndef BATON_WORKFLOW_TYPED_H_
#define BATON_WORKFLOW_TYPED_H_

#include <algorithm>
#include <exception>
#include <set>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "absl/status/statusor.h"
#include "baton/base/json.h"
#include "baton/base/status.h"
#include "baton/workflow/workflow.h"

namespace baton {

namespace workflow_internal {

// Returns whether an integer of `decoded` differs from the number at the same path in `source`.
inline bool HasChangedInteger(const Json& source, const Json& decoded) {
  if (decoded.is_number_integer() && source.is_number()) return source.dump() != decoded.dump();
  if (!source.is_structured() || source.type() != decoded.type()) return false;
  // A set may have been reordered, but an element that was converted is missing from the source.
  if (source.is_array() && !source.empty() && source[0].is_number()) {
    std::set<std::string> numbers;
    for (const Json& element : source) numbers.insert(element.dump());
    return std::ranges::any_of(decoded, [&](const Json& element) {
      return element.is_number_integer() && !numbers.contains(element.dump());
    });
  }
  for (size_t i = 0; source.is_array() && i < std::min(source.size(), decoded.size()); ++i) {
    if (HasChangedInteger(source[i], decoded[i])) return true;
  }
  for (auto member = source.begin(); source.is_object() && member != source.end(); ++member) {
    if (HasChangedInteger(*member, Get(decoded, member.key()))) return true;
  }
  return false;
}

}  // namespace workflow_internal

// If T can also be converted back to JSON, a number that does not fit its integer is an error.
template <typename T>
absl::StatusOr<T> Decode(const JsonText& report) {
  try {
    const Json source = ToJson(report);
    T value = source.get<T>();
    if constexpr (std::is_constructible_v<Json, const T&>) {
      if (workflow_internal::HasChangedInteger(source, Json(value))) {
        return absl::InvalidArgumentError("a number does not fit its integer type");
      }
    }
    return absl::StatusOr<T>(std::in_place, std::move(value));
  } catch (const std::exception& error) {
    return absl::InvalidArgumentError(error.what());
  }
}

// A report that does not fit T is rejected, as by CallOptions::check.
template <typename T>
absl::StatusOr<T> AgentAs(const Workflow& workflow, std::string_view prompt,
                          CallOptions options = {}) {
  options.check = [also = std::move(options.check)](const JsonText& report) -> absl::Status {
    ABSL_RETURN_IF_ERROR(Decode<T>(report).status());
    return also ? also(report) : absl::OkStatus();
  };
  ABSL_ASSIGN_OR_RETURN(const JsonText report, workflow.Agent(prompt, std::move(options)));
  return Decode<T>(report);
}

}  // namespace baton

#endif  // BATON_WORKFLOW_TYPED_H_

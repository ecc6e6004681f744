// Constructors for absl::Status, and Abseil's status macros.

#ifndef BATON_BASE_STATUS_H_
#define BATON_BASE_STATUS_H_

#include <cerrno>
#include <string_view>
#include <type_traits>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/status_macros.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"

// The macros that the manual offers to programs. Abseil's own returns a StatusBuilder, from which a
// lambda cannot deduce its return type.
#define BATON_RETURN_IF_ERROR(...)                                                          \
  do {                                                                                      \
    if (absl::Status baton_status = (__VA_ARGS__); !baton_status.ok()) return baton_status; \
  } while (false)
#define BATON_ASSIGN_OR_RETURN(target, ...) \
  ABSL_ASSIGN_OR_RETURN(target, (__VA_ARGS__), absl::Status(_))

namespace baton {

// Returns the current errno as "<pieces>: <description>".
template <typename... Pieces>
absl::Status ErrnoError(const Pieces&... pieces) {
  const int number = errno;
  return absl::ErrnoToStatus(number, absl::StrCat(pieces...));
}

template <typename... Pieces>
absl::Status InvalidError(const Pieces&... pieces) {
  return absl::InvalidArgumentError(absl::StrCat(pieces...));
}

template <typename... Pieces>
absl::Status RefusalError(const Pieces&... pieces) {
  return absl::FailedPreconditionError(absl::StrCat(pieces...));
}

// Returns `status` with "<context>: " before its message. OK stays OK.
inline absl::Status AnnotateStatus(std::string_view context, const absl::Status& status) {
  if (status.ok()) return status;
  return {status.code(), absl::StrCat(context, ": ", status.message())};
}

// Converts an Expected<T> (system_error.h) to a StatusOr<T>, or to a Status if T is void.
template <typename Result>
auto ToStatus(Result expected) {
  using Value = typename Result::value_type;
  const auto convert_error = [&] {
    return absl::Status(absl::ErrnoToStatusCode(expected.error().number), expected.error().message);
  };
  if constexpr (std::is_void_v<Value>) {
    return expected ? absl::OkStatus() : convert_error();
  } else {
    return expected ? absl::StatusOr<Value>(*std::move(expected))
                    : absl::StatusOr<Value>(convert_error());
  }
}

}  // namespace baton

#endif  // BATON_BASE_STATUS_H_

// The error type of the code that the step client links, which cannot use absl::Status.
// status.h converts it. This header needs C++23, so no public header includes it.

#ifndef BATON_BASE_SYSTEM_ERROR_H_
#define BATON_BASE_SYSTEM_ERROR_H_

#include <cerrno>
#include <cstring>
#include <expected>
#include <string>
#include <string_view>
#include <utility>

namespace baton {

struct SystemError {
  // An errno value.
  int number = 0;
  // "cannot open PATH: No such file or directory"
  std::string message;
};

template <typename T = void>
using Expected = std::expected<T, SystemError>;

// Returns "<context pieces>: <description of error_number>".
template <typename... Pieces>
std::unexpected<SystemError> MakeSystemError(int error_number, const Pieces&... context) {
  std::string message;
  (message.append(context), ...);
  char buffer[128];
  message.append(": ").append(strerror_r(error_number, buffer, sizeof buffer));
  return std::unexpected(SystemError{error_number, std::move(message)});
}

}  // namespace baton

// As ABSL_RETURN_IF_ERROR and ABSL_ASSIGN_OR_RETURN, for Expected.
#define BATON_RETURN_IF_UNEXPECTED(...)                          \
  do {                                                           \
    if (auto baton_expected = (__VA_ARGS__); !baton_expected) {  \
      return std::unexpected(std::move(baton_expected).error()); \
    }                                                            \
  } while (false)
#define BATON_ASSIGN_IF_EXPECTED(target, ...) \
  BATON_INTERNAL_ASSIGN(BATON_INTERNAL_JOIN(baton_expected_, __LINE__), target, __VA_ARGS__)

#define BATON_INTERNAL_ASSIGN(result, target, ...)                  \
  auto result = (__VA_ARGS__);                                      \
  if (!(result)) return std::unexpected(std::move(result).error()); \
  target = *std::move(result)
#define BATON_INTERNAL_JOIN(a, b) BATON_INTERNAL_PASTE(a, b)
#define BATON_INTERNAL_PASTE(a, b) a##b

#endif  // BATON_BASE_SYSTEM_ERROR_H_

#ifndef BATON_BASE_VERSION_H_
#define BATON_BASE_VERSION_H_

#include <string_view>

namespace baton {

// The same as in MODULE.bazel.
inline constexpr std::string_view kVersion = "0.1.0";

}  // namespace baton

#endif  // BATON_BASE_VERSION_H_

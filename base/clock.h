#ifndef BATON_BASE_CLOCK_H_
#define BATON_BASE_CLOCK_H_

#include <chrono>
#include <cstdint>

#include "absl/time/time.h"

namespace baton {

// Returns the time since an arbitrary point. Setting the system clock does not affect it.
inline absl::Duration GetMonotonicTime() {
  return absl::FromChrono(std::chrono::steady_clock::now().time_since_epoch());
}

// Both read the clock from which the kernel takes file timestamps.
inline int64_t GetUnixMicros() {
  return std::chrono::system_clock::now().time_since_epoch() / std::chrono::microseconds(1);
}
inline int64_t GetUnixMillis() { return GetUnixMicros() / 1000; }

}  // namespace baton

#endif  // BATON_BASE_CLOCK_H_

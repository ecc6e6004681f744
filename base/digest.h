#ifndef BATON_BASE_DIGEST_H_
#define BATON_BASE_DIGEST_H_

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

namespace baton {

class Sha256 {
 public:
  Sha256();
  ~Sha256();

  void Update(std::string_view data);
  // Returns 64 hexadecimal digits.
  std::string Finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// Returns the digest of `data` followed by `more`.
std::string Sha256Hex(std::string_view data, std::string_view more = "");

// Returns XXH3-128 as 32 hexadecimal digits. It detects changes, and does not hide a secret.
std::string ComputeFingerprint(std::string_view data);

// Returns `bytes` (at most 256) random bytes, as twice as many hexadecimal digits.
std::string GenerateRandomHex(size_t bytes);

}  // namespace baton

#endif  // BATON_BASE_DIGEST_H_

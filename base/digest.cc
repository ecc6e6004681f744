#include "baton/base/digest.h"

#include <unistd.h>

#include <cstdlib>

#include "absl/strings/escaping.h"
#include "boost/hash2/sha2.hpp"
#include "boost/hash2/xxh3.hpp"

namespace baton {

struct Sha256::State {
  boost::hash2::sha2_256 hash;
};

Sha256::Sha256() : state_(std::make_unique<State>()) {}
Sha256::~Sha256() = default;

void Sha256::Update(std::string_view data) { state_->hash.update(data.data(), data.size()); }

std::string Sha256::Finish() { return to_string(state_->hash.result()); }

std::string Sha256Hex(std::string_view data, std::string_view more) {
  Sha256 hash;
  hash.Update(data);
  hash.Update(more);
  return hash.Finish();
}

std::string ComputeFingerprint(std::string_view data) {
  boost::hash2::xxh3_128 hash;
  hash.update(data.data(), data.size());
  return to_string(hash.result());
}

std::string GenerateRandomHex(size_t bytes) {
  std::string raw(bytes, '\0');
  // Bearer tokens come from here, so a weaker source is not acceptable.
  if (getentropy(raw.data(), bytes) != 0) std::abort();
  return absl::BytesToHexString(raw);
}

}  // namespace baton

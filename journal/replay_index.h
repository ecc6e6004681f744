#ifndef BATON_JOURNAL_REPLAY_INDEX_H_
#define BATON_JOURNAL_REPLAY_INDEX_H_

#include <cstdint>
#include <deque>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "baton/journal/entry.h"

namespace baton::journal_internal {

uint64_t HashIdentity(std::string_view identity, Outcome::Kind kind);

struct ReplayableEntry {
  uint64_t hash = 0;
  Extent extent;
};
// In file order.
using ReplayableEntries = std::deque<ReplayableEntry>;

// Finds the unclaimed entries by their hash. Each bucket is a chain in file order, so the earliest
// of many equal entries comes first. Not thread-safe.
class ReplayIndex {
 public:
  // Covers the first `count` of `entries`, which must outlive the index and may only grow.
  ReplayIndex(const ReplayableEntries& entries, size_t count);

  bool empty() const { return unclaimed_count_ == 0; }

  // Removes the earliest entry with `hash` for which `accept` is true, and returns its index.
  std::optional<uint32_t> Remove(uint64_t hash, absl::FunctionRef<bool(Extent)> accept);
  // Undoes that.
  void Restore(uint32_t index);

 private:
  static constexpr uint32_t kEndOfChain = UINT32_MAX;
  static constexpr uint32_t kClaimed = UINT32_MAX - 1;

  uint32_t& GetBucket(uint64_t hash) { return buckets_[hash & (buckets_.size() - 1)]; }

  const ReplayableEntries& entries_;
  std::vector<uint32_t> buckets_;
  // For each entry, the next one in its chain.
  std::vector<uint32_t> next_;
  size_t unclaimed_count_;
};

}  // namespace baton::journal_internal

#endif  // BATON_JOURNAL_REPLAY_INDEX_H_

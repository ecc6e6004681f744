#include "baton/journal/replay_index.h"

#include <bit>
#include <utility>

#include "absl/hash/hash.h"

namespace baton::journal_internal {

uint64_t HashIdentity(std::string_view identity, Outcome::Kind kind) {
  return absl::HashOf(identity, kind);
}

ReplayIndex::ReplayIndex(const ReplayableEntries& entries, size_t count)
    : entries_(entries),
      buckets_(std::bit_ceil(count), kEndOfChain),
      next_(count),
      unclaimed_count_(count) {
  // In reverse, since each entry goes to the front of its chain.
  for (size_t index = count; index-- > 0;) {
    next_[index] = std::exchange(GetBucket(entries[index].hash), index);
  }
}

std::optional<uint32_t> ReplayIndex::Remove(uint64_t hash, absl::FunctionRef<bool(Extent)> accept) {
  for (uint32_t* link = &GetBucket(hash); *link != kEndOfChain; link = &next_[*link]) {
    const ReplayableEntry& entry = entries_[*link];
    if (entry.hash != hash || !accept(entry.extent)) continue;
    --unclaimed_count_;
    return std::exchange(*link, std::exchange(next_[*link], kClaimed));
  }
  return std::nullopt;
}

void ReplayIndex::Restore(uint32_t index) {
  if (index >= next_.size() || next_[index] != kClaimed) return;
  uint32_t* link = &GetBucket(entries_[index].hash);
  while (*link < index) link = &next_[*link];
  next_[index] = std::exchange(*link, index);
  ++unclaimed_count_;
}

}  // namespace baton::journal_internal

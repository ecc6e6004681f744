#include "baton/apps/server/tools/cursor.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "baton/base/digest.h"
#include "baton/base/string_util.h"

namespace baton::server {
namespace {

constexpr size_t kMaxRefs = 4096;

// The random part of an id.
std::string_view GetIdSuffix(std::string_view job_id) { return TakeLastChars(job_id, 10); }

}  // namespace

std::string Cursor::MakeToken(std::string_view job_id) const {
  return absl::StrCat(GetIdSuffix(job_id), ".", state, ".", offsets[0], ".", offsets[1]);
}

std::optional<Cursor> Cursor::FromToken(std::string_view token, std::string_view job_id) {
  const std::vector<std::string_view> parts = absl::StrSplit(token, absl::MaxSplits('.', 3));
  Cursor cursor;
  const bool valid = parts.size() == 4 && parts[0] == GetIdSuffix(job_id) &&
                     absl::SimpleAtoi(parts[1], &cursor.state) &&
                     absl::SimpleAtoi(parts[2], &cursor.offsets[0]) &&
                     absl::SimpleAtoi(parts[3], &cursor.offsets[1]);
  return valid ? std::optional(cursor) : std::nullopt;
}

std::string ObservationRefs::Issue(std::string job_id, std::string token) {
  std::string ref = absl::StrCat("~j", std::stoull(GenerateRandomHex(8), nullptr, 16));
  const MutexLock lock(mutex_);
  if (newest_first_.size() == kMaxRefs) newest_first_.pop_back();
  newest_first_.push_front({ref, std::move(job_id), std::move(token)});
  return ref;
}

std::optional<ObservationRefs::Entry> ObservationRefs::Find(std::string_view ref) const {
  const MutexLock lock(mutex_);
  const auto entry = std::ranges::find(newest_first_, ref, &Entry::ref);
  return entry == newest_first_.end() ? std::nullopt : std::optional(*entry);
}

}  // namespace baton::server

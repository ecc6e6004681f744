// The state of every launch in a journal. It changes only through ApplyRecord, both when the file
// is loaded and when a record is appended, so a live journal and a reopened one always agree.
//
//                       token                  doubt
//   closed --begin--> started <------> suspended ------> in doubt
//                        |   null token    |                |
//                        +------ end ------+----- end ------+--> closed
//
// A started launch can fall into doubt too.

#ifndef BATON_JOURNAL_LAUNCH_TABLE_H_
#define BATON_JOURNAL_LAUNCH_TABLE_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "baton/journal/entry.h"
#include "baton/journal/record.h"

namespace baton::journal_internal {

enum class LaunchEvent { kNone, kBegin, kSaveToken, kClearToken, kDoubt, kEnd };

// Returns the state after `event`. An event that does not apply to `state` changes nothing.
LaunchState GetNextState(LaunchState state, LaunchEvent event);

// The part of a record that the table depends on.
struct RecordEffect {
  LaunchEvent event = LaunchEvent::kNone;
  std::string launch_id;
  bool is_entry = false;
  std::optional<Attempt> usage;
};

RecordEffect GetEffect(const Record& record);

// Memory follows the number of launches that are not closed. Not thread-safe.
class LaunchTable {
 public:
  struct OpenLaunch {
    LaunchState state = LaunchState::kClosed;
    // The records of its intent and of its latest resume token.
    Extent intent;
    Extent suspension;
  };

  void ApplyRecord(const RecordEffect& effect, Extent extent);
  // Has the effect of applying here every record that was applied to `later`.
  void ApplyLaterRecords(LaunchTable later);

  LaunchState GetState(const std::string& launch_id) const;
  // In the order that they began.
  std::vector<OpenLaunch> ListOpenLaunches() const;
  bool HasLaunchInDoubt() const { return in_doubt_count_ > 0; }

  // Its lists of launches are empty.
  const History& totals() const { return totals_; }

 private:
  void ApplyEvent(const RecordEffect& effect, Extent extent);

  absl::flat_hash_map<std::string, OpenLaunch> open_launches_;
  int64_t in_doubt_count_ = 0;
  History totals_;
  // Events of launches that did not begin in this table, for ApplyLaterRecords.
  std::vector<std::pair<RecordEffect, Extent>> unmatched_events_;
};

}  // namespace baton::journal_internal

#endif  // BATON_JOURNAL_LAUNCH_TABLE_H_

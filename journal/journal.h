// A durable record of calls and their outcomes, from which a later run replays finished work.
//
//   BATON_ASSIGN_OR_RETURN(const auto journal, Journal::Open("run.jsonl"));
//   BATON_ASSIGN_OR_RETURN(const std::optional<Journal::Claimed> done, journal->Claim(call));
//   if (!done) BATON_RETURN_IF_ERROR(journal->Append({call, DoTheWork(call)}));

#ifndef BATON_JOURNAL_JOURNAL_H_
#define BATON_JOURNAL_JOURNAL_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "baton/base/file_descriptor.h"
#include "baton/contract/call.h"
#include "baton/journal/disk.h"
#include "baton/journal/entry.h"
#include "baton/journal/record.h"

namespace baton {

// Memory follows the number of entries, not their size. Thread-safe.
class Journal {
 public:
  // Opens or creates the file, and locks it against other writers until destroyed. A torn last
  // line is moved to PATH.torn-N. Other corruption, another version or a file that is no journal
  // is DataLoss, and leaves the file unchanged. `disk` must outlive the journal. `observer` gets
  // every record in order, those of later appends too, and may not use the journal.
  static absl::StatusOr<std::unique_ptr<Journal>> Open(const std::string& path,
                                                       Disk& disk = Disk::GetDefault(),
                                                       RecordVisitor observer = nullptr);
  // Returns a journal without a file, which replays `prior`.
  static absl::StatusOr<std::unique_ptr<Journal>> InMemory(const std::vector<Entry>& prior = {});
  // Returns a journal without a file, which starts as a copy of the file `path`.
  static absl::StatusOr<std::unique_ptr<Journal>> OpenCopy(const std::string& path,
                                                           RecordVisitor observer = nullptr);

  // Removes the launch root, unless a launch is still started or suspended.
  ~Journal();

  // Absolute; empty in memory.
  const std::string& path() const;
  // Returns the directory that holds a private directory for each launch; empty in memory.
  std::string GetLaunchRoot() const;

  // Replay.

  struct Claimed {
    Entry entry;
    // Its index among the replayable entries.
    uint32_t index = 0;
  };

  // One replay of the entries that existed when the cursor was created. Thread-safe.
  class Cursor {
   public:
    virtual ~Cursor() = default;
    // Consumes the earliest Finished entry with the identity of `call`, or else the earliest
    // Skipped one. Takes constant time.
    virtual absl::StatusOr<std::optional<Claimed>> Claim(const Call& call) = 0;
    // Undoes a claim.
    virtual void Unclaim(const Claimed& claimed) = 0;
  };

  // The journal must outlive the cursor.
  absl::StatusOr<std::unique_ptr<Cursor>> CreateCursor();
  // As Cursor::Claim, for the entries that existed at Open.
  absl::StatusOr<std::optional<Claimed>> Claim(const Call& call);

  // Writing. Each call returns once its record is on disk, except Begin for a call that is not
  // at-most-once. After an error, the record may or may not be there.

  // Starts a launch. Its `launch_id` must be alphanumeric.
  absl::Status Begin(const Intent& intent);
  // Suspends a launch, or replaces its token. A null `resume_token` makes it started again.
  absl::Status SaveResumeToken(const std::string& launch_id, const JsonText& resume_token);
  // Records an outcome, and ends the launch that `end` names, if any.
  absl::Status Append(const Entry& entry, const LaunchEndRecord& end = {});
  // Ends a launch that has no outcome.
  absl::Status Close(const LaunchEndRecord& end);
  // Records metadata that belongs to no launch.
  absl::Status Annotate(const JsonText& annotation, Durability durability = Durability::kSynced);

  // State. It includes every record that was written through this object.

  LaunchState GetLaunchState(const std::string& launch_id) const;
  bool HasLaunchInDoubt() const;
  absl::StatusOr<History> GetHistory() const;
  // Returns the number of records that a power failure cannot remove.
  int64_t CountSyncedRecords() const;
  // Fails if the file was replaced or truncated since Open, or a sync has failed.
  absl::Status CheckFile() const;
  // `extent` is that of an entry.
  absl::StatusOr<Entry> ReadEntry(Extent extent) const;
  absl::Status ForEachRecord(const RecordVisitor& visit) const;

  // Marks a launch as in use by this process, so that no workflow recovers it as crashed. Returns
  // false if it is already marked.
  bool AcquireLaunch(const std::string& launch_id);
  void ReleaseLaunch(const std::string& launch_id);

  // For a host whose program may open the file itself. Unlock also removes the observer. Nothing
  // may be written until Relock returns true; false means that another writer changed the file.
  void Unlock();
  absl::StatusOr<bool> Relock();

 private:
  class State;
  explicit Journal(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

// Both read a journal without locking or changing it, so its writer may be live. A missing file is
// empty, and a torn last line is omitted. `visit` may be null.
absl::StatusOr<History> ReadJournal(const std::string& path,
                                    const std::function<void(Entry)>& visit);
absl::StatusOr<History> ReadJournalRecords(const std::string& path, const RecordVisitor& visit);

}  // namespace baton

#endif  // BATON_JOURNAL_JOURNAL_H_

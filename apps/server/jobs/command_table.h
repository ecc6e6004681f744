// The receipts of one supervisor's commands that are not Jobs yet, in one file. If the supervisor
// dies, a later one turns them into lost Jobs, so that they can be found and stopped.

#ifndef BATON_APPS_SERVER_JOBS_COMMAND_TABLE_H_
#define BATON_APPS_SERVER_JOBS_COMMAND_TABLE_H_

#include <memory>
#include <string>
#include <vector>

#include "baton/apps/server/jobs/store.h"
#include "baton/base/file_util.h"
#include "baton/base/mutex.h"

namespace baton::server {

// Best effort, and never synced: no process survives what would lose the file. Thread-safe.
class CommandTable {
 public:
  explicit CommandTable(const Store& store) : directory_(store.GetTableDirectory()) {}
  ~CommandTable();

  // The entry is removed when the result is destroyed. Returns null if it cannot be written.
  std::shared_ptr<void> AddEntry(const Receipt& receipt);

  // Makes a lost Job of each entry in the tables whose supervisors have ended.
  static void RecoverEntries(const Store& store);

 private:
  absl::Status CreateFile() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const std::string directory_;
  Mutex mutex_;
  std::string path_ ABSL_GUARDED_BY(mutex_);
  Fd file_ ABSL_GUARDED_BY(mutex_);
  size_t slot_count_ ABSL_GUARDED_BY(mutex_) = 0;
  std::vector<size_t> free_slots_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace baton::server

#endif  // BATON_APPS_SERVER_JOBS_COMMAND_TABLE_H_

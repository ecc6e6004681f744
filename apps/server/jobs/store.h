// The Jobs of one project, on disk. Any number of servers may share them.
//
//   STATE/projects/<digest of the root>/
//     jobs/<id>/receipt       a Receipt, replaced whole at each change
//     jobs/<id>/std{out,err}.<offset>
//     jobs/<id>/lifeline      the control FIFO, while the Job is active
//     jobs/<id>/input         a socket, while an interactive Job is active
//     jobs/<id>/input.<digest of an input's id>  an InputRecord
//     running/<random>        a supervisor's CommandTable
//     keys/<digest of a key>  the id of the Job that has the key
//     unobserved/<id>         an empty file, until somebody is told that the Job has ended
//     scripts/<random>/       a command's script, locked while the command is supervised
//
// The supervisor holds the control FIFO open for reading. So opening it for writing succeeds only
// while the Job is in live hands, polling it waits for the end of that, and a byte asks for a stop.

#ifndef BATON_APPS_SERVER_JOBS_STORE_H_
#define BATON_APPS_SERVER_JOBS_STORE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "baton/apps/server/jobs/log.h"
#include "baton/apps/server/jobs/receipt.pb.h"
#include "baton/base/file_descriptor.h"
#include "baton/base/file_util.h"

namespace baton::server {

// With a new id, which sorts by time.
Receipt NewReceipt();

bool IsActive(const Receipt& receipt);
// Whether it was started on another machine, whose processes and FIFOs cannot be seen from here.
bool IsOnAnotherHost(const Receipt& receipt);
// When its timeout ends.
absl::Time GetExpiryTime(const Receipt& receipt);
// It exited with 0, and every validator held.
bool HasPassed(const Receipt& receipt);

// An idempotency key, locked against every other thread and server while this lives.
struct Key {
  std::string path;
  Fd file;
  // Empty if no Job has it.
  std::string job_id;

  // Returns once that would survive a power cut.
  absl::Status AssignJob(std::string_view id) const;
};

// A directory that goes when this does, or in a sweep if its process is killed first.
struct ScriptDir {
  std::string path;
  Fd lock;

  ~ScriptDir() { RemoveTree(path); }
};

// Thread-safe. Touches the disk only when asked to.
class Store {
 public:
  Store(std::string_view state, std::string_view root);

  // Makes the Job's directory and returns its control FIFO. Close ends it, once the last receipt is
  // saved.
  absl::StatusOr<Fd> Create(const Receipt& receipt, Durability durability) const;
  absl::Status Save(const Receipt& receipt, Durability durability) const;
  void Close(std::string_view id, Fd control_fifo) const;

  // Takes any text. A Job that nobody supervises, or whose receipt is unreadable, is LOST. One on
  // another host is active until shortly after its timeout.
  std::optional<Receipt> Find(std::string_view id) const;
  // Newest first.
  std::vector<std::string> ListIds() const;
  // Returns the lost Jobs for which Close was never called, so whose processes may still run.
  std::vector<Receipt> ListAbandonedJobs() const;
  std::string GetTableDirectory() const { return directory_ + "/running"; }
  std::string GetJobDirectory(std::string_view id) const;
  std::string GetLogPrefix(std::string_view id, int stream) const;
  LogReader OpenLog(const Receipt& receipt, int stream) const;

  // The control FIFO's other end, which polls as POLLERR when the Job ends or is lost.
  absl::StatusOr<Fd> Connect(std::string_view id) const;
  void RequestStop(std::string_view id) const;

  absl::StatusOr<Key> LockKey(std::string_view key) const;

  absl::StatusOr<std::shared_ptr<ScriptDir>> MakeScriptDir() const;

  void MarkUnobserved(std::string_view id) const;
  // Returns whether it was marked.
  bool MarkObserved(std::string_view id) const;
  // Ended or lost Jobs that were marked. Each is given out once.
  std::vector<Receipt> TakeUnobserved(size_t limit) const;

  // Over every project: removes ended Jobs, their keys and abandoned scripts after `keep`, and then
  // the oldest logs of ended Jobs beyond `log_bytes`.
  static void Sweep(const std::string& state, absl::Duration keep, uint64_t log_bytes);

 private:
  explicit Store(std::string directory) : directory_(std::move(directory)) {}

  std::optional<Receipt> Read(std::string_view id) const;
  std::string GetControlFifoPath(std::string_view id) const;
  bool IsSupervised(std::string_view id) const;
  void SweepKeys(absl::Time cutoff) const;

  std::string directory_;
};

}  // namespace baton::server

#endif  // BATON_APPS_SERVER_JOBS_STORE_H_

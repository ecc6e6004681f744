// Tracks the requests that are in progress, and stops the run.

#ifndef BATON_APPS_RUN_HOST_RUN_CONTROL_H_
#define BATON_APPS_RUN_HOST_RUN_CONTROL_H_

#include <sys/types.h>

#include <condition_variable>
#include <list>
#include <optional>
#include <set>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "baton/apps/run/protocol/endpoints.h"
#include "baton/base/deadline.h"
#include "baton/base/mutex.h"
#include "baton/base/process/process_tree.h"

namespace baton::run {

struct HaltReason {
  // Empty if there is nothing to add to the exit code.
  std::string message;
  int exit_code = kExitRefused;
};

// The other end of a connection.
struct Caller {
  int socket = -1;
  // 0 if it is not in this PID namespace.
  pid_t pid = 0;
  // Whether it is a step client, which exits when the host tells it to.
  bool is_step_client = false;
};

// Thread-safe.
class RunControl {
 public:
  // Counts a request as in progress while it lives.
  class Request {
   public:
    Request(RunControl& control, const Caller& caller);
    Request(const Request&) = delete;
    Request& operator=(const Request&) = delete;
    ~Request();

   private:
    RunControl& control_;
    std::list<Caller>::iterator caller_;
  };

  // `changed` must be valid.
  RunControl(std::string program_marker, Event changed)
      : program_marker_(std::move(program_marker)), changed_(std::move(changed)) {}

  // Call it before any other method.
  void SetProgram(pid_t pid);

  // Returns an error if no step may start. It first waits for the requests of other callers that
  // have disconnected, since their steps may still be running, and may end in doubt.
  absl::Status AdmitStep(const Caller& caller);

  // Lets running steps finish, and admits no more. The first reason with a message is kept. It
  // signals the program and every shell above `caller`, so that none of them treats the refusal as
  // the step's result.
  void Halt(HaltReason reason, const Caller& caller);
  // The same for every caller. It also cancels the running steps.
  void Cancel(HaltReason reason);
  // Interrupts `pid`, unless it has been signalled.
  void SignalOnce(pid_t pid);

  // Returns whether a halt could not find the shells above `caller`, as when this process is out of
  // descriptors. A step client then stops them itself.
  bool HasUnsignalledAncestors(const Caller& caller) const;

  std::optional<HaltReason> GetHaltReason() const;
  std::stop_token halt_token() const { return halt_.get_token(); }
  std::stop_token cancel_token() const { return cancel_.get_token(); }
  // Readable after a halt, and after the last request ends once BeginDraining was called.
  const Event& changed() const { return changed_; }

  // Call it when the program has exited. Later steps are refused.
  void BeginDraining();
  bool IsIdle() const;

  // The run's teardown spares what a passed step left running.
  void SpareLaunch(const std::string& launch_id, const std::vector<ProcessId>& processes);
  ProcessTree::Options GetSparedProcesses() const;

 private:
  void SignalAncestors(const Caller& caller) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void SignalOnceLocked(pid_t pid) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const std::string program_marker_;
  const Event changed_;
  std::stop_source halt_;
  std::stop_source cancel_;

  mutable Mutex mutex_;
  std::condition_variable_any request_ended_;
  std::optional<ProcessId> program_ ABSL_GUARDED_BY(mutex_);
  std::list<Caller> active_callers_ ABSL_GUARDED_BY(mutex_);
  std::optional<HaltReason> halt_reason_ ABSL_GUARDED_BY(mutex_);
  bool is_draining_ ABSL_GUARDED_BY(mutex_) = false;
  std::set<ProcessId> signalled_ ABSL_GUARDED_BY(mutex_);
  std::set<pid_t> callers_without_ancestors_ ABSL_GUARDED_BY(mutex_);
  ProcessTree::Options spared_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace baton::run

#endif  // BATON_APPS_RUN_HOST_RUN_CONTROL_H_

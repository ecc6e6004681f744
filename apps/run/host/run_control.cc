#include "baton/apps/run/host/run_control.h"

#include <algorithm>

#include <ranges>
#include <utility>

#include "baton/apps/run/protocol/script_stop.h"
#include "baton/apps/run/protocol/socket_connection.h"
#include "baton/base/status.h"

namespace baton::run {

RunControl::Request::Request(RunControl& control, const Caller& caller) : control_(control) {
  const MutexLock lock(control_.mutex_);
  caller_ = control_.active_callers_.insert(control_.active_callers_.end(), caller);
}

RunControl::Request::~Request() {
  const MutexLock lock(control_.mutex_);
  control_.active_callers_.erase(caller_);
  control_.request_ended_.notify_all();
  if (control_.active_callers_.empty() && (control_.is_draining_ || control_.halt_reason_))
    control_.changed_.Set();
}

void RunControl::SetProgram(pid_t pid) {
  const MutexLock lock(mutex_);
  if (const std::optional<ProcessInfo> info = ReadProcessInfo(pid)) program_ = info->id;
}

absl::Status RunControl::AdmitStep(const Caller& caller) {
  const MutexLock lock(mutex_);
  // A dead process has closed its socket before its parent can see it exit, so this cannot miss a
  // step that the script has moved past.
  const auto has_disconnected = [&](const Caller& other) {
    return other.socket != caller.socket && HasPeerDisconnected(other.socket);
  };
  while (!halt_reason_ && !HasPeerDisconnected(caller.socket) &&
         std::ranges::any_of(active_callers_, has_disconnected)) {
    request_ended_.wait_for(mutex_, std::chrono::milliseconds(100));
  }
  if (halt_reason_) return absl::AbortedError(halt_reason_->message);
  if (is_draining_)
    return RefusalError("a step started after the program had exited: `wait` for background jobs");
  return absl::OkStatus();
}

void RunControl::SignalAncestors(const Caller& caller) {
  const std::vector<ProcessInfo> ancestors = ListMarkedAncestors(caller.pid, program_marker_);
  if (ancestors.empty()) callers_without_ancestors_.insert(caller.pid);
  // From the top, since a shell continues when it sees its subshell die.
  for (const ProcessInfo& ancestor : ancestors | std::views::reverse) {
    if (signalled_.insert(ancestor.id).second) StopScript(ancestor);
  }
}

void RunControl::Halt(HaltReason reason, const Caller& caller) {
  {
    const MutexLock lock(mutex_);
    if (!halt_reason_) halt_reason_ = reason;
    if (halt_reason_->message.empty()) halt_reason_->message = std::move(reason.message);
    SignalAncestors(caller);
    if (program_ && program_->pid != caller.pid) SignalOnceLocked(program_->pid);
  }
  halt_.request_stop();
  changed_.Set();
}

void RunControl::Cancel(HaltReason reason) {
  {
    const MutexLock lock(mutex_);
    if (!halt_reason_) halt_reason_ = std::move(reason);
    bool is_program_a_client = false;
    for (const Caller& caller : active_callers_) {
      SignalAncestors(caller);
      is_program_a_client |= caller.is_step_client && program_ && caller.pid == program_->pid;
    }
    if (program_ && !is_program_a_client) SignalOnceLocked(program_->pid);
  }
  halt_.request_stop();
  cancel_.request_stop();
}

void RunControl::SignalOnce(pid_t pid) {
  const MutexLock lock(mutex_);
  SignalOnceLocked(pid);
}

void RunControl::SignalOnceLocked(pid_t pid) {
  const std::optional<ProcessInfo> info = ReadProcessInfo(pid);
  // The program's pid may have been reused since it was reaped.
  if (!info || (program_ && pid == program_->pid && info->id != *program_)) return;
  if (signalled_.insert(info->id).second) InterruptScript(*info);
}

bool RunControl::HasUnsignalledAncestors(const Caller& caller) const {
  const MutexLock lock(mutex_);
  return callers_without_ancestors_.contains(caller.pid);
}

std::optional<HaltReason> RunControl::GetHaltReason() const {
  const MutexLock lock(mutex_);
  return halt_reason_;
}

void RunControl::BeginDraining() {
  const MutexLock lock(mutex_);
  is_draining_ = true;
}

bool RunControl::IsIdle() const {
  const MutexLock lock(mutex_);
  return active_callers_.empty();
}

void RunControl::SpareLaunch(const std::string& launch_id,
                             const std::vector<ProcessId>& processes) {
  const MutexLock lock(mutex_);
  spared_.excluded_markers.push_back(launch_id);
  spared_.excluded_processes.append_range(processes);
}

ProcessTree::Options RunControl::GetSparedProcesses() const {
  const MutexLock lock(mutex_);
  return spared_;
}

}  // namespace baton::run

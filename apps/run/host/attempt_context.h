// What the sessions of one attempt share.

#ifndef BATON_APPS_RUN_HOST_ATTEMPT_CONTEXT_H_
#define BATON_APPS_RUN_HOST_ATTEMPT_CONTEXT_H_

#include <atomic>
#include <optional>
#include <set>
#include <stop_token>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "baton/apps/engines/engine_specs.h"
#include "baton/apps/run/host/conversation_index.h"
#include "baton/apps/run/host/directory_locks.h"
#include "baton/apps/run/host/program_environment.h"
#include "baton/apps/run/host/run_control.h"
#include "baton/apps/run/host/step_executor.h"
#include "baton/apps/run/host/step_options.h"
#include "baton/apps/run/host/usage_limit_gate.h"
#include "baton/apps/run/protocol/client_protocol.h"
#include "baton/base/mutex.h"

namespace baton::run {

// Thread-safe.
struct AttemptContext {
  // Halts the run for an error of a step, unless it is a cancellation by `caller` alone. Returns
  // the exit code for the step's client.
  int HandleStepError(const absl::Status& error, const Caller& caller);

  // Notes that a step's stdout went to the regular file `path`, which is therefore not an edit.
  void NoteStdoutFile(const std::string& path);
  std::vector<std::string> ListStdoutFiles();

  OpenedRun& run;
  RunControl& control;
  StepExecutor& executor;
  ProgressDisplay& display;
  ProcessRunner& engines;
  ProgramEnvironment& environment;
  const StepCommandParser& parse_command;
  const int attempt;
  // How many steps run at once, and whether the user chose that.
  const int jobs;
  const bool has_explicit_jobs;
  const engines::EngineSpecs engine_specs;
  UsageLimitGate usage_limits;
  // Returns whether the host has a stop signal pending.
  const std::function<bool()> is_interrupted;

  // The host's own streams.
  const StreamInfo in = StreamInfo::Of(0);
  const StreamInfo out = StreamInfo::Of(1);
  const StreamInfo err = StreamInfo::Of(2);

  std::atomic<bool> has_had_caller = false;
  std::atomic<bool> has_invalidated_step = false;
  std::atomic<bool> has_reported_budget = false;
  std::atomic<bool> has_reported_uncommitted_files = false;
  DirectoryLocks writer_locks;
  ConversationIndex conversations;
  // Held while the user is asked a question.
  Mutex terminal_mutex;
  Mutex mutex;
  std::set<std::string> stdout_files ABSL_GUARDED_BY(mutex);
};

// One command line of a step client.
struct ClientRequest {
  AttemptContext& attempt;
  const Invocation& invocation;
  const Caller& caller;
  // Stops when the run is cancelled, or the client has gone.
  std::stop_token stop;
};

}  // namespace baton::run

#endif  // BATON_APPS_RUN_HOST_ATTEMPT_CONTEXT_H_

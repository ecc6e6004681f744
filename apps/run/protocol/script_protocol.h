// The public protocol of BATON_SOCKET: one JSON object a line, each request answered before the
// next. docs/workflows.md documents the messages.

#ifndef BATON_APPS_RUN_PROTOCOL_SCRIPT_PROTOCOL_H_
#define BATON_APPS_RUN_PROTOCOL_SCRIPT_PROTOCOL_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "baton/base/json_text.h"
#include "baton/contract/call.h"
#include "baton/contract/runner.h"

namespace baton::run {

// The files that a step declares, relative to its working directory.
struct FileDeclarations {
  // std::nullopt if the step is undeclared, and may therefore read any file.
  std::optional<std::vector<std::string>> dependencies;
  std::vector<std::string> outputs;
};

struct RetryOptions {
  int64_t retries = 0;
  // Doubles after each retry.
  absl::Duration delay = absl::Seconds(1);
};

struct AgentRequest {
  std::string kind = "agent";
  JsonText input;
  std::string label;
  // False if `label` is derived from the prompt.
  bool has_explicit_label = false;
  JsonText schema;
  std::optional<int64_t> max_steps;
  bool once = false;
  bool worktree = false;
  // The label of the call whose conversation it continues; empty for none.
  std::string continued_step;
  RetryOptions retry;
  FileDeclarations files;
};

// Work that the program does itself.
struct SocketStepRequest {
  JsonText input;
  std::string label;
  bool repeatable = false;
  FileDeclarations files;
};

// Ends that work.
struct DoneRequest {
  Outcome outcome;
};

struct PhaseRequest {
  std::string title;
};

struct LogRequest {
  std::string message;
};

struct ProgressRequest {
  int64_t done = 0;
  int64_t total = 0;
};

using ScriptRequest = std::variant<AgentRequest, SocketStepRequest, DoneRequest, PhaseRequest,
                                   LogRequest, ProgressRequest>;

// An unknown member, or one of the wrong type, is InvalidArgument: ignoring it could turn off
// `once`.
absl::StatusOr<ScriptRequest> DecodeScriptRequest(std::string_view line);

struct OkReply {};

struct PassedReply {
  JsonText output;
  bool replayed = false;
};

// Tells the program to do the work of a step.
struct RunReply {
  Launch launch;
};

struct ErrorReply {
  std::string error;
  // Whether the run is stopping.
  bool fatal = false;
};

using ScriptReply = std::variant<OkReply, PassedReply, RunReply, ErrorReply>;

// Ends with a newline.
std::string EncodeScriptReply(const ScriptReply& reply);

}  // namespace baton::run

#endif  // BATON_APPS_RUN_PROTOCOL_SCRIPT_PROTOCOL_H_

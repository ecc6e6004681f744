// The messages between a host and the step client, which is the process of `baton exec`, `agent`,
// `phase`, `approve` or `invalidate`.
//
// The client sends one Invocation. From then on the host sends requests, and the client answers
// each before the next, until ExitRequest. The host parses the arguments and makes every decision;
// the client does what needs the caller's descriptors, terminal and limits.

#ifndef BATON_APPS_RUN_PROTOCOL_CLIENT_PROTOCOL_H_
#define BATON_APPS_RUN_PROTOCOL_CLIENT_PROTOCOL_H_

#include <cstdint>
#include <string>
#include <tuple>
#include <variant>
#include <vector>

#include "baton/base/process/subprocess.h"

namespace baton::run {

// Increment it with any change to the messages.
inline constexpr int kClientProtocolVersion = 1;

// An open file, as fstat(2) identifies it in any process.
struct StreamInfo {
  enum class Kind { kNull, kTerminal, kPipe, kSocket, kFile, kOther };

  static StreamInfo Of(int fd);

  bool operator==(const StreamInfo&) const = default;
  auto Fields(this auto& self) { return std::tie(self.kind, self.device, self.inode); }

  Kind kind = Kind::kNull;
  uint64_t device = 0;
  uint64_t inode = 0;
};

struct Invocation {
  auto Fields(this auto& self) {
    return std::tie(self.version, self.arguments, self.environment, self.working_directory, self.in,
                    self.out, self.err, self.stdin_is_empty, self.stdin_is_shared, self.stdin_path,
                    self.stdout_path);
  }

  int version = kClientProtocolVersion;
  // Without the program's name.
  std::vector<std::string> arguments;
  std::vector<std::string> environment;
  std::string working_directory;
  StreamInfo in, out, err;
  // Whether stdin is known to hold no data.
  bool stdin_is_empty = false;
  // Whether the calling script reads the same stdin, as in a `while read` loop.
  bool stdin_is_shared = false;
  // Each only for a regular file.
  std::string stdin_path;
  std::string stdout_path;
};

// The reply to every request that has one, except RunCommandRequest.
struct IoReply {
  auto Fields(this auto& self) {
    return std::tie(self.bytes, self.error.number, self.error.message);
  }

  std::string bytes;
  // Its number is 0 on success, and EINTR after a stop signal.
  SystemError error;
};

// A reader that has closed its pipe, as `head` does, is not an error.
struct WriteRequest {
  auto Fields(this auto& self) { return std::tie(self.fd, self.bytes); }

  int fd = 1;
  std::string bytes;
};

// The reply has the next bytes of stdin, or none at end of file.
struct ReadStdinRequest {};

// The client opens the file, since `path` may be like /dev/fd/63. "-" is stdin.
struct ReadFileRequest {
  auto Fields(this auto& self) { return std::tie(self.path, self.max_size); }

  std::string path;
  uint64_t max_size = 0;
};

// The client forks a process that serves requests on the attached socket.
struct StartWorkerRequest {};

struct RunCommandRequest {
  // kAttached is the descriptor that is sent with the request.
  enum class Stdin { kInherit, kNull, kAttached };

  auto Fields(this auto& self) {
    return std::tie(self.argv, self.env_changes, self.launch_id, self.timeout_ns, self.in,
                    self.stdout_path, self.stderr_path, self.forward_stdout, self.merge_stderr,
                    self.lock_path, self.result_path);
  }

  std::vector<std::string> argv;
  std::vector<std::string> env_changes;
  // Marks the command's process tree, and is the key of the lock.
  std::string launch_id;
  int64_t timeout_ns = INT64_MAX;
  Stdin in = Stdin::kNull;
  // The copy of stdout, and the log of stderr. If empty, stdout is discarded and stderr inherited.
  std::string stdout_path;
  std::string stderr_path;
  // Whether the client also writes the command's stdout to its own, as it arrives.
  bool forward_stdout = false;
  // Whether the command's stderr goes to its stdout.
  bool merge_stderr = false;
  // The client holds this lock from before the command starts until the host has its result.
  std::string lock_path;
  // If the host dies first, the client saves the result here.
  std::string result_path;
};

// A saved one is read by later versions, so its fields may not change.
struct CommandResult {
  struct Process {
    auto Fields(this auto& self) { return std::tie(self.id.pid, self.id.start_time); }

    ProcessId id;
  };

  auto Fields(this auto& self) {
    return std::tie(self.process.kind, self.process.exit_code, self.process.signal,
                    self.process.error.number, self.process.error.message, self.is_interrupted,
                    self.has_runaway_output, self.stdout_size, self.stdout_copy_error,
                    self.stdout_is_incomplete, self.stdout_write_error, self.background_processes,
                    self.ended_at_us);
  }

  ProcessResult process;
  // Whether the client got SIGINT, SIGTERM or SIGHUP. The command may have got it too.
  bool is_interrupted = false;
  // Whether the command was cancelled for writing too much to a pipe without a reader.
  bool has_runaway_output = false;
  uint64_t stdout_size = 0;
  // Why the copy of stdout is not whole and durable; empty if it is.
  std::string stdout_copy_error;
  // Whether a descendant still had stdout open when the copy ended.
  bool stdout_is_incomplete = false;
  // Why the client could not write its own stdout.
  std::string stdout_write_error;
  // The topmost descendants that outlived the command.
  std::vector<Process> background_processes;
  int64_t ended_at_us = 0;
};

// Sent while a command runs, to terminate it. It has no reply.
struct CancelRequest {};

// It has no reply.
struct ExitRequest {
  auto Fields(this auto& self) { return std::tie(self.exit_code, self.stops_script); }

  int exit_code = 0;
  // Whether the client must first stop the shells above it, which the host could not.
  bool stops_script = false;
};

using HostRequest = std::variant<WriteRequest, ReadStdinRequest, ReadFileRequest,
                                 StartWorkerRequest, RunCommandRequest, CancelRequest, ExitRequest>;

// Creates the directory of `path`, and writes `result` there without a sync.
Expected<> SaveCommandResult(const std::string& path, const CommandResult& result);

}  // namespace baton::run

#endif  // BATON_APPS_RUN_PROTOCOL_CLIENT_PROTOCOL_H_

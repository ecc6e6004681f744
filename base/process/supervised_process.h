// Runs a child to its end: spawns it, services its pipes, enforces its timeout and terminates its
// process tree. Every child that Baton may have to stop runs through this class.
//
//   std::string output;
//   const ProcessResult result = RunProcess({
//       .spawn = {.argv = {"make", "-j4"}},
//       .on_stdout = [&](std::string_view bytes) { output += bytes; },
//       .timeout = std::chrono::minutes(5),
//   }, stop);

#ifndef BATON_BASE_PROCESS_SUPERVISED_PROCESS_H_
#define BATON_BASE_PROCESS_SUPERVISED_PROCESS_H_

#include <array>
#include <chrono>
#include <csignal>
#include <functional>
#include <optional>
#include <stop_token>
#include <string_view>
#include <vector>

#include "baton/base/deadline.h"
#include "baton/base/process/pipe_multiplexer.h"
#include "baton/base/process/subprocess.h"

namespace baton {

// The stages of a termination, in order. Output is read during all of them, so that a signal
// handler cannot block on a full pipe. Whatever remains of the tree afterwards gets SIGKILL.
struct TerminationPolicy {
  // Stdin is closed, and the child has this long to exit.
  std::chrono::nanoseconds stdin_close_grace_period{0};
  // Then this is sent, unless it is 0.
  int signal = SIGTERM;
  // Whether it goes to the child alone, and not to its whole tree.
  bool signals_child_only = false;
  // Its recipients have this long to exit.
  std::chrono::nanoseconds signal_grace_period = std::chrono::seconds(2);
};

inline constexpr TerminationPolicy kKillImmediately{.signal = 0};

// Not thread-safe.
class SupervisedProcess {
 public:
  struct Options {
    // `in`, `out` and `err` are replaced by pipes where the next options ask for that.
    SpawnOptions spawn;
    // Written to stdin. It must outlive the process.
    std::optional<std::string_view> input;
    // Whether stdin stays open after `input`, until termination.
    bool keep_stdin_open = false;
    OutputSink on_stdout;
    OutputSink on_stderr;
    // Whether stderr shares the pipe of `on_stdout`.
    bool merge_stderr = false;
    // Whether `on_stderr` reads a pseudoterminal with the settings of this process's stderr.
    bool stderr_is_terminal = false;

    std::chrono::nanoseconds timeout = std::chrono::nanoseconds::max();
    TerminationPolicy timeout_policy;
    TerminationPolicy cancel_policy;
    // Called in a termination, just before SIGKILL.
    std::move_only_function<void()> before_kill;

    // Makes this process a subreaper, which reaps the child's orphans as init would. Only the main
    // thread may use it, and it must have no other child whose status it needs. It blocks SIGCHLD,
    // which other threads must have blocked too.
    bool adopt_orphans = false;
  };

  static Expected<SupervisedProcess> Start(Options options);

  // Returns the result once the child has exited or timed out. Returns std::nullopt, with the
  // child still running, at `deadline`, on a stop request, or when a wake descriptor is
  // readable. A descendant that holds a pipe is not waited for.
  std::optional<ProcessResult> RunUntil(Deadline deadline, const std::stop_token& stop = {});
  // -1 for none. A sink may call it.
  void SetWakeDescriptors(int first, int second = -1) { wake_fds_ = {first, second}; }

  // Runs to the end. A stop request, or a wake descriptor, cancels the child.
  ProcessResult Run(const std::stop_token& stop = {});

  // Terminates the tree, also if the child has exited. A stop request ends the grace periods.
  // Returns how the child itself ended.
  ProcessResult Terminate(const TerminationPolicy& policy, const std::stop_token& stop = {},
                          ProcessTree::Options tree_options = {});

  // After the child's exit, returns the topmost of its descendants that still run. Needs
  // `adopt_orphans`.
  std::vector<ProcessId> ListOrphans();

  Subprocess& child() { return child_; }
  // The outputs are stdout and then stderr, as far as they have a sink.
  PipeMultiplexer& pipes() { return pipes_; }

 private:
  SupervisedProcess(Options options, PipeMultiplexer pipes, Subprocess child, Fd child_signals,
                    bool owns_all_children);

  // Services the pipes until `pidfd` or a wake descriptor is readable. Returns whether `pidfd` is.
  bool WaitForProcess(int pidfd, Deadline deadline, const std::stop_token& stop);
  void ReapOrphans();

  Options options_;
  PipeMultiplexer pipes_;
  Subprocess child_;
  // With `adopt_orphans`, a signalfd for SIGCHLD.
  Fd child_signals_;
  // Whether every child of this process descends from `child_`.
  bool owns_all_children_;
  Deadline timeout_deadline_;
  std::array<int, 2> wake_fds_ = {-1, -1};
};

// Blocks SIGCHLD in this thread and those that it starts, as `adopt_orphans` needs.
void BlockChildSignal();

// Start and Run. A failure to start is kNotStarted.
ProcessResult RunProcess(SupervisedProcess::Options options, const std::stop_token& stop = {});

}  // namespace baton

#endif  // BATON_BASE_PROCESS_SUPERVISED_PROCESS_H_

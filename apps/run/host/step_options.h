// The parsed command lines of the subcommands that run inside a run.

#ifndef BATON_APPS_RUN_HOST_STEP_OPTIONS_H_
#define BATON_APPS_RUN_HOST_STEP_OPTIONS_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace baton::run {

struct BatchOptions {
  bool each = false;
  // By default, all items must pass.
  std::optional<int64_t> min_ok;
  bool fail_fast = false;
  // Whether items end at NUL, and not at a newline.
  bool null_separated = false;
  std::optional<std::string> column_separator;
  // Whether the first line is not an item.
  bool has_header = false;
  // "N/s" or "N/m".
  std::optional<std::string> rate;
  std::optional<int64_t> jobs;
};

// What `exec` and `agent` share. In a batch, the label and the paths may hold placeholders.
struct CommonStepOptions {
  std::string label;
  std::vector<std::string> dependencies;
  bool no_dependencies = false;
  std::vector<std::string> outputs;
  std::optional<int64_t> retries;
  std::optional<absl::Duration> retry_delay;
  bool reads_stdin = false;
  BatchOptions batch;
};

struct ExecOptions {
  CommonStepOptions common;
  std::vector<std::string> argv;
  std::optional<std::string> key;
  std::optional<absl::Duration> timeout;
  bool repeatable = false;
  std::optional<std::string> check;
  std::string url;
  std::string token_file;
  std::string project;
};

struct AgentOptions {
  CommonStepOptions common;
  // Exactly one of these three.
  std::optional<std::string> prompt;
  std::optional<std::string> prompt_file;
  std::optional<std::string> input;
  std::optional<std::string> kind;
  std::optional<std::string> schema_file;
  std::optional<int64_t> max_steps;
  bool once = false;
  bool worktree = false;
  std::optional<std::string> continued_step;
  // Whether to print the report's `answer`, and not the report.
  bool text = false;
};

struct PhaseOptions {
  std::string title;
};

struct ApproveOptions {
  std::string message;
  std::string label;
  std::vector<std::string> dependencies;
};

struct InvalidateOptions {
  // Empty for the enclosing or latest run.
  std::string run;
  std::string step;
};

// The command line asked for --help.
struct HelpText {
  std::string text;
};

using StepCommand = std::variant<HelpText, ExecOptions, AgentOptions, PhaseOptions, ApproveOptions,
                                 InvalidateOptions>;

// Parses a command line that starts with the subcommand. A usage error is InvalidArgument. It is
// called from many threads.
using StepCommandParser =
    std::function<absl::StatusOr<StepCommand>(const std::vector<std::string>&)>;

// Rejects options that contradict each other, with InvalidArgument.
absl::Status ValidateStepCommand(const StepCommand& command);

// Returns the least time between two starts at the --rate `text`.
absl::StatusOr<absl::Duration> ParseRate(const std::string& text);

}  // namespace baton::run

#endif  // BATON_APPS_RUN_HOST_STEP_OPTIONS_H_

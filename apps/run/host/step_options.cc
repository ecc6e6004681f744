#include "baton/apps/run/host/step_options.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/numbers.h"
#include "baton/base/status.h"

namespace baton::run {
namespace {

absl::Status ValidateCommon(const CommonStepOptions& options) {
  const BatchOptions& batch = options.batch;
  if (!batch.each && (batch.min_ok || batch.fail_fast || batch.null_separated ||
                      batch.column_separator || batch.has_header || batch.rate || batch.jobs)) {
    return InvalidError(
        "--min-ok, --fail-fast, -0, --colsep, --header, --rate and --jobs need --each");
  }
  if (batch.each && options.reads_stdin) return InvalidError("--each and --stdin both read stdin");
  if (batch.column_separator == "") return InvalidError("--colsep is empty");
  if (batch.jobs == 0 || batch.jobs > 10'000) return InvalidError("--jobs must be from 1 to 10000");
  if (options.no_dependencies && !options.dependencies.empty())
    return InvalidError("give --dep or --no-deps, not both");
  if (std::ranges::contains(options.dependencies, "") ||
      std::ranges::contains(options.outputs, "")) {
    return InvalidError("the PATH of --dep or --out is empty");
  }
  if (options.retry_delay && !options.retries) return InvalidError("--retry-delay needs --retries");
  return batch.rate ? ParseRate(*batch.rate).status() : absl::OkStatus();
}

absl::Status ValidateExec(const ExecOptions& options) {
  if (options.key == "") return InvalidError("--key is empty");
  if (options.check == "") return InvalidError("--check is empty");
  if (options.timeout == absl::ZeroDuration()) return InvalidError("--timeout must be more than 0");
  if (options.url.empty() && (!options.token_file.empty() || !options.project.empty())) {
    return InvalidError("--token-file and --project need --url");
  }
  return ValidateCommon(options.common);
}

absl::Status ValidateAgent(const AgentOptions& options) {
  if (options.prompt.has_value() + options.prompt_file.has_value() + options.input.has_value() !=
      1) {
    return InvalidError("give one of PROMPT, --prompt-file and --input");
  }
  if (options.prompt_file == "-" && (options.common.batch.each || options.common.reads_stdin)) {
    return InvalidError(options.common.batch.each ? "--each" : "--stdin",
                        " and `--prompt-file -` both read stdin");
  }
  if (options.continued_step == "") return InvalidError("the STEP of --continue is empty");
  if (options.input && options.common.reads_stdin)
    return InvalidError("--stdin appends to a prompt, and --input has none");
  return ValidateCommon(options.common);
}

}  // namespace

absl::Status ValidateStepCommand(const StepCommand& command) {
  if (const auto* exec = std::get_if<ExecOptions>(&command)) return ValidateExec(*exec);
  if (const auto* agent = std::get_if<AgentOptions>(&command)) return ValidateAgent(*agent);
  return absl::OkStatus();
}

absl::StatusOr<absl::Duration> ParseRate(const std::string& text) {
  double count = 0;
  if ((!text.ends_with("/s") && !text.ends_with("/m")) ||
      !absl::SimpleAtod(text.substr(0, text.size() - 2), &count) || !std::isfinite(count) ||
      count <= 0) {
    return InvalidError("--rate: '", text, "' is not a rate such as 5/s or 30/m");
  }
  return (text.ends_with("/s") ? absl::Seconds(1) : absl::Minutes(1)) / count;
}

}  // namespace baton::run

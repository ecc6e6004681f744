// What the engines that run an agent's program share.

#ifndef BATON_APPS_ENGINES_AGENT_PROGRAM_H_
#define BATON_APPS_ENGINES_AGENT_PROGRAM_H_

#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "baton/apps/engines/agent_state.h"
#include "baton/base/json_doc.h"
#include "baton/base/process/supervised_process.h"
#include "baton/contract/wire.h"

namespace baton::engines {

// Opens the call's state, and calls `run`. A writable call first waits for other writable calls in
// its working directory, also those of other runs. An error of `run` is a failure without an
// effect.
Result RunAgentCall(std::string_view engine_name, bool is_writable, const std::stop_token& stop,
                    absl::FunctionRef<absl::StatusOr<Result>(const AgentState&)> run);

// Returns the text to send. A call by exact input gives the agent that JSON.
std::string GetPrompt(const Request& request);

// A program that prints one JSON value a line.
class AgentProgram {
 public:
  // `input` is written to its stdin, and must outlive this object.
  absl::Status Start(const std::vector<std::string>& argv, std::string_view input,
                     bool keep_stdin_open, std::function<void(JsonView)> on_event);

  // Describes a program that ended with `exit` before it gave an answer.
  Result DescribeEarlyExit(const ProcessResult& exit) const;

  SupervisedProcess& process() { return *process_; }

 private:
  std::string name_;
  JsonDoc event_;
  std::string stderr_tail_;
  std::optional<SupervisedProcess> process_;
};

// Runs such a program with the prompt as its stdin. A stop request interrupts it, and its last
// lines are still delivered. Returns the result to give if those lines do not decide it.
absl::StatusOr<Result> RunAgentProgram(const std::vector<std::string>& argv, const Request& request,
                                       std::function<void(JsonView event)> on_event,
                                       const std::stop_token& stop);

// Returns the report {"answer": text}, with `denied_tools` if there are any. A blank `text` is no
// report. An agent that may write fails after a denial, since it has left work undone.
Result MakeTextResult(const std::string& text, const std::vector<std::string>& denied_tools,
                      bool is_writable);
// The same for a structured answer.
Result MakeAnswerResult(const JsonText& answer, const std::vector<std::string>& denied_tools,
                        bool is_writable);

// `resets_at` is as in UsageLimit.
Result MakeUsageLimitResult(std::string reason, int64_t resets_at, bool has_called_tool);

// Returns $`variable`, or else the directory `name` in $HOME.
std::string GetConfigDirectory(const char* variable, std::string_view name);

}  // namespace baton::engines

#endif  // BATON_APPS_ENGINES_AGENT_PROGRAM_H_

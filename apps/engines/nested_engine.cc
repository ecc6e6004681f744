#include "baton/apps/engines/nested_engine.h"

#include "absl/strings/escaping.h"
#include "baton/apps/engines/agent_state.h"
#include "baton/base/file_util.h"
#include "baton/base/installation.h"
#include "baton/base/status.h"

namespace baton::engines {

std::vector<std::string> MakeBuiltInCommand(std::string_view name,
                                            const std::vector<std::string>& arguments) {
  std::vector<std::string> argv = {GetBatonPath(), "engine", std::string(name), "--result-file",
                                   "{result_file}"};
  argv.append_range(arguments);
  return argv;
}

std::vector<std::string> MakeNestingCommand(std::string_view name, const JsonText& plan) {
  return MakeBuiltInCommand(name, {absl::WebSafeBase64Escape(plan.str())});
}

Result RunWithPlan(const std::string& argument,
                   absl::FunctionRef<absl::StatusOr<Result>(JsonView plan)> run) {
  std::string text;
  absl::WebSafeBase64Unescape(argument, &text);
  const absl::StatusOr<JsonDoc> plan = JsonDoc::Parse(text);
  return ToResult(plan.ok() ? run(plan->root()) : plan.status());
}

JsonText EncodeCommand(std::vector<std::string> argv) {
  if (argv[0] == GetBatonPath()) argv[0].clear();
  // An argument is any bytes.
  for (std::string& word : argv) word = absl::CEscape(word);
  return JsonText::Of(argv);
}

std::vector<std::string> DecodeCommand(JsonView json) {
  std::vector<std::string> argv;
  for (const JsonView word : json.Elements()) absl::CUnescape(word.Str(), &argv.emplace_back());
  if (!argv.empty() && argv[0].empty()) argv[0] = GetBatonPath();
  return argv;
}

absl::StatusOr<Result> RunNestedEngine(const EngineCommand& engine, const Request& request,
                                       const std::stop_token& stop) {
  ABSL_ASSIGN_OR_RETURN(const TempDir directory, TempDir::Make());
  const Launch launch{.id = request.id, .directory = directory.path() + "/launch"};
  const absl::StatusOr<Outcome> outcome = ProcessRunner(engine).Run(
      {request.kind, request.input, "", request.max_steps, request.schema}, launch, stop);
  absl::StatusOr<Result> result = ReadResult(request.id, GetResultPath(launch.directory));
  if (outcome.ok() && outcome->kind == Outcome::Kind::kTimedOut) {
    Result failure = Result::Failed("timed out after " + absl::FormatDuration(engine.deadline));
    if (result.ok()) failure.usage = result->usage;
    return failure;
  }
  if (result.ok()) return result;
  return outcome.ok() ? Result::Failed(outcome->Describe(), outcome->effect)
                      : Result::Interrupted();
}

}  // namespace baton::engines

// Baton's host and runner, as programs that the roles of those names can test.

#include <unistd.h>

#include <vector>

#include "absl/time/time.h"
#include "baton/apps/remote/remote_client.h"
#include "baton/base/diagnostics.h"
#include "baton/base/file_util.h"
#include "baton/base/json.h"
#include "baton/base/process/stop_on_signal.h"
#include "baton/base/status.h"
#include "baton/conformance/conformance.h"
#include "baton/workflow/combinators.h"
#include "baton/workflow/hosted.h"

namespace baton::conformance {
namespace {

JsonDoc ReadPlan() {
  return JsonDoc::Parse(ReadAll(STDIN_FILENO).value_or("")).value_or(JsonDoc());
}

void PrintLine(const std::string& line) { WriteAll(STDOUT_FILENO, line).IgnoreError(); }

absl::StatusOr<JsonText> MakeCall(const Workflow& workflow, JsonView call) {
  if (call["phase"].exists()) workflow.Phase(call["phase"].Str());
  return workflow.AgentWithInput(JsonText(call["input"]), {.kind = call["kind"].Str(),
                                                           .label = call["label"].Str(),
                                                           .max_steps = call["max_steps"].Int(),
                                                           .schema = JsonText(call["schema"]),
                                                           .once = call["once"].is_true()});
}

void PrintResult(const absl::StatusOr<JsonText>& result) {
  PrintLine(result.ok() ? JsonObject().Set("output", *result).Line()
                        : JsonObject().Set("error", result.status().message()).Line());
}

absl::Status RunPlan(const Workflow& workflow, JsonView plan) {
  const std::vector<JsonView> calls = plan["calls"].Elements();
  if (plan["parallel"].is_true()) {
    ABSL_ASSIGN_OR_RETURN(const auto results, FanOut(workflow, calls, MakeCall));
    for (const absl::StatusOr<JsonText>& result : results) PrintResult(result);
    return absl::OkStatus();
  }
  for (const JsonView call : calls) {
    const absl::StatusOr<JsonText> result = MakeCall(workflow, call);
    PrintResult(result);
    ABSL_RETURN_IF_ERROR(result.status());
  }
  return absl::OkStatus();
}

}  // namespace

int RunOwnHost() {
  const Json plan = ToJson(ReadPlan().root());
  const Expected<StopOnSignal> signals = StopOnSignal::Create();
  if (!signals) {
    PrintDiagnostic(signals.error().message);
    return 125;
  }
  const auto client = remote::ConnectToServer(std::string(Str(Get(plan, "url"))),
                                              std::string(Str(Get(plan, "token_file"))));
  if (!client.ok() || !Get(plan, "wait_budget_secs").is_number()) {
    PrintDiagnostic("there is no usable plan on stdin");
    return 1;
  }
  const remote::RemoteClient server(**client);
  for (const Json& step : Get(plan, "steps")) {
    const execution_view::Reading reading = server.AwaitCompletion(
        server.DispatchCommand(Str(Get(step, "tool")), Get(step, "arguments"), signals->token()),
        absl::Seconds(plan["wait_budget_secs"].get<double>()), {}, signals->token());
    PrintLine(JsonObject()
                  .Set("outcome", OutcomeName(reading.outcome))
                  .SetUnlessEmpty("job_id", reading.job_id)
                  .Line());
    if (reading.outcome != execution_view::Outcome::kPassed) break;
  }
  return 0;
}

int RunOwnRunner() {
  const JsonDoc plan = ReadPlan();
  const absl::StatusOr<std::optional<Handoff>> handoff = Handoff::FromEnvironment();
  if (handoff.ok() && !*handoff) return 0;
  if (handoff.ok() && plan.root()["extensions"].exists()) {
    JsonObject found;
    for (const JsonView name : plan.root()["extensions"].Elements())
      found.Set(name.Str(), (*handoff)->extension(name.Str()));
    PrintLine(JsonObject().Set("extensions", found.Done()).Line());
  }
  return HostedMain([&](const Workflow& workflow) { return RunPlan(workflow, plan.root()); });
}

}  // namespace baton::conformance

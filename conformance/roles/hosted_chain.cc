// A chain, through all five libraries.

#include <algorithm>
#include <map>

#include "baton/base/installation.h"
#include "baton/base/status.h"
#include "baton/conformance/expectation.h"
#include "baton/conformance/proxy/fault_injection_proxy.h"
#include "baton/conformance/report/measures.h"
#include "baton/conformance/roles/roles.h"
#include "baton/conformance/subject_process.h"
#include "baton/handoff/host.h"
#include "baton/sidecar/follower.h"

namespace baton::conformance {
namespace {

absl::Status RunGeneration(TestContext& context, const FaultInjectionProxy& proxy,
                           const HostedChain& chain, const std::stop_token& cancel_token) {
  Coordinates coordinates{.exe = GetBatonPath(),
                          .child_args = {"engine", "compared-host", "--result-file",
                                         "{result_file}", "--host", std::string(chain.host.name)},
                          .child_id = "step-{n}",
                          .journal = context.GetPath("journal"),
                          .events = context.GetPath("events")};
  ABSL_ASSIGN_OR_RETURN(coordinates.ids, ReserveIds(context.GetPath("ids"), 3));
  ABSL_ASSIGN_OR_RETURN(const std::string handoff, WriteHandoff(coordinates));
  Json calls;
  for (Json input : proxy.steps()) {
    input.update({{"url", proxy.GetUrl()}, {"token_file", proxy.GetTokenPath()}});
    calls.push_back(
        {{"kind", "mcp"}, {"label", kStepNames[calls.size()]}, {"input", input}, {"once", true}});
  }
  return RunSubject(context, {.argv = chain.runner,
                              .env_changes = {absl::StrCat(kHandoffVariable, "=", handoff)},
                              .input = Dump({{"calls", calls}}) + "\n",
                              .trigger = cancel_token})
      .status();
}

// As the engine recorded it: {"outcome", "exit_code", "details"}.
Json ReadMiddleStep(const Json& records) {
  const Json& outcome = Get(records, "entry", "middle", "outcome");
  if (!outcome.is_array() || outcome.size() != 2) {
    return {{"outcome", Get(records, "finished", "middle", "status")}};
  }
  Json middle = Get(outcome[1], "value");
  std::string_view word = "passed";
  if (outcome[0] != "Finished") {
    const Json& failure = Get(outcome[1], "failure");
    const std::string_view reason =
        Str(failure.is_array() && !failure.empty() ? failure.back() : failure);
    middle = ParseJson(reason.substr(reason.rfind('\n') + 1)).value_or(Json());
    word = reason.substr(0, reason.find(':'));
  }
  if (!middle.is_object()) middle = Json::object();
  middle["outcome"] = word;
  return middle;
}

}  // namespace

Json ObserveRecords(const TestContext& context) {
  Json observed = {
      {"entry", Json::object()}, {"started", Json::object()}, {"finished", Json::object()}};
  int entries = 0;
  for (const Json& line : ParseJsonLines(context.ReadText("journal"))) {
    if (Get(line, "v") != 1 || !line.contains("e")) continue;
    ++entries;
    observed["entry"][Str(Get(line, "e", "call", "label"))] = line["e"];
  }
  const Json events = ParseJsonLines(context.ReadText("events"));
  std::map<std::string_view, std::string_view> labels;
  for (const Json& event : events) {
    const bool started = Get(event, "event") == "agent_started";
    std::string_view& label = labels[Str(Get(event, "child"))];
    if (started) label = Str(Get(event, "label"));
    observed[started ? "started" : "finished"][label] = event;
  }
  observed.update({{"entries", entries},
                   {"events", events.size()},
                   {"open_pairs", UnfinishedChildren(context.GetPath("events")).size()}});
  return observed;
}

absl::Status RunHostedChain(TestContext& context, const HostedChain& chain) {
  ABSL_ASSIGN_OR_RETURN(const auto proxy, FaultInjectionProxy::Open(context, chain.server));
  ABSL_RETURN_IF_ERROR(RunGeneration(context, *proxy, chain, proxy->cancel_token()));
  Json& observed = context.observed;
  ABSL_ASSIGN_OR_RETURN(observed, proxy->Observe());
  const std::vector<RecordedCall> calls = proxy->ListCalls();
  context.measures = MeasureTraffic(calls);
  MeasureBranching(chain.host, calls, context.measures);
  const Json records = ObserveRecords(context);
  const Json middle = ReadMiddleStep(records);
  observed["outcome"] = middle["outcome"];
  observed["hosted"] = {{"middle", middle}, {"open_pairs", records["open_pairs"]}};
  Json final_effects = observed["effects"];
  if (chain.resumes) {
    context.Log("suite", "resumes");
    ABSL_RETURN_IF_ERROR(RunGeneration(context, *proxy, chain, {}));
    ABSL_ASSIGN_OR_RETURN(Json resumed, proxy->Observe());
    resumed.erase("tools");
    final_effects = resumed["effects"];
    observed["hosted"]["resume"] = std::move(resumed);
  }
  const bool has_failed_by_itself = Get(middle, "exit_code") > 0 && !context.spec.chain().then();
  MeasureEffects(observed["effects"], final_effects, has_failed_by_itself && chain.resumes,
                 context.measures);
  return absl::OkStatus();
}

}  // namespace baton::conformance

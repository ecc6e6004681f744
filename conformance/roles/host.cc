// The host role: the suite is the server.

#include <algorithm>

#include "baton/base/status.h"
#include "baton/conformance/proxy/fault_injection_proxy.h"
#include "baton/conformance/roles/roles.h"
#include "baton/conformance/subject_process.h"

namespace baton::conformance {

absl::Status RunHostCase(TestContext& context, const Options& options) {
  ABSL_ASSIGN_OR_RETURN(const auto proxy, FaultInjectionProxy::Open(context, nullptr));
  const Json plan = {{"url", proxy->GetUrl()},
                     {"token_file", proxy->GetTokenPath()},
                     {"wait_budget_secs", proxy->GetWaitBudgetSecs()},
                     {"steps", proxy->steps()}};
  ABSL_ASSIGN_OR_RETURN(const Json run, RunSubject(context, {.argv = options.command,
                                                             .input = Dump(plan) + "\n",
                                                             .trigger = proxy->cancel_token()}));
  Json& observed = context.observed;
  ABSL_ASSIGN_OR_RETURN(observed, proxy->Observe());
  observed.erase("tools");

  Json reports = Json::array();
  for (const Json& line : run["printed"]) {
    if (line.contains("outcome")) reports.push_back(line);
  }
  if (reports.size() > 1) observed["outcome"] = reports[1]["outcome"];
  // Each step but the middle one has passed if it was dispatched.
  const Json& dispatches = observed["dispatches"];
  const size_t step_count = dispatches.size() - std::count(dispatches.begin(), dispatches.end(), 0);
  bool reports_each_step = reports.size() == step_count;
  for (size_t i = 0; i < reports.size(); i += 2)
    reports_each_step &= reports[i]["outcome"] == "passed";
  observed.update({{"reports", reports},
                   {"reports_each_step", reports_each_step},
                   {"shown", absl::StrCat(Str(run["stdout"]), Str(run["stderr"]))}});
  Json hidden_messages = Json::array();
  for (const Json& marker : observed["messages"]) {
    if (!Str(Get(observed, "shown")).contains(Str(marker))) hidden_messages.push_back(marker);
  }
  observed["hidden_messages"] = hidden_messages;
  context.measures = MeasureTraffic(proxy->ListCalls());
  MeasureEffects(observed["effects"], observed["effects"], /*may_rerun_middle=*/false,
                 context.measures);
  return absl::OkStatus();
}

}  // namespace baton::conformance

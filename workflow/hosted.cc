#include "baton/workflow/hosted.h"

#include <fcntl.h>

#include <algorithm>
#include <climits>
#include <cstdio>
#include <memory>
#include <print>

#include "baton/base/deadline.h"
#include "baton/base/diagnostics.h"
#include "baton/base/file_util.h"
#include "baton/base/process/stop_on_signal.h"
#include "baton/base/process/subprocess.h"
#include "baton/journal/journal.h"
#include "baton/runner/runner.h"

namespace baton {
namespace {

template <typename T>
void LowerLimit(std::optional<T>& budget, const std::optional<T>& limit) {
  if (limit) budget = std::min(budget.value_or(*limit), *limit);
}

absl::Status RunFromEnvironment(const std::function<absl::Status(const Workflow&)>& body,
                                WorkflowOptions options) {
  ABSL_ASSIGN_OR_RETURN(const std::optional<Handoff> handoff, Handoff::FromEnvironment());
  if (!handoff)
    return RefusalError("WORKFLOW_HOST is not set: start this program with `baton run --`");
  return Run(*handoff, body, std::move(options));
}

}  // namespace

JsonText HostOptions::ToJson() const {
  return JsonObject()
      .Set("jobs", jobs)
      .Set("max_tokens", max_tokens)
      .Set("max_cost_usd", max_cost_usd)
      .SetUnlessEmpty("scope", scope)
      .SetUnlessEmpty("progress", progress)
      .Done();
}

absl::StatusOr<HostOptions> HostOptions::Of(const Handoff& handoff) {
  const JsonDoc extension = handoff.extension(kBatonExtension).value_or(JsonText()).Doc();
  const JsonView json = extension.root();
  HostOptions limits{json["jobs"].Int(), json["max_tokens"].Int(), json["max_cost_usd"].Double(),
                     json["scope"].Str(), json["progress"].Str()};
  // A budget that cannot be read must not be treated as no budget.
  const std::pair<std::string_view, bool> readable[] = {{"jobs", limits.jobs > 0},
                                                        {"max_tokens", limits.max_tokens >= 0},
                                                        {"max_cost_usd", limits.max_cost_usd >= 0},
                                                        {"scope", json["scope"].is_string()}};
  for (const auto& [name, ok] : readable) {
    if (!ok && !json[name].absent())
      return RefusalError("unusable WORKFLOW_HOST handoff: `baton.", name, "` is malformed");
  }
  return limits;
}

void HostOptions::ApplyTo(WorkflowOptions& options) const {
  if (jobs) options.max_concurrent = static_cast<int>(std::min<int64_t>(*jobs, INT_MAX));
  LowerLimit(options.budget.max_tokens, max_tokens);
  LowerLimit(options.budget.max_cost_usd, max_cost_usd);
  if (scope.empty()) return;
  options.replay_scope.insert(0, options.replay_scope.empty() ? scope : scope + "|");
}

absl::Status RunHosted(const Handoff& handoff, WorkflowOptions options,
                       const std::function<void(const Workflow&)>& body) {
  ABSL_ASSIGN_OR_RETURN(const HostOptions host, HostOptions::Of(handoff));
  host.ApplyTo(options);
  std::unique_ptr<Journal> journal;
  if (!handoff.coordinates().journal.empty()) {
    ABSL_ASSIGN_OR_RETURN(journal, Journal::Open(handoff.coordinates().journal));
    options.journal = journal.get();
  }
  // Best effort, like the sidecar.
  const Fd progress = Open(host.progress, O_WRONLY | O_APPEND).value_or(Fd());
  const auto report_progress = [&](std::string_view key, const auto& value) {
    WriteAll(progress.get(), JsonObject().Set(key, value).Line()).IgnoreError();
  };
  options.on_event = [&, listener = std::move(options.on_event)](const WorkflowEvent& event) {
    if (event.type == WorkflowEvent::Type::kPhase) report_progress("phase", event.text);
    if (event.type == WorkflowEvent::Type::kLog) report_progress("log", event.text);
    if (listener) listener(event);
  };
  ProcessRunner runner(handoff);
  ABSL_ASSIGN_OR_RETURN(const Workflow workflow, Workflow::Open(runner, std::move(options)));
  body(workflow);
  report_progress("replayed", workflow.GetTotals().calls_replayed);
  return absl::OkStatus();
}

int HostedMain(const std::function<absl::Status(const Workflow&)>& body, WorkflowOptions options) {
  RaiseOpenFileLimit();
  const Expected<StopOnSignal> signals = StopOnSignal::Create();
  if (!signals) {
    std::println(stderr, "{}", signals.error().message);
    return 125;
  }
  StopScope scope(options.stop);
  const std::stop_callback forward(signals->token(), [&] { scope.Stop(); });
  options.stop = scope.token();
  const absl::Status status = RunFromEnvironment(body, std::move(options));
  if (status.ok()) return 0;
  std::println(stderr, "{}", EscapeControlCharacters(status.message()));
  if (signals->GetPendingSignal() != 0) return 128 + signals->GetPendingSignal();
  return ErrorKind(status) == WorkflowError::kInDoubt ? 125 : 1;
}

}  // namespace baton

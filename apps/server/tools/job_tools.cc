// wait_for_job_readiness, stop_job, job_write_input and list_jobs.

#include <algorithm>
#include <functional>
#include <utility>
#include <vector>

#include "absl/time/clock.h"
#include "baton/apps/server/tools/handlers.h"
#include "baton/base/process/process_tree.h"
#include "baton/base/status.h"

namespace baton::server {
namespace {

std::string_view GetReadinessOutcome(const Receipt& receipt) {
  switch (receipt.state()) {
    case Receipt::LOST:
      return "outcome_unknown";
    case Receipt::TIMED_OUT:
      return "timed_out";
    case Receipt::STOPPED:
      return "cancelled";
    default:
      return HasPassed(receipt) ? "succeeded" : "failed";
  }
}

ToolResult RefuseStop(std::string_view error_kind, std::string_view effect, std::string_view why) {
  ToolResult result = MakeRefusal(error_kind, why);
  result.output["stop_effect"] = effect;
  return result;
}

// Ends what an ended or lost Job left running, and returns whether there was any.
bool TerminateDescendants(const Store& store, Receipt receipt) {
  ProcessTree tree(receipt.id());
  const bool any = !tree.empty();
  if (any) tree.Terminate(kStopPolicy.signal_grace_period);
  if (any && receipt.left_running()) {
    receipt.clear_left_running();
    store.Save(receipt, Durability::kSynced).IgnoreError();
  }
  return any;
}

Json SummarizeJob(const Project& project, const Receipt& receipt) {
  const auto time = [](bool known, int64_t ms) {
    return known ? Json(FormatUnixMillis(ms)) : Json();
  };
  Json job = GetJobFacts(receipt);
  job["kind"] = receipt.tool();
  job["project"] = project.name;
  job["summary"] = receipt.summary();
  job["created_at"] = time(receipt.has_created_ms(), receipt.created_ms());
  job["started_at"] = time(receipt.has_started_ms(), receipt.started_ms());
  job["ended_at"] = time(receipt.has_ended_ms(), receipt.ended_ms());
  if (receipt.has_session_id()) job["session_id"] = receipt.session_id();
  if (receipt.has_purpose()) job["purpose"] = receipt.purpose();
  if (receipt.has_started_ms() && receipt.has_ended_ms()) {
    job["duration_ms"] = receipt.ended_ms() - receipt.started_ms();
  } else if (receipt.has_started_ms() && IsActive(receipt)) {
    job["elapsed_secs"] =
        absl::ToInt64Seconds(absl::Now() - absl::FromUnixMillis(receipt.started_ms()));
  }
  return job;
}

}  // namespace

HandlerResult Handle(const Context& context, const WaitForJobReadiness& arguments) {
  std::vector<JobRef> jobs;
  for (const std::string& id : arguments.job_ids()) {
    const absl::StatusOr<const Project*> project = context.projects.FindByJob(id);
    if (!project.ok()) return MakeRefusal("unknown_job", project.status().message());
    if (std::ranges::find(jobs, id, &JobRef::id) == jobs.end()) {
      jobs.push_back({&(*project)->store, id});
    }
  }
  Json ready;
  Json pending;
  const bool met =
      AwaitJobs(jobs, WakeOn::kEnd, context.MakeCaller(absl::Seconds(arguments.wait_secs())), [&] {
        ready = pending = Json::array();
        for (const JobRef& job : jobs) {
          if (const Receipt receipt = ReadCurrentReceipt(job); IsActive(receipt)) {
            pending.push_back(job.id);
          } else {
            ready.emplace_back(SummarizeEnd(receipt))["outcome"] = GetReadinessOutcome(receipt);
          }
        }
        return arguments.mode() == WaitForJobReadiness::all ? pending.empty() : !ready.empty();
      });
  return ToolResult{.success = true,
                    .output = {{"wait_state", met ? "ready" : "deadline"},
                               {"ready", ready},
                               {"pending_job_ids", pending}}};
}

HandlerResult Handle(const Context& context, const StopJob& arguments) {
  if (!arguments.confirm()) {
    return RefuseStop("confirmation_required", "confirmation_required", "confirm must be true");
  }
  const absl::StatusOr<const Project*> owner = context.projects.FindByJob(arguments.job_id());
  if (!owner.ok()) return RefuseStop("job_not_found", "not_found", owner.status().message());
  const Project& project = **owner;
  if (arguments.has_project() && arguments.project() != project.name) {
    return RefuseStop("job_project_mismatch", "forbidden", "the Job's project is " + project.name);
  }
  const JobRef job{&project.store, arguments.job_id()};
  const Receipt before = ReadCurrentReceipt(job);
  if (before.has_session_id() && before.session_id() != arguments.session_id()) {
    return RefuseStop("job_stop_forbidden", "forbidden",
                      "send the session_id that the Job was started with");
  }
  if (IsOnAnotherHost(before) &&
      (IsActive(before) || before.state() == Receipt::LOST || before.left_running()))
    return RefuseStop(
        "job_on_another_host", "forbidden",
        absl::StrCat("the Job was started on ", before.host(), "; stop it from a server there"));
  const bool was_active = IsActive(before);
  const bool repeated = before.state() == Receipt::STOP_REQUESTED;
  if (was_active) project.store.RequestStop(job.id);
  const Receipt after =
      AwaitEnd(job, context.MakeCaller(4 * absl::FromChrono(kStopPolicy.signal_grace_period)));
  const bool terminal = !IsActive(after);
  const bool stopped = was_active && after.state() == Receipt::STOPPED;
  const bool had_descendants = terminal && !stopped && TerminateDescendants(project.store, after);
  if (stopped) project.store.MarkObserved(job.id);
  const std::string_view effect = repeated   ? "already_stop_requested"
                                  : stopped  ? "stopped"
                                  : terminal ? "already_finished"
                                             : "requested";
  return ToolResult{.success = true,
                    .output = {{"job_id", job.id},
                               {"job", GetJobFacts(after)},
                               {"project", project.name},
                               {"status_before", GetStatusName(before)},
                               {"status_after", GetStatusName(after)},
                               {"stop_effect", effect},
                               {"final_status", terminal ? Json(GetStatusName(after)) : Json()},
                               {"already_finished", effect == "already_finished"},
                               {"already_stop_requested", repeated},
                               {"background_processes_ended", had_descendants},
                               {"stop_request_accepted", was_active && !repeated},
                               {"target_was_active_at_request", was_active},
                               {"terminal", terminal},
                               {"terminal_pending", !terminal}}};
}

HandlerResult Handle(const Context& context, const JobWriteInput& arguments) {
  const absl::StatusOr<const Project*> owner = context.projects.FindByJob(arguments.job_id());
  if (!owner.ok()) return MakeRefusal("unknown_job", owner.status().message());
  const Project& project = **owner;
  const Receipt receipt = ReadCurrentReceipt({&project.store, arguments.job_id()});
  if (arguments.has_project() && arguments.project() != project.name)
    return InvalidError("project: the Job's project is ", project.name);
  if (receipt.has_session_id() && receipt.session_id() != arguments.session_id())
    return InvalidError("session_id must be the one that the Job was started with");
  if (IsActive(receipt) && IsOnAnotherHost(receipt))
    return MakeRefusal("job_on_another_host", "the Job runs on " + receipt.host());
  if (arguments.data().empty() && !arguments.close())
    return InvalidError("give `data`, `close` or both");
  InputRequest request;
  request.set_id(arguments.input_id());
  request.set_data(arguments.data());
  request.set_close(arguments.close());
  ABSL_ASSIGN_OR_RETURN(const InputRecord record,
                        SendInput(project.store.GetJobDirectory(receipt.id()), request));
  ToolResult result{.success = record.state() != InputRecord::outcome_unknown,
                    .output = {{"job_id", receipt.id()},
                               {"input_id", arguments.input_id()},
                               {"state", InputRecord::State_Name(record.state())},
                               {"bytes_written", record.bytes_written()}}};
  if (!result.success)
    result.error = absl::StrCat("outcome_unknown: Job ", receipt.id(),
                                " closed its stdin or ended, and may have read some of the input");
  return result;
}

HandlerResult Handle(const Context& context, const ListJobs& arguments) {
  if (arguments.has_project()) {
    ABSL_RETURN_IF_ERROR(context.projects.FindByName(arguments.project()).status());
  }
  std::vector<std::pair<std::string, const Project*>> all;
  for (const Project& project : context.projects.all()) {
    if (arguments.has_project() && arguments.project() != project.name) continue;
    for (std::string& id : project.store.ListIds()) all.emplace_back(std::move(id), &project);
  }
  std::ranges::sort(all, std::greater());
  const bool filtered = arguments.has_status() || arguments.has_session_id();
  Json jobs = Json::array();
  size_t matched = 0;
  for (const auto& [id, project] : all) {
    const bool shown = std::ssize(jobs) < arguments.limit();
    // Without a filter, the rest are counted unread.
    if (shown || filtered) {
      const std::optional<Receipt> receipt = project->store.Find(id);
      if (!receipt ||
          (arguments.has_status() &&
           ListJobs::Status_Name(arguments.status()) != GetStatusName(*receipt)) ||
          (arguments.has_session_id() && arguments.session_id() != receipt->session_id())) {
        continue;
      }
      if (shown) jobs.push_back(SummarizeJob(*project, *receipt));
    }
    ++matched;
  }
  return ToolResult{.success = true,
                    .output = {{"count", jobs.size()},
                               {"matched_count", matched},
                               {"truncated", matched > jobs.size()},
                               {"jobs", jobs}}};
}

}  // namespace baton::server

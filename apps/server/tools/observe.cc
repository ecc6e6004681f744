// observe_jobs.

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "absl/time/time.h"
#include "baton/apps/server/tools/handlers.h"
#include "baton/base/clock.h"
#include "baton/base/status.h"
#include "baton/base/string_util.h"

namespace baton::server {
namespace {

// A batch leaves this much of the budget for the envelope and the view's own keys.
constexpr size_t kPackingLimit = execution_view::kResultBudget - 4096;

constexpr int64_t kDefaultOutputWaitSecs = 30;

// Searches a log as it grows.
struct LogSearch {
  void ReadNewOutput(const LogReader& log) {
    while (offset < log.size()) {
      const LogReader::Piece piece = log.Read(offset, StreamSearch::kLongestMatch);
      search.Feed(piece.bytes);
      offset = piece.offset + piece.bytes.size();
    }
    // A copy is ended, since a prompt has no newline after it.
    has_match = has_match || StreamSearch(search).FinishAndMatch();
  }

  StreamSearch search;
  uint64_t offset = 0;
  bool has_match = false;
};

struct Target {
  JobRef job;
  std::string token;
  std::optional<Cursor> since;
  // The canonical item's failure keys, if it cannot be observed.
  Json failure;
  // The latest look.
  Receipt receipt;
  Cursor now;
  Json snapshot;

  // With `until_output`, one for each stream.
  std::vector<LogSearch> searches;

  bool changed() const { return since != now; }
};

Json MakeItemFailure(std::string_view kind, std::string_view error) {
  Json failure = {{"error_kind", kind}, {"error", error}};
  if (kind == "unknown_job") {
    failure["suggested_call"] = MakeSuggestedCall("list_jobs", Json::object());
  } else {
    failure["recovery_kind"] = "fix_input";
  }
  return failure;
}

absl::StatusOr<Target> ResolveTarget(const Context& context, const ObserveJobs::Item& item) {
  if (item.has_job_id() == item.has_observation_ref() ||
      (item.has_observation_ref() && item.has_after_observation_token())) {
    return InvalidError(
        "items: each takes either job_id, with or without a token, or observation_ref alone");
  }
  Target target{.job = {.id = std::string(TakeFirstChars(item.job_id(), 128))},
                .token = item.after_observation_token()};
  if (item.has_observation_ref()) {
    std::optional<ObservationRefs::Entry> entry = context.refs.Find(item.observation_ref());
    if (!entry) {
      target.failure = MakeItemFailure("unknown_observation_ref",
                                       "this server no longer knows that ref; use job_id");
      return target;
    }
    target.job.id = std::move(entry->job_id);
    target.token = std::move(entry->token);
  }
  const absl::StatusOr<const Project*> project = context.projects.FindByJob(target.job.id);
  if (!project.ok()) {
    target.failure = MakeItemFailure("unknown_job", project.status().message());
    return target;
  }
  target.job.store = &(*project)->store;
  target.since = Cursor::FromToken(target.token, target.job.id);
  if (!target.token.empty() && !target.since) {
    target.failure =
        MakeItemFailure("invalid_observation_token",
                        "that token was not issued for this Job; observe it again without one");
  }
  return target;
}

void ReadSnapshot(Target& target, size_t tail_lines) {
  // The receipt first: if it says that the Job has ended, the logs are whole.
  target.receipt = ReadCurrentReceipt(target.job);
  target.now.state = target.receipt.state();
  Json& snapshot = target.snapshot = GetJobFacts(target.receipt);
  bool reset = false;
  for (const int stream : {0, 1}) {
    const LogReader log = target.job.store->OpenLog(target.receipt, stream);
    uint64_t from = target.since ? target.since->offsets[stream] : 0;
    if (from > log.size()) {
      snapshot[absl::StrCat(kStreams[stream], "_delta_reset")] = reset = true;
      from = 0;
    }
    const auto [tail, end_offset] = log.ReadExcerpt(from, IsActive(target.receipt), tail_lines);
    target.now.offsets[stream] = end_offset;
    AddTail(stream, tail, target.job.id, snapshot);
    snapshot[absl::StrCat("earlier_", kStreams[stream], "_unavailable")] = !log.Retains(from);
  }
  snapshot["changed"] = snapshot["meaningful_changed"] = target.changed();
  snapshot["log_delta_status"] = !target.since ? "baseline"
                                 : reset       ? "reset"
                                 : std::ranges::equal(target.since->offsets, target.now.offsets)
                                     ? "unchanged"
                                     : "delta";
}

bool HasMatch(const Target& target) {
  return std::ranges::any_of(target.searches, &LogSearch::has_match);
}

// Returns whether the Job has ended, or its output matches.
bool SearchOutput(Target& target) {
  target.receipt = ReadCurrentReceipt(target.job);
  for (const int stream : {0, 1})
    target.searches[stream].ReadNewOutput(target.job.store->OpenLog(target.receipt, stream));
  return HasMatch(target) || !IsActive(target.receipt);
}

// Waits as asked, and returns `wait.outcome`.
std::string_view WaitForTargets(const Context& context, const ObserveJobs& arguments,
                                std::vector<Target>& targets) {
  std::vector<JobRef> jobs;
  for (const Target& target : targets) {
    if (target.failure.is_null()) jobs.push_back(target.job);
  }
  const auto read_snapshots = [&] {
    for (Target& target : targets) {
      if (target.failure.is_null())
        ReadSnapshot(target, arguments.has_tail_lines() ? arguments.tail_lines() : SIZE_MAX);
    }
  };
  if (arguments.has_until_output() && jobs.size() == targets.size()) {
    const int64_t wait_secs =
        arguments.has_wait_secs() ? arguments.wait_secs() : kDefaultOutputWaitSecs;
    const bool is_met =
        AwaitJobs(jobs, WakeOn::kAnyChange, context.MakeCaller(absl::Seconds(wait_secs)),
                  [&] { return std::ranges::count_if(targets, SearchOutput) > 0; });
    read_snapshots();
    for (Target& target : targets) target.snapshot["output_matched"] = HasMatch(target);
    return std::ranges::any_of(targets, HasMatch) ? "matched" : is_met ? "terminal" : "timeout";
  }
  const bool all = arguments.wake_on() == ObserveJobs::all_terminal;
  const bool on_change = !all && arguments.wake_on() != ObserveJobs::terminal;
  const bool baseline =
      std::ranges::any_of(targets, [](const Target& target) { return !target.since; });
  const bool item_error = jobs.size() < targets.size();
  if (!arguments.has_wait_secs() || item_error || (on_change && baseline)) {
    read_snapshots();
    return arguments.has_wait_secs() && item_error ? "item_error" : "immediate";
  }
  const auto ended = [&] {
    const size_t active = std::ranges::count_if(targets, IsActive, &Target::receipt);
    return all ? active == 0 : active < targets.size();
  };
  const bool met =
      AwaitJobs(jobs, on_change ? WakeOn::kAnyChange : WakeOn::kEnd,
                context.MakeCaller(absl::Seconds(arguments.wait_secs())), [&] {
                  read_snapshots();
                  return ended() || (on_change && std::ranges::any_of(targets, &Target::changed));
                });
  if (met) return ended() ? "terminal" : "updated";
  read_snapshots();
  return "timeout";
}

Json MakeItem(const Context& context, const Target& target, size_t index) {
  Json item = {{"index", index},
               {"job_id", target.job.id.empty() ? Json() : Json(target.job.id)},
               {"success", target.failure.is_null()},
               {"output", target.snapshot}};
  if (!target.failure.is_null()) {
    item.update(target.failure);
    return item;
  }
  const std::string token = target.now.MakeToken(target.job.id);
  item["output"]["observation_token"] = token;
  item["observation_ref"] = context.refs.Issue(target.job.id, token);
  if (IsActive(target.receipt))
    item["output"]["continuation"] = MakeContinuation(target.job.id, token);
  return item;
}

// The call for the items that did not fit.
Json MakeRemainderCall(const Context& context, const ObserveJobs& arguments, size_t from) {
  Json rest = {{"items", Json::array()}};
  if (arguments.has_tail_lines()) rest["tail_lines"] = arguments.tail_lines();
  for (int i = static_cast<int>(from); i < arguments.items_size(); ++i) {
    const ObserveJobs::Item& given = arguments.items(i);
    Json& item = rest["items"].emplace_back();
    if (given.has_job_id()) item["job_id"] = given.job_id();
    if (given.has_after_observation_token()) {
      item["after_observation_token"] = given.after_observation_token();
    }
    if (given.has_observation_ref()) item["observation_ref"] = given.observation_ref();
  }
  if (context.compact) execution_view::OptIn(rest);
  return MakeSuggestedCall("observe_jobs", std::move(rest), "mechanically_followable");
}

}  // namespace

HandlerResult Handle(const Context& context, const ObserveJobs& arguments) {
  std::vector<Target> targets;
  for (const ObserveJobs::Item& item : arguments.items()) {
    ABSL_ASSIGN_OR_RETURN(Target target, ResolveTarget(context, item));
    const auto same = [&](const Target& other) { return other.job.id == target.job.id; };
    if (!target.job.id.empty() && std::ranges::any_of(targets, same)) {
      return InvalidError("items names Job ", target.job.id, " twice");
    }
    if (arguments.has_until_output()) {
      const absl::StatusOr<StreamSearch> search = StreamSearch::For(arguments.until_output());
      if (!search.ok()) return AnnotateStatus("until_output", search.status());
      for (const uint64_t offset : target.since.value_or(Cursor()).offsets)
        target.searches.push_back({*search, offset});
    }
    targets.push_back(std::move(target));
  }
  const absl::Duration began = GetMonotonicTime();
  const std::string_view outcome = WaitForTargets(context, arguments, targets);
  const int64_t waited_ms =
      outcome == "immediate" ? 0 : absl::ToInt64Milliseconds(GetMonotonicTime() - began);

  Json items = Json::array();
  size_t bytes = 0;
  size_t succeeded = 0;
  size_t changed = 0;
  size_t terminal = 0;
  for (const Target& target : targets) {
    Json item = MakeItem(context, target, items.size());
    bytes += Dump(item).size();
    if (bytes > kPackingLimit) break;
    items.push_back(std::move(item));
    if (!target.failure.is_null()) continue;
    ++succeeded;
    changed += target.changed() ? 1 : 0;
    if (IsActive(target.receipt)) continue;
    ++terminal;
    if (!context.call.stop.stop_requested()) target.job.store->MarkObserved(target.job.id);
  }
  const size_t returned = items.size();
  ToolResult result{.success = true,
                    .output = {{"items", std::move(items)},
                               {"wait", {{"outcome", outcome}, {"waited_ms", waited_ms}}},
                               {"requested_count", targets.size()},
                               {"returned_count", returned},
                               {"succeeded_count", succeeded},
                               {"failed_count", returned - succeeded},
                               {"changed_count", changed},
                               {"terminal_count", terminal},
                               {"output_truncated", returned < targets.size()}}};
  if (returned < targets.size()) {
    result.output["suggested_call"] = MakeRemainderCall(context, arguments, returned);
  }
  return result;
}

}  // namespace baton::server

#include "baton/apps/report/run_page.h"

#include <algorithm>
#include <map>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "baton/apps/report/chart.h"
#include "baton/apps/report/page.h"
#include "baton/base/clock.h"
#include "baton/base/json_text.h"
#include "baton/base/status.h"
#include "baton/base/string_util.h"

namespace baton::report {
namespace {

using run::RecordedLaunch;
using run::RecordedStep;
using run::StepResult;

constexpr size_t kMaxValueChars = 1 << 20;
constexpr size_t kStderrTailLines = 50;
// The year 10000. A time outside this range is taken as unknown.
constexpr int64_t kLatestMs = 253'402'300'800'000;

constexpr char kScript[] = {
#embed "ledger.js" suffix(, 0)
};

constexpr std::string_view kLedger = R"(<h2>Steps</h2><div class="controls">
<input id="words" type="search" placeholder="Filter by label, phase, input or output" aria-label="Filter">
<select id="status" aria-label="Status"><option value="">any status<option>passed<option>failed
<option>running<option>unfinished<option>waiting<option>in doubt</select><span id="range" class="soft"></span>
<button id="back" aria-label="Back">‹</button><button id="next" aria-label="Next">›</button></div>
<table><thead><tr><th>#<th>Status<th>Label<th>Phase<th>Why<th class="number">Launches<th class="number">Time
<th class="number usage">Tokens<th class="number usage">Cost</thead><tbody id="ledger"></tbody></table>)";

std::string TruncateValue(std::string_view text) {
  const std::string_view kept = TakeFirstChars(text, kMaxValueChars);
  if (kept.size() == text.size()) return std::string(text);
  return absl::StrCat(kept, "… (", text.size() - kept.size(), " more bytes are in the journal)");
}

std::string GetPhaseName(const std::string& phase) { return phase.empty() ? "(no phase)" : phase; }

bool HasStartTime(const RecordedLaunch& launch) {
  return launch.started_at_ms > 0 && launch.started_at_ms < kLatestMs;
}

// Builds the table's rows and the timeline's spans.
class LedgerBuilder {
 public:
  LedgerBuilder(const RunView& run, const RunPageOptions& options) : run_(run), options_(options) {
    for (const auto* intents :
         {&run.launches.unfinished, &run.launches.suspended, &run.launches.in_doubt}) {
      for (const Intent& intent : *intents) open_intents_[intent.launch.launch_id] = &intent;
    }
    for (const RecordedStep& step : run.history.steps()) {
      if (step.latest().attempt == run.state.generation())
        furthest_start_ = std::max(furthest_start_, step.start);
    }
  }

  absl::Status AddStep(int number, const RecordedStep& step) {
    const RecordedLaunch& latest = step.latest();
    Entry entry;
    if (latest.outcome) {
      ABSL_ASSIGN_OR_RETURN(entry, ReadLaunchEntry(run_, latest));
    } else if (const auto intent = open_intents_.find(latest.launch_id);
               intent != open_intents_.end()) {
      entry.call = intent->second->call;
    }
    JsonObject json;
    json.Set("number", number)
        .Set("id", latest.child_id)
        .Set("status", run_.GetResultName(step))
        .Set("label", step.label)
        .Set("kind", step.definition.kind)
        .Set("phase", step.phase);
    json.Set("why", ExplainStep(step)).Set("input", TruncateValue(entry.call.input.str()));
    json.Set("output",
             TruncateValue(step.GetResult() == StepResult::kPassed ? entry.outcome.report.str()
                                                                   : latest.failure));
    if (options_.includes_stderr)
      json.SetUnlessEmpty("stderr", ReadStderrTail(run_, latest, kStderrTailLines));
    const Attempt usage =
        entry.outcome.attempt.value_or(Attempt{.unaccounted = "there is no result"});
    json.Set("tokens", usage.tokens())
        .Set("cost", usage.cost_usd)
        .SetUnlessEmpty("unaccounted", run_.has_agent_calls ? usage.unaccounted : "");
    std::vector<JsonText> launches;
    for (const RecordedLaunch& launch : step.launches) launches.push_back(AddLaunch(step, launch));
    rows.push_back(json.Set("launches", launches).Done());
    return absl::OkStatus();
  }

  std::vector<JsonText> rows;
  std::vector<Lane> lanes;

 private:
  JsonText AddLaunch(const RecordedStep& step, const RecordedLaunch& launch) {
    const bool is_open = launch.state != LaunchState::kClosed;
    const bool has_passed = launch.outcome == Outcome::Kind::kFinished;
    JsonObject json;
    json.Set("attempt", launch.attempt)
        .SetUnlessEmpty("why", launch.run_reason)
        .Set("result", has_passed ? "passed"
                       : is_open  ? run_.GetResultName(step)
                                  : TakeFirstChars(launch.failure, 300));
    if (!HasStartTime(launch)) return json.Done();
    const bool is_running = is_open && run_.GetResultName(step) == "running";
    const int64_t ended_at_ms = std::clamp(is_running ? GetUnixMillis() : launch.ended_at_us / 1000,
                                           launch.started_at_ms, kLatestMs);
    json.Set("date", FormatDate(launch.started_at_ms));
    if (is_running || launch.ended_at_us > 0) json.Set("ms", ended_at_ms - launch.started_at_ms);
    const auto [lane, is_new] = lane_indexes_.try_emplace(step.phase, lanes.size());
    if (is_new) lanes.push_back({GetPhaseName(step.phase)});
    lanes[lane->second].spans.push_back({launch.started_at_ms, ended_at_ms,
                                         has_passed ? Span::Tone::kGood
                                         : is_open  ? Span::Tone::kOpen
                                                    : Span::Tone::kBad,
                                         step.label, rows.size()});
    return json.Done();
  }

  // A replay leaves no record, so it is inferred from how far the latest attempt came.
  std::string ExplainStep(const RecordedStep& step) const {
    const RecordedLaunch& latest = step.latest();
    if (latest.attempt == 0) return "";
    const bool was_replayed = step.GetResult() == StepResult::kPassed &&
                              latest.attempt < run_.state.generation() &&
                              step.decision != run::Decision::kRedo &&
                              (run_.status == RunStatus::kFinished || step.end < furthest_start_);
    if (!was_replayed)
      return absl::StrCat("ran in attempt ", latest.attempt, latest.run_reason.empty() ? "" : ": ",
                          latest.run_reason);
    const std::string reason = step.decision != run::Decision::kNone
                                   ? "kept by " + step.decision_user
                               : step.has_declared_dependencies ? "dependencies were unchanged"
                                                                : "nothing had changed";
    return absl::StrCat("result of attempt ", latest.attempt, " replayed: ", reason);
  }

  const RunView& run_;
  const RunPageOptions& options_;
  absl::flat_hash_map<std::string, const Intent*> open_intents_;
  std::map<std::string, size_t> lane_indexes_;
  run::Position furthest_start_;
};

std::string RenderHeading(const RunView& run) {
  std::string html =
      absl::StrCat("<h1>", EscapeMarkup(run.state.program()), R"(</h1><div class="soft">)");
  if (run.status != RunStatus::kUnknown) {
    const char* tone = run.status == RunStatus::kFinished && !run.IsResumable() ? "good"
                       : run.status == RunStatus::kRunning || run.status == RunStatus::kWaiting
                           ? "open"
                           : "bad";
    absl::StrAppendFormat(&html, R"(<span class="%s">%s</span> · attempt %d · %s · )", tone,
                          GetStatusName(run.status), run.state.generation(),
                          FormatDate(run.state.started_at_ms()));
  }
  absl::StrAppend(&html, EscapeMarkup(run.journal), R"(</div><div class="cards">)");
  const auto add_card = [&](const auto& value, std::string_view name,
                            int64_t unaccounted_count = 0) {
    absl::StrAppend(
        &html, "<div><b>", value, "</b>", name,
        unaccounted_count > 0 ? absl::StrCat(" · ", unaccounted_count, " unaccounted") : "",
        "</div>");
  };
  const StepCounts& total = run.total;
  add_card(total.passed, "passed");
  add_card(total.failed, "failed");
  if (total.unfinished > 0) add_card(total.unfinished, "unfinished");
  if (total.in_doubt > 0) add_card(total.in_doubt, "in doubt");
  if (!run.has_agent_calls) return html + "</div><style>.usage{display:none}</style>";
  add_card(total.usage.tokens, "tokens", total.usage.unknown_tokens);
  add_card(absl::StrFormat("$%.2f", total.usage.cost_usd), "cost", total.usage.unknown_cost);
  return html + "</div>";
}

std::string RenderUsageChart(const RunView& run) {
  if (run.total.usage.tokens == 0) return "";
  std::vector<BarGroup> groups;
  groups.reserve(run.phases.size());
  for (const StepCounts& phase : run.phases) {
    groups.push_back(
        {GetPhaseName(phase.phase),
         {{"", static_cast<double>(phase.usage.tokens),
           absl::StrFormat("%d tokens, $%.2f", phase.usage.tokens, phase.usage.cost_usd)}}});
  }
  return "<h2>Usage</h2>" + BarChart("By phase", groups);
}

}  // namespace

absl::StatusOr<std::string> RenderRunPage(const RunView& run, const RunPageOptions& options) {
  LedgerBuilder ledger(run, options);
  for (const run::StepRow& row : run.rows) {
    for (const RecordedStep* step : row.steps) {
      ABSL_RETURN_IF_ERROR(ledger.AddStep(row.number, *step));
    }
  }
  // With no "<" in it, the data cannot end its element.
  const std::string data = absl::StrReplaceAll(
      JsonObject().Set("calls", ledger.rows).Set("reloads", options.reloads).Done().str(),
      {{"<", "\\u003c"}});
  const std::string timeline =
      ledger.lanes.empty() ? "" : "<h2>Timeline</h2>" + Timeline(std::move(ledger.lanes));
  return Page(run.state.program(),
              absl::StrCat(RenderHeading(run), timeline, RenderUsageChart(run), kLedger,
                           R"(<script id="data" type="application/json">)", data,
                           "</script><script>", kScript, "</script>"));
}

}  // namespace baton::report

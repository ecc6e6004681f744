#include "baton/conformance/verdict.h"

#include <algorithm>
#include <map>
#include <vector>

#include "absl/strings/str_cat.h"
#include "baton/conformance/expectation.h"
#include "baton/conformance/hosts/hosts.h"
#include "baton/conformance/report/measures.h"

namespace baton::conformance {
namespace {

// Adds a miss for each expectation that applies and does not hold. Returns how many apply.
int EvaluateExpectations(const PlannedCase& planned, const Json& observed, CaseResult& result) {
  const Case& spec = planned.spec;
  const Host* host = FindHost(planned.host);
  const bool lacks_view =
      host != nullptr && !host->opts_in && !spec.chain().expect_without_view().empty();
  int count = 0;
  const auto evaluate = [&](const auto& expectations, bool is_should) {
    for (const std::string& expectation : expectations) {
      // A host on its own has no journal, sidecar or resume.
      if (expectation.starts_with("hosted.") && !observed.contains("hosted")) continue;
      ++count;
      if (std::optional<CaseResult::Miss> miss = EvaluateExpectation(expectation, observed)) {
        miss->set_should(is_should);
        *result.add_misses() = *std::move(miss);
      }
    }
  };
  evaluate(lacks_view ? spec.chain().expect_without_view() : spec.expect(),
           spec.level() == Case::SHOULD);
  evaluate(spec.should(), true);
  return count;
}

Measures MakeMeasures(const PlannedCase& planned, const TestContext& context,
                      const CaseResult& result, int oracle_count) {
  Measures measures = context.measures;
  measures.set_workflow(planned.workflow);
  measures.set_host(planned.host);
  measures.set_oracles(oracle_count);
  measures.set_oracles_met(oracle_count - result.misses_size());
  if (planned.spec.chain().can_finish()) {
    const Json& effects = Get(context.observed, "effects");
    measures.set_tasks(1);
    measures.set_tasks_finished(result.misses().empty() && !effects.empty() &&
                                effects.back() == "last");
  }
  for (const CaseResult::Miss& miss : result.misses()) {
    if (!miss.meaning().empty()) measures.add_findings(miss.meaning());
  }
  return measures;
}

void SumMeasures(Report& report) {
  std::vector<Measures> rows;
  std::vector<Measures> totals;
  const auto add = [](std::vector<Measures>& sums, const std::string& workflow,
                      const Measures& term) {
    auto row = std::ranges::find_if(sums, [&](const Measures& sum) {
      return sum.workflow() == workflow && sum.host() == term.host();
    });
    if (row == sums.end()) row = sums.emplace(row);
    row->set_workflow(workflow);
    row->set_host(term.host());
    AddMeasures(term, *row);
  };
  for (const CaseResult& result : report.cases()) {
    if (!result.has_measures()) continue;
    add(rows, result.measures().workflow(), result.measures());
    add(totals, "all", result.measures());
  }
  report.mutable_workflows()->Add(rows.begin(), rows.end());
  report.mutable_workflows()->Add(totals.begin(), totals.end());
}

}  // namespace

CaseResult EvaluateCase(const PlannedCase& planned, const TestContext& context,
                        const absl::Status& scenario_status, bool is_strict) {
  CaseResult result;
  result.set_id(planned.id);
  result.set_level(planned.is_measurement ? "" : Case::Level_Name(planned.spec.level()));
  result.set_rule(planned.spec.rule());
  result.set_section(planned.spec.section());
  result.set_note(context.Redact(ToUtf8(scenario_status.message())));
  if (absl::IsUnimplemented(scenario_status)) return result;

  const bool has_run = scenario_status.ok();
  const Json observed =
      ParseJson(context.Redact(Dump(context.observed))).value_or(context.observed);
  for (const std::string& precondition : planned.spec.precondition()) {
    const std::optional<CaseResult::Miss> miss = EvaluateExpectation(precondition, observed);
    if (!has_run || !miss) continue;
    result.set_note(miss->meaning().empty() ? "not met: " + miss->expected() : miss->meaning());
    return result;
  }
  const int oracle_count = has_run ? EvaluateExpectations(planned, observed, result) : 0;
  const bool breaks_must = has_run
                               ? !std::ranges::all_of(result.misses(), &CaseResult::Miss::should)
                               : planned.spec.level() == Case::MUST;
  if (has_run && result.misses().empty()) {
    result.set_verdict(planned.is_measurement ? CaseResult::MEASURED : CaseResult::PASSED);
  } else {
    // What a measured host gets wrong is a finding. A scenario that cannot run is a failure.
    result.set_verdict(planned.is_measurement && has_run ? CaseResult::MEASURED
                       : breaks_must || is_strict        ? CaseResult::FAILED
                                                         : CaseResult::ADVISED);
    for (std::string& line : context.GetTranscript()) result.add_transcript(std::move(line));
  }
  if (has_run && !planned.workflow.empty())
    *result.mutable_measures() = MakeMeasures(planned, context, result, oracle_count);
  return result;
}

void ConcludeReport(const std::set<std::string>& known_ids, Report& report) {
  std::map<CaseResult::Verdict, int> counts;
  bool has_completed_case = false;
  for (CaseResult& result : *report.mutable_cases()) {
    // A note says why a case did not run to its end.
    has_completed_case |= result.note().empty();
    if (known_ids.contains(result.id()) && result.verdict() != CaseResult::MEASURED) {
      const bool has_passed = result.verdict() == CaseResult::PASSED;
      if (has_passed)
        result.set_note("it is listed as known to fail, and passes: take it off the list");
      result.set_verdict(has_passed ? CaseResult::FAILED : CaseResult::KNOWN);
    }
    ++counts[result.verdict()];
  }
  SumMeasures(report);
  report.set_passed(counts[CaseResult::FAILED] == 0 && has_completed_case);

  std::string summary =
      absl::StrCat(report.passed() ? "PASS: " : "FAIL: ",
                   has_completed_case ? "" : "no case could run to its end; ",
                   counts[CaseResult::PASSED], " passed, ", counts[CaseResult::FAILED], " failed");
  const std::pair<CaseResult::Verdict, const char*> others[] = {
      {CaseResult::ADVISED, " missed a SHOULD"},
      {CaseResult::KNOWN, " known to fail"},
      {CaseResult::SKIPPED, " skipped"},
      {CaseResult::MEASURED, " only measured"}};
  for (const auto& [verdict, text] : others) {
    if (counts[verdict] > 0) absl::StrAppend(&summary, ", ", counts[verdict], text);
  }
  report.set_summary(summary);
}

}  // namespace baton::conformance

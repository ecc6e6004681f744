#include "baton/conformance/report/render.h"

#include <algorithm>
#include <array>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "baton/apps/report/chart.h"
#include "baton/apps/report/page.h"
#include "baton/base/diagnostics.h"
#include "baton/base/file_util.h"
#include "baton/base/status.h"
#include "baton/conformance/report/comparison.h"
#include "google/protobuf/json/json.h"

namespace baton::conformance {
namespace {

using report::EscapeMarkup;

// On a terminal, more transcripts would bury the verdicts. The reports have them all.
constexpr int kMaxPrintedTranscripts = 5;

bool IsWorkflowReport(const Report& report) { return report.role() == "workflows"; }

std::string GetTitle(const Report& report) {
  return IsWorkflowReport(report) ? "The execution view: five hosts compared"
                                  : absl::StrCat("Conformance: the ", report.role(), " role");
}

bool NeedsExplanation(const CaseResult& result) {
  return result.verdict() == CaseResult::FAILED || result.verdict() == CaseResult::ADVISED;
}

std::string ExplainResult(const CaseResult& result, bool has_transcript = true) {
  std::string text;
  const auto add_line = [&](std::string_view label, std::string_view value) {
    if (!value.empty()) absl::StrAppend(&text, label, EscapeControlCharacters(value), "\n");
  };
  add_line(absl::StrCat("rule (", result.level(), "): "), result.rule());
  add_line("see:      docs/", result.section());
  add_line("why:      ", result.note());
  for (const CaseResult::Miss& miss : result.misses()) {
    add_line(miss.should() ? "should:   " : "expected: ", miss.expected());
    add_line("    seen: ", miss.seen());
    add_line("      so: ", miss.meaning());
  }
  if (has_transcript && !result.transcript().empty())
    absl::StrAppend(&text, "transcript:\n  ", absl::StrJoin(result.transcript(), "\n  "), "\n");
  add_line("run it alone: ", result.command());
  return text;
}

Document DescribeChanges(const Report& report) {
  if (!report.has_baseline()) return {};
  if (report.changes().empty()) return {Paragraph{"Nothing differs from the baseline."}};
  return {Heading{"Changes from the baseline"},
          List{{report.changes().begin(), report.changes().end()}}};
}

Document DescribeRun(const Report& report) {
  Document document = DescribeChanges(report);
  document.append_range(SummarizeComparison(report));
  document.append_range(DetailComparison(report));
  return document;
}

std::string RenderMarkdown(const Report& report) {
  Document document = DescribeRun(report);
  Table cases{{{"Case", "Level", "Verdict", "Rule"}}, 4};
  for (const CaseResult& result : report.cases()) {
    if (result.verdict() == CaseResult::MEASURED) continue;
    cases.rows.push_back({result.id(), result.level(),
                          std::string(GetVerdictName(result.verdict())), result.rule()});
  }
  document.insert(document.end(), {Heading{"Cases"}, Paragraph{report.summary()}, cases});
  std::string text = absl::StrCat("# ", GetTitle(report), "\n\n", FormatAsMarkdown(document));
  for (const CaseResult& result : report.cases()) {
    if (!NeedsExplanation(result)) continue;
    // Indented and not fenced, so that nothing in it can end the block.
    absl::StrAppend(&text, FormatAsMarkdown({Heading{result.id()}}),
                    absl::StrReplaceAll("    " + ExplainResult(result), {{"\n", "\n    "}}), "\n");
  }
  return text;
}

std::string RenderCaseTable(const Report& report) {
  std::string html = "<h2>Cases</h2><table><tr><th>Verdict<th>Case<th>Level<th>Rule";
  for (const CaseResult& result : report.cases()) {
    const CaseResult::Verdict verdict = result.verdict();
    if (verdict == CaseResult::MEASURED) continue;
    absl::StrAppendFormat(
        &html,
        R"(<tr><td class="%s">%s<td style="white-space:nowrap">%s<td style="white-space:nowrap">%s<td>%s)",
        verdict == CaseResult::PASSED   ? "good"
        : verdict == CaseResult::FAILED ? "bad"
                                        : "open",
        GetVerdictName(verdict), EscapeMarkup(result.id()), result.level(),
        EscapeMarkup(result.rule()));
    if (verdict != CaseResult::PASSED) {
      absl::StrAppend(&html, "<details><summary>Details</summary><pre>",
                      EscapeMarkup(ExplainResult(result)), "</pre></details>");
    }
  }
  return html + "</table>";
}

std::string RenderHtml(const Report& report) {
  const std::string header = absl::StrFormat(
      R"(<h1>%s</h1><div class="soft">%s</div><p class="%s">%s</p>)", GetTitle(report),
      EscapeMarkup(report.subject()), report.passed() ? "good" : "bad", report.summary());
  const std::string run = FormatAsHtml(DescribeRun(report));
  const std::string cases = RenderCaseTable(report);
  // The reader of a role's report looks for its verdicts first.
  return report::Page(GetTitle(report),
                      header + (IsWorkflowReport(report) ? run + cases : cases + run));
}

std::string RenderJUnit(const Report& report) {
  std::string cases;
  int test_count = 0;
  int failure_count = 0;
  int skipped_count = 0;
  // `element` is "failure", "skipped" or empty.
  const auto add_case = [&](std::string_view name, double seconds, std::string_view element,
                            std::string_view message, std::string_view text) {
    ++test_count;
    failure_count += element == "failure";
    skipped_count += element == "skipped";
    absl::StrAppendFormat(&cases, R"(<testcase classname="%s" name="%s" time="%.3f">)",
                          report.role(), EscapeMarkup(name), seconds);
    if (!element.empty())
      absl::StrAppendFormat(&cases, R"(<%1$s message="%2$s">%3$s</%1$s>)", element,
                            EscapeMarkup(message), EscapeMarkup(text));
    cases += "</testcase>\n";
  };
  for (const CaseResult& result : report.cases()) {
    const CaseResult::Verdict verdict = result.verdict();
    if (verdict == CaseResult::MEASURED) continue;
    add_case(result.id(), result.seconds(),
             verdict == CaseResult::PASSED   ? ""
             : verdict == CaseResult::FAILED ? "failure"
                                             : "skipped",
             result.rule(), ExplainResult(result));
  }
  if (!report.passed() && failure_count == 0)
    add_case("the run", 0, "failure", report.summary(), report.obstacle());
  return absl::StrFormat(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
      R"(<testsuites><testsuite name="%s" tests="%d" failures="%d" skipped="%d">)"
      "\n%s</testsuite></testsuites>\n",
      report.role(), test_count, failure_count, skipped_count, cases);
}

}  // namespace

std::string_view GetVerdictName(CaseResult::Verdict verdict) {
  constexpr std::array<std::string_view, 6> kNames = {"skip",   "ok",    "FAIL",
                                                      "should", "known", "measured"};
  return CaseResult::Verdict_IsValid(verdict) ? kNames[verdict] : "unknown";
}

std::string RenderText(const Report& report) {
  if (!report.obstacle().empty())
    return absl::StrCat(EscapeControlCharacters(report.obstacle(), "\n"), "\n", report.summary(),
                        "\n");
  std::string text;
  int transcript_count = 0;
  for (const CaseResult& result : report.cases()) {
    if (!NeedsExplanation(result)) continue;
    const bool has_transcript =
        result.verdict() == CaseResult::FAILED && ++transcript_count <= kMaxPrintedTranscripts;
    absl::StrAppend(&text, "--- ", GetVerdictName(result.verdict()), " ",
                    EscapeControlCharacters(result.id()), "\n",
                    ExplainResult(result, has_transcript), "\n");
  }
  std::string verdicts;
  for (const CaseResult& result : report.cases()) {
    // The tables stand for the chains of the workflow report.
    if (result.verdict() == CaseResult::MEASURED ||
        (IsWorkflowReport(report) && result.has_measures()))
      continue;
    const bool is_skipped = result.verdict() == CaseResult::SKIPPED;
    absl::StrAppendFormat(
        &verdicts, "%-6s %s\n", GetVerdictName(result.verdict()),
        EscapeControlCharacters(is_skipped ? result.id() + ": " + result.note() : result.id()));
  }
  const Document comparison = SummarizeComparison(report);
  return absl::StrCat(
      text, verdicts, verdicts.empty() ? "" : "\n", FormatAsText(comparison),
      comparison.empty()
          ? ""
          : "docs/comparison.md defines these terms, and so do the reports of --out.\n\n",
      FormatAsText(DescribeChanges(report)), report.summary(), "\n");
}

absl::Status WriteReports(const Report& report, const std::string& directory) {
  std::string json;
  ABSL_RETURN_IF_ERROR(
      google::protobuf::json::MessageToJsonString(report, &json,
                                                  {.add_whitespace = true,
                                                   .always_print_fields_with_no_presence = true,
                                                   .preserve_proto_field_names = true}));
  ABSL_RETURN_IF_ERROR(WriteFile(directory + "/report.json", json));
  ABSL_RETURN_IF_ERROR(WriteFile(directory + "/report.md", RenderMarkdown(report)));
  ABSL_RETURN_IF_ERROR(WriteFile(directory + "/report.html", RenderHtml(report)));
  return WriteFile(directory + "/junit.xml", RenderJUnit(report));
}

}  // namespace baton::conformance

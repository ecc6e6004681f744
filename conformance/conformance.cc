#include "baton/conformance/conformance.h"

#include <unistd.h>

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "baton/base/diagnostics.h"
#include "baton/base/file_util.h"
#include "baton/base/process/stop_on_signal.h"
#include "baton/base/status.h"
#include "baton/base/string_util.h"
#include "baton/base/version.h"
#include "baton/conformance/report/baseline.h"
#include "baton/conformance/report/render.h"
#include "baton/conformance/test_runner.h"
#include "baton/conformance/verdict.h"
#include "re2/re2.h"

namespace baton::conformance {
namespace {

absl::StatusOr<std::set<std::string>> ReadKnownIds(const std::string& path,
                                                   const std::vector<PlannedCase>& cases) {
  std::set<std::string> ids;
  if (path.empty()) return ids;
  const absl::StatusOr<std::string> text = ReadFile(path);
  if (!text.ok()) return InvalidError("--known-failing: ", text.status().message());
  for (const std::string_view line : absl::StrSplit(StripBom(*text), '\n')) {
    const std::string_view id = absl::StripAsciiWhitespace(line.substr(0, line.find('#')));
    if (id.empty()) continue;
    if (!std::ranges::contains(cases, id, &PlannedCase::id))
      return InvalidError(path, " lists '", id, "', which is no case");
    ids.emplace(id);
  }
  return ids;
}

absl::Status ValidateOptions(const Options& options) {
  if (options.timeout == absl::ZeroDuration()) return InvalidError("--timeout must be more than 0");
  if (options.role.empty()) return absl::OkStatus();
  if (options.command.empty() == options.url.empty()) {
    return InvalidError("give the program under test after --",
                        options.role == "server" ? ", or else --url" : "");
  }
  if (options.role == "engine" && !ShellJoin(options.command).contains("{result_file}"))
    return InvalidError("the engine's command must name {result_file}, the path of its result");
  if (!options.input.empty() && !ParseJson(options.input).ok())
    return InvalidError("--input is not JSON");
  return absl::OkStatus();
}

std::string FormatCaseList(const std::vector<PlannedCase>& cases) {
  std::string text;
  for (const PlannedCase& planned : cases) {
    absl::StrAppendFormat(&text, "%-34s %-6s %s\n", planned.id,
                          planned.is_measurement ? "-" : Case::Level_Name(planned.spec.level()),
                          planned.spec.rule());
  }
  return EscapeControlCharacters(text, "\n");
}

}  // namespace

absl::StatusOr<int> RunConformance(const Options& options) {
  ABSL_ASSIGN_OR_RETURN(std::vector<PlannedCase> cases,
                        LoadCases(options.role, options.case_files));
  ABSL_ASSIGN_OR_RETURN(const std::set<std::string> known_ids,
                        ReadKnownIds(options.known_failing, cases));
  const RE2 filter(options.filter, RE2::Quiet);
  if (!filter.ok()) return InvalidError("--filter: ", filter.error());
  std::erase_if(cases,
                [&](const PlannedCase& planned) { return !RE2::PartialMatch(planned.id, filter); });
  if (cases.empty()) return InvalidError("--filter matches no case; --list shows them");
  if (options.list) {
    WriteAll(STDOUT_FILENO, FormatCaseList(cases)).IgnoreError();
    return 0;
  }
  ABSL_RETURN_IF_ERROR(ValidateOptions(options));
  Report report;
  report.set_baton_version(kVersion);
  report.set_role(options.role.empty() ? "workflows" : options.role);
  report.set_strict(options.strict);
  // Before the run, whose reports may replace it.
  ABSL_ASSIGN_OR_RETURN(const Report baseline, options.baseline.empty()
                                                   ? Report()
                                                   : ReadBaseline(options.baseline, report.role()));
  if (!options.out.empty()) {
    ABSL_RETURN_IF_ERROR(MakeDirs(options.out));
  }

  ABSL_ASSIGN_OR_RETURN(const StopOnSignal signals, ToStatus(StopOnSignal::Create()));
  RunCases(options, cases, known_ids, signals.token(), report);
  if (signals.GetPendingSignal() != 0) return 128 + signals.GetPendingSignal();
  ConcludeReport(known_ids, report);
  if (!options.baseline.empty()) CompareWithBaseline(baseline, filter, report);
  WriteAll(STDOUT_FILENO, RenderText(report)).IgnoreError();
  if (!options.out.empty()) {
    ABSL_RETURN_IF_ERROR(WriteReports(report, options.out));
  }
  return report.passed() ? 0 : 1;
}

}  // namespace baton::conformance

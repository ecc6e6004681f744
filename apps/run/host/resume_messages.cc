#include "baton/apps/run/host/resume_messages.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <map>
#include <ranges>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "baton/apps/run/host/script_identity.h"
#include "baton/apps/run/store/step_selector.h"
#include "baton/apps/run/ui/text_table.h"
#include "baton/base/diagnostics.h"
#include "baton/base/string_util.h"

namespace baton::run {
namespace {

constexpr size_t kMaxListedSteps = 20;

std::string_view GetActionName(PlannedAction action) {
  constexpr std::array<std::string_view, 8> kNames = {"replay",   "run",       "ask",   "check",
                                                      "continue", "run again", "stale", "resolve"};
  return kNames[static_cast<size_t>(action)];
}

const PlannedStep& GetRepresentative(const std::vector<PlannedStep>& steps) {
  return *std::ranges::max_element(steps, {}, &PlannedStep::action);
}

// "stale: workspace changed", or for a batch "1 stale: dependency changed (a.txt); 199 replay".
std::string DescribeActions(const std::vector<PlannedStep>& steps) {
  const PlannedStep& first = GetRepresentative(steps);
  const std::string reason =
      first.reason.empty() ? ""
                           : (first.reason.starts_with("stale if") ? "; " : ": ") + first.reason;
  std::map<PlannedAction, int64_t, std::greater<>> counts;
  for (const PlannedStep& planned : steps) ++counts[planned.action];
  if (counts.size() == 1) return absl::StrCat(GetActionName(first.action), reason);
  return absl::StrJoin(counts, "; ", [&](std::string* output, const auto& count) {
    absl::StrAppend(output, count.second, " ", GetActionName(count.first),
                    count.first == first.action ? reason : "");
  });
}

}  // namespace

std::string FormatResumeTable(const ResumePlan& plan) {
  std::vector<TableRow> table = {{"#", "STEP", "RESULT", "ON RESUME"}};
  for (const auto& [row, steps] : std::views::zip(plan.rows, plan.steps))
    table.push_back(
        {absl::StrCat(row.number), row.label, DescribeResults(row), DescribeActions(steps)});
  return FormatTable(CollapseSimilarRows(std::move(table), 2));
}

std::string FormatResumeJson(const ResumePlan& plan, const std::string& changes,
                             const std::vector<Remedy>& remedies) {
  std::vector<JsonText> rows;
  for (const auto& [row, steps] : std::views::zip(plan.rows, plan.steps)) {
    const PlannedStep& planned = GetRepresentative(steps);
    rows.push_back(JsonObject()
                       .Set("number", row.number)
                       .Set("label", row.label)
                       .Set("result", DescribeResults(row))
                       .Set("on_resume", GetActionName(planned.action))
                       .Set("reason", planned.reason)
                       .Done());
  }
  std::vector<JsonText> choices;
  choices.reserve(remedies.size());
  for (const Remedy& remedy : remedies)
    choices.push_back(JsonObject()
                          .Set("options", remedy.FormatOptions())
                          .Set("description", remedy.description)
                          .SetUnlessEmpty("repeats", remedy.repeated_steps)
                          .Done());
  return EscapeControlCharactersInJson(JsonObject()
                                           .Set("can_start", plan.CanStart())
                                           .Set("changes", changes)
                                           .Set("steps", rows)
                                           .Set("remedies", choices)
                                           .Line());
}

std::string FormatRemedyTable(const std::vector<Remedy>& remedies, bool has_keys) {
  std::vector<TableRow> table;
  for (char key = 'a'; const Remedy& remedy : remedies) {
    table.push_back({(has_keys ? std::string{key++, ')', ' '} : "") + remedy.FormatOptions(),
                     remedy.description});
    if (!remedy.repeated_steps.empty())
      table.push_back({"", absl::StrCat("(this repeats ", remedy.repeated_steps, ")")});
  }
  return FormatTable(table);
}

std::string CommandAdvisor::FormatResumeCommand(const Remedy& remedy) const {
  std::vector<std::string> words = {"baton run"};
  if (!is_guest_) words.emplace_back(request_.auto_resume ? "--auto-resume" : "--resume");
  if (!request_.directory.empty()) words.push_back("--dir " + ShellQuote(request_.directory));
  if (request_.dry_run) {
    // A dry run has recorded none of its options.
    words.push_back(Remedy{request_.decisions, request_.ignore_env}.FormatOptions());
    for (const std::string& pattern : request_.ignore_path)
      words.push_back("--ignore-path " + ShellQuote(pattern));
  }
  if (request_.accept_changes) words.emplace_back("--accept-changes");
  const std::vector<std::string>& argv = request_.argv;
  const std::optional<Script> script = FindScript(argv);
  const size_t shown_count = isatty(STDERR_FILENO) == 1 ? argv.size()
                             : script                   ? script->index + 1
                                                        : 1;
  words.insert(words.end(), {remedy.FormatOptions(), "--",
                             ShellJoin(absl::MakeSpan(argv).subspan(0, shown_count)),
                             shown_count < argv.size() ? "<arguments>" : ""});
  std::erase(words, "");
  return EscapeControlCharacters(absl::StrJoin(words, " "));
}

std::string CommandAdvisor::FormatRemedies(const std::vector<Remedy>& remedies) const {
  return absl::StrCat("Add one of these:\n", FormatRemedyTable(remedies, /*has_keys=*/false),
                      "\nWith the first:\n", FormatResumeCommand(remedies[0]), "\n");
}

std::string CommandAdvisor::FormatUnsettledSteps(const std::vector<StepRow>& rows) const {
  std::vector<TableRow> table;
  std::string first_arguments;
  size_t step_count = 0;
  for (const StepRow& row : rows) {
    for (const RecordedStep* step : row.steps) {
      if (!step->IsUnsettled() || ++step_count > kMaxListedSteps) continue;
      const std::string arguments = ShellJoin({run_name_, GetStepSelector(rows, row, *step)});
      table.push_back({absl::StrCat("'", step->label, "':"), "baton resolve " + arguments});
      if (first_arguments.empty()) first_arguments = arguments;
    }
  }
  if (table.empty()) return "";
  if (step_count > kMaxListedSteps)
    table.push_back({absl::StrCat("and ", step_count - kMaxListedSteps, " more:"),
                     "baton status " + ShellQuote(run_name_)});
  return absl::StrCat(
      "A step in doubt may or may not have had its effect. Find out which, then run its line\nwith "
      "--passed, or with --rerun to have a resume run it again:\n",
      FormatTable(table), "\nTo see its output:\nbaton logs ",
      EscapeControlCharacters(first_arguments), "\n");
}

}  // namespace baton::run

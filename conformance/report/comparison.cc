#include "baton/conformance/report/comparison.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "baton/conformance/case_loader.h"
#include "baton/conformance/hosts/hosts.h"
#include "baton/conformance/report/measures.h"

namespace baton::conformance {
namespace {

constexpr std::string_view kTruncationWorkflow = "truncation";

constexpr const char* kTerms[] = {
    "A workflow is a chain of three real commands, each of which may start only after the one "
    "before has passed. "
    "`faults` are more such chains, in which a reply is lost or wrong.",
    "False pass: a chain whose last step started although the middle one had not succeeded. "
    "Duplicate: a repeated "
    "effect of a step that had succeeded, or might have. Both are read from a file that the "
    "commands write.",
    "Finished: the chains that reached their last step without a fault, of those that could. "
    "Oracles: the "
    "expectations that held.",
    "Field: a member of a reply that, when changed, changes the host's decision. Branch: a "
    "decision (pass, fail, wait, "
    "unknown) together with the fields that it depended on. A check for a member that no reply had "
    "is not seen.",
    "Shape: a set of lifecycle members that one reply had. Repair: a point at which a reply lacked "
    "what the host "
    "acted on, or asked for.",
    "Wire: bytes of JSON-RPC, in both directions. Whole: bytes of `structuredContent`, which a "
    "model sees if the host "
    "passes replies on. Decision: the same without `details`, or without the members that would be "
    "in it.",
    "A proxy between host and server records the calls. Branches, fields, shapes and repairs omit "
    "`faults`; all counts but "
    "duplicates omit the resume."};

Measures SumWorkflows(const Report& report, std::string_view host,
                      absl::FunctionRef<bool(std::string_view)> is_selected) {
  Measures total;
  for (const Measures& row : report.workflows()) {
    if (row.host() == host && row.workflow() != "all" && is_selected(row.workflow()))
      AddMeasures(row, total);
  }
  return total;
}

struct HostTotals {
  HostTotals(const Report& report, std::string_view name)
      : workflows(SumWorkflows(
            report, name, [](std::string_view workflow) { return workflow != kFaultsWorkflow; })),
        faults(SumWorkflows(report, name,
                            [](std::string_view workflow) { return workflow == kFaultsWorkflow; })),
        truncation(SumWorkflows(
            report, name,
            [](std::string_view workflow) { return workflow == kTruncationWorkflow; })),
        others(SumWorkflows(report, name, [](std::string_view workflow) {
          return workflow != kFaultsWorkflow && workflow != kTruncationWorkflow;
        })) {}

  // "2 false passes and 0 duplicates"
  std::string DescribeErrors() const {
    const int false_passes = workflows.false_passes() + faults.false_passes();
    const int duplicates = workflows.duplicate_effects() + faults.duplicate_effects();
    return absl::StrCat(false_passes, false_passes == 1 ? " false pass and " : " false passes and ",
                        duplicates, duplicates == 1 ? " duplicate" : " duplicates");
  }

  std::string DescribeBranching() const {
    return absl::StrCat(workflows.branches_size(), " branches on ", workflows.fields_size(),
                        " fields, with ", workflows.repairs_size(),
                        workflows.repairs_size() == 1 ? " repair" : " repairs");
  }

  Measures workflows, faults, truncation, others;
};

std::vector<std::string> ListHosts(const Report& report) {
  std::vector<std::string> hosts;
  for (const Measures& row : report.workflows()) {
    if (row.workflow() == "all" && (report.role() != "server" || row.host() != "server"))
      hosts.push_back(row.host());
  }
  return hosts;
}

std::string FormatRatio(int part, int whole) {
  return whole == 0 ? "-" : absl::StrCat(part, "/", whole);
}

// "12% larger"
std::string DescribeDifference(int value, int base) {
  const int percent = base == 0 ? 0 : static_cast<int>(std::lround(100.0 * (value - base) / base));
  return percent == 0 ? "the same size"
                      : absl::StrCat(std::abs(percent), percent > 0 ? "% larger" : "% smaller");
}

List StateConclusions(const Report& report) {
  const HostTotals naive(report, "naive"), ordinary(report, "ordinary"),
      minimal(report, "three-branch"), compact(report, "compact"), retrying(report, "retrying");
  const auto compare_bytes = [&](const Measures& with_view, const Measures& without_view) {
    return absl::StrCat(
        DescribeDifference(with_view.model_bytes(), without_view.model_bytes()), " whole, and ",
        DescribeDifference(with_view.decision_bytes(), without_view.decision_bytes()),
        " with only what a decision needs");
  };
  if (ordinary.workflows.tasks_finished() < compact.workflows.tasks_finished()) {
    return {
        {"The ordinary host could not follow this server's ordinary results, so its chains stopped "
         "early, and its numbers cannot be compared with the others. docs/execution-view.md "
         "describes those results."}};
  }
  const auto compare_counts = [](int with_view, int without_view) {
    return with_view == without_view ? "as many" : with_view < without_view ? "fewer" : "more";
  };
  return {{
      absl::StrCat(
          "In sum. Beside a careful host without the view, a careful host with it had ",
          compare_counts(compact.workflows.false_passes() + compact.faults.false_passes(),
                         ordinary.workflows.false_passes() + ordinary.faults.false_passes()),
          " false passes, ",
          compare_counts(compact.workflows.branches_size(), ordinary.workflows.branches_size()),
          " branches, ",
          compare_counts(compact.workflows.repairs_size(), ordinary.workflows.repairs_size()),
          " repairs and ",
          compare_counts(compact.workflows.model_bytes(), ordinary.workflows.model_bytes()),
          " bytes."),
      absl::StrCat("Safety. Trusting `success` gave ", naive.DescribeErrors(),
                   ". Retrying an unknown step gave ", retrying.DescribeErrors(),
                   ". With the view, the compact host had ", compact.DescribeErrors(),
                   "; without it, the careful ordinary host had ", ordinary.DescribeErrors(), "."),
      absl::StrCat("Extra checks. The three-branch host had ", minimal.workflows.false_passes(),
                   " false passes while replies were true, and ", minimal.faults.false_passes(),
                   " when they were faulty. With ",
                   compact.workflows.fields_size() - minimal.workflows.fields_size(),
                   " more fields checked, the compact host had ", compact.workflows.false_passes(),
                   " and ", compact.faults.false_passes(), "."),
      absl::StrCat("Branching. The ordinary host took ", ordinary.DescribeBranching(),
                   ". With the view, the three-branch host took ", minimal.DescribeBranching(),
                   ", and the compact host ", compact.DescribeBranching(), "."),
      absl::StrCat("Bytes. Apart from truncation, replies with the view were ",
                   compare_bytes(compact.others, ordinary.others),
                   ". In truncation, where logs dominate, they were ",
                   compare_bytes(compact.truncation, ordinary.truncation), "."),
      absl::StrCat("Costs. The view adds ",
                   report.tools_list_bytes() - report.tools_list_bytes_without_view(),
                   " bytes to a `tools/list` of ", report.tools_list_bytes_without_view(),
                   ". The compact host finished ", compact.workflows.tasks_finished(), " of ",
                   compact.workflows.tasks(), " chains and the ordinary host ",
                   ordinary.workflows.tasks_finished(),
                   "; a host must stop when a result is too large to have an `execution`."),
      "No model was run, so these numbers say nothing about a model's turns.",
  }};
}

// Whether every host ran every kind of workflow, as without --filter.
bool IsComplete(const Report& report) {
  return std::ranges::all_of(kHostNames, [&](const char* name) {
    const HostTotals totals(report, name);
    return totals.faults.oracles() > 0 && totals.truncation.oracles() > 0 &&
           totals.others.oracles() > 0;
  });
}

Table MakeHostTable(const Report& report) {
  Table table{{{"host", "false passes", "under faults", "duplicates", "under faults", "finished",
                "branches", "fields", "shapes", "repairs"}}};
  for (const std::string& host : ListHosts(report)) {
    const HostTotals totals(report, host);
    const Measures& sum = totals.workflows;
    const auto format_if = [](bool is_known, int value) {
      return is_known ? absl::StrCat(value) : "-";
    };
    const bool has_faults = totals.faults.oracles() > 0;
    const bool is_built_in = FindHost(host) != nullptr;
    table.rows.push_back(
        {host, absl::StrCat(sum.false_passes()),
         format_if(has_faults, totals.faults.false_passes()), absl::StrCat(sum.duplicate_effects()),
         format_if(has_faults, totals.faults.duplicate_effects()),
         FormatRatio(sum.tasks_finished(), sum.tasks()),
         format_if(is_built_in, sum.branches_size()), format_if(is_built_in, sum.fields_size()),
         absl::StrCat(sum.shapes_size()), absl::StrCat(sum.repairs_size())});
  }
  return table;
}

Table MakeByteTable(const Report& report) {
  Table table{
      {{"bytes", "whole, ordinary", "whole, view", "decision, ordinary", "decision, view"}}};
  const auto add_row = [&](std::string_view name, const Measures& ordinary,
                           const Measures& compact) {
    table.rows.push_back({std::string(name), absl::StrCat(ordinary.model_bytes()),
                          absl::StrCat(compact.model_bytes()),
                          absl::StrCat(ordinary.decision_bytes()),
                          absl::StrCat(compact.decision_bytes())});
  };
  for (const Measures& row : report.workflows()) {
    const std::string_view workflow = row.workflow();
    if (row.host() != "ordinary" || workflow == "all" || workflow == kFaultsWorkflow ||
        workflow == kTruncationWorkflow)
      continue;
    add_row(workflow, row, SumWorkflows(report, "compact", [&](std::string_view name) {
              return name == workflow;
            }));
  }
  const HostTotals ordinary(report, "ordinary"), compact(report, "compact");
  add_row("sum of the above", ordinary.others, compact.others);
  add_row(kTruncationWorkflow, ordinary.truncation, compact.truncation);
  return table;
}

Chart MakeByteChart(const Report& report, std::string title, int (Measures::*get_bytes)() const) {
  Chart chart{std::move(title)};
  for (const Measures& row : report.workflows()) {
    const std::string_view workflow = row.workflow();
    if (workflow == "all" || workflow == kFaultsWorkflow || workflow == kTruncationWorkflow)
      continue;
    if (row.host() != "ordinary" && row.host() != "compact") continue;
    if (chart.groups.empty() || chart.groups.back().label != workflow)
      chart.groups.push_back({row.workflow()});
    const int bytes = (row.*get_bytes)();
    chart.groups.back().bars.push_back({row.host() == "compact" ? "view" : "ordinary",
                                        static_cast<double>(bytes), absl::StrCat(bytes)});
  }
  return chart;
}

List ListRepairs(const Report& report) {
  List list;
  for (const std::string& host : ListHosts(report)) {
    std::map<std::string, int> counts;
    for (const std::string& repair : HostTotals(report, host).workflows.repairs()) ++counts[repair];
    for (const auto& [repair, count] : counts)
      list.items.push_back(absl::StrCat(
          host, ": ", repair, count == 1 ? " (once)" : absl::StrCat(" (", count, " times)")));
  }
  return list;
}

List ListFindings(const Report& report) {
  List list;
  for (const Measures& row : report.workflows()) {
    if (row.workflow() == "all" || row.findings().empty()) continue;
    list.items.push_back(absl::StrCat("On ", row.workflow(), ", the ", row.host(), " host ",
                                      absl::StrJoin(row.findings(), "; "), "."));
  }
  return list;
}

Table MakeWorkflowTable(const Report& report) {
  Table table{{{"workflow", "host", "oracles", "false passes", "duplicates", "calls", "wire",
                "whole", "decision"}},
              2};
  const std::vector<std::string> hosts = ListHosts(report);
  for (const Measures& row : report.workflows()) {
    if (row.workflow() == "all" || !std::ranges::contains(hosts, row.host())) continue;
    std::vector<std::string>& cells = table.rows.emplace_back(
        std::vector{row.workflow(), row.host(), FormatRatio(row.oracles_met(), row.oracles())});
    for (const int value : {row.false_passes(), row.duplicate_effects(), row.tool_calls(),
                            row.wire_bytes(), row.model_bytes(), row.decision_bytes()}) {
      cells.push_back(absl::StrCat(value));
    }
  }
  return table;
}

}  // namespace

Document SummarizeComparison(const Report& report) {
  if (ListHosts(report).empty()) return {};
  if (!IsComplete(report)) return {MakeHostTable(report)};
  return {Heading{"What the numbers show"},
          StateConclusions(report),
          Heading{"Errors and branching"},
          MakeHostTable(report),
          Heading{"Bytes"},
          MakeByteTable(report),
          MakeByteChart(report, "Bytes of whole replies, apart from truncation",
                        &Measures::model_bytes),
          MakeByteChart(report, "Bytes that a decision needs, apart from truncation",
                        &Measures::decision_bytes)};
}

Document DetailComparison(const Report& report) {
  if (ListHosts(report).empty()) return {};
  List hosts;
  for (const std::string& name : ListHosts(report)) {
    const Host* host = FindHost(name);
    hosts.items.push_back(
        absl::StrCat(name, ": ", host != nullptr ? host->description : "The program under test."));
  }
  Document document = {Heading{"Hosts"}, hosts, Heading{"Terms"},
                       List{{std::begin(kTerms), std::end(kTerms)}}};
  for (const auto& [title, list] : {std::pair("Repairs", ListRepairs(report)),
                                    std::pair("Missed oracles", ListFindings(report))}) {
    if (!list.items.empty()) document.insert(document.end(), {Heading{title}, list});
  }
  document.insert(document.end(), {Heading{"Each workflow"}, MakeWorkflowTable(report)});
  return document;
}

}  // namespace baton::conformance

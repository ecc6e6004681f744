// Turns a benchmark report into Markdown with charts.
//
//   render REPORT.json METHOD.md OUT.md      The charts go into the directory OUT, beside it.

#include <algorithm>
#include <print>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "baton/apps/report/chart.h"
#include "baton/base/file_util.h"
#include "baton/base/status.h"
#include "baton/benchmarks/report.pb.h"
#include "google/protobuf/json/json.h"

namespace baton::benchmarks {
namespace {

std::string Figure(double value) {
  return value >= 1000 ? absl::StrFormat("%.0f", value) : absl::StrFormat("%.3g", value);
}

std::string Targets(const Report& report) {
  std::string text =
      "## Targets\n\n| Work | Figure | Target | Measured | |\n|---|---|--:|--:|---|\n";
  for (const Comparison& comparison : report.comparisons()) {
    std::string link = absl::StrFormat("[%s](#%s)", comparison.title(), comparison.id());
    for (const Target& target : comparison.targets()) {
      const bool met = target.at_most() ? target.measured() <= target.bound()
                                        : target.measured() >= target.bound();
      absl::StrAppendFormat(&text, "| %s | %s | %s %s | %s | %s |\n", std::exchange(link, ""),
                            target.claim(), target.at_most() ? "≤" : "≥", Figure(target.bound()),
                            Figure(target.measured()), met ? "met" : "**missed**");
    }
  }
  return text;
}

absl::StatusOr<std::string> Section(const Comparison& comparison, const std::string& charts) {
  constexpr const char* kKinds[] = {"Baton", "peer", "floor"};
  std::vector<report::BarGroup> groups;
  std::string rows;
  for (const Contestant& contestant : comparison.contestants()) {
    std::vector<double> samples(contestant.samples().begin(), contestant.samples().end());
    if (samples.empty()) return InvalidError(contestant.name(), " has no samples");
    std::ranges::sort(samples);
    const double median = (samples[samples.size() / 2] + samples[(samples.size() - 1) / 2]) / 2;
    groups.push_back({contestant.name(), {{kKinds[contestant.kind()], median, Figure(median)}}});
    absl::StrAppendFormat(&rows, "| %s | %s | %s to %s | %d | %s |\n", contestant.name(),
                          Figure(median), Figure(samples.front()), Figure(samples.back()),
                          samples.size(), contestant.durability());
  }
  std::string text =
      absl::StrFormat("\n<a id=\"%s\"></a>\n\n### %s\n\n", comparison.id(), comparison.title());
  if (groups.size() > 1) {
    const std::string file = comparison.id() + ".svg";
    ABSL_RETURN_IF_ERROR(
        WriteFile(charts + "/" + file, report::BarChart(comparison.unit(), groups) + "\n"));
    absl::StrAppendFormat(&text, "![%s](%s/%s)\n\n", comparison.unit(), GetBaseName(charts), file);
  }
  return absl::StrCat(text, "| | Median, ", comparison.unit(),
                      " | Range | Rounds | Durability |\n|---|--:|--:|--:|---|\n", rows);
}

std::string Tables(const Report& report) {
  std::string text =
      "\n## At ten times the size\n\n| Work | N | Time | Memory | Time at 10 N | Memory at 10 N "
      "|\n|---|--:|--:|--:|--:|--:|\n";
  for (const Scaling& scaling : report.scalings()) {
    absl::StrAppend(&text, "| ", scaling.work(), " | ", scaling.points(0).size(), " |");
    for (const Scaling::Point& point : scaling.points()) {
      absl::StrAppendFormat(&text, " %s ms | %.0f MB |", Figure(point.seconds() * 1000),
                            point.peak_mb());
    }
    text += scaling.points_size() == 1 ? " | |\n" : "\n";
  }
  text += "\n## Microbenchmarks\n\n| Benchmark | Median | Spread |\n|---|--:|--:|\n";
  for (const Microbenchmark& micro : report.microbenchmarks()) {
    const bool slow = micro.nanoseconds() >= 1e6;
    absl::StrAppendFormat(&text, "| %s | %s %s | %.0f%% |\n", micro.name(),
                          Figure(micro.nanoseconds() / (slow ? 1e6 : 1e3)), slow ? "ms" : "µs",
                          micro.spread() * 100);
  }
  text += "\n## Hardware and versions\n\n| | |\n|---|---|\n";
  for (const Report::Fact& fact : report.facts())
    absl::StrAppend(&text, "| ", fact.name(), " | ", fact.value(), " |\n");
  return text;
}

absl::Status Render(const std::string& json_path, const std::string& method_path,
                    const std::string& out) {
  ABSL_ASSIGN_OR_RETURN(const std::string json, ReadFile(json_path));
  ABSL_ASSIGN_OR_RETURN(const std::string method, ReadFile(method_path));
  Report report;
  ABSL_RETURN_IF_ERROR(google::protobuf::json::JsonStringToMessage(json, &report));
  const std::string charts(absl::StripSuffix(out, ".md"));
  ABSL_RETURN_IF_ERROR(MakeDirs(charts));
  std::string text =
      absl::StrCat("# Performance\n\n`benchmarks/run` writes this page, from [report.json](",
                   GetBaseName(charts), "/report.json).\n\n", Targets(report), "\n", method,
                   "\n## Comparisons\n");
  for (const Comparison& comparison : report.comparisons()) {
    ABSL_ASSIGN_OR_RETURN(const std::string section, Section(comparison, charts));
    text += section;
  }
  std::string canonical;
  ABSL_RETURN_IF_ERROR(google::protobuf::json::MessageToJsonString(
      report, &canonical, {.add_whitespace = true, .preserve_proto_field_names = true}));
  ABSL_RETURN_IF_ERROR(WriteFile(charts + "/report.json", canonical));
  return WriteFile(out, text + Tables(report));
}

}  // namespace
}  // namespace baton::benchmarks

int main(int argc, char** argv) {
  const absl::Status status =
      argc == 4 ? baton::benchmarks::Render(argv[1], argv[2], argv[3])
                : baton::InvalidError("usage: render REPORT.json METHOD.md OUT.md");
  if (!status.ok()) std::println(stderr, "{}", status.message());
  return status.ok() ? 0 : 1;
}

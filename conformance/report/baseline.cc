#include "baton/conformance/report/baseline.h"

#include <cstdlib>
#include <map>

#include "baton/base/file_util.h"
#include "baton/base/status.h"
#include "baton/base/string_util.h"
#include "baton/conformance/report/render.h"
#include "google/protobuf/json/json.h"

namespace baton::conformance {
namespace {

// Ids and durations make the sizes of two runs differ slightly.
constexpr int kByteTolerancePercent = 5;

std::string DescribeMeasureChanges(const Measures& before, const Measures& after) {
  const google::protobuf::Reflection& access = *Measures::GetReflection();
  std::string text;
  for (int i = 0; i < Measures::descriptor()->field_count(); ++i) {
    const google::protobuf::FieldDescriptor* field = Measures::descriptor()->field(i);
    if (!field->is_repeated() && field->type() != google::protobuf::FieldDescriptor::TYPE_INT32)
      continue;
    const auto get_count = [&](const Measures& measures) -> int64_t {
      return field->is_repeated() ? access.FieldSize(measures, field)
                                  : access.GetInt32(measures, field);
    };
    const int64_t tolerance =
        field->name().ends_with("bytes") ? get_count(before) * kByteTolerancePercent / 100 : 0;
    if (std::abs(get_count(after) - get_count(before)) <= tolerance) continue;
    absl::StrAppend(&text, text.empty() ? "" : ", ", field->name(), " ", get_count(before), " -> ",
                    get_count(after));
  }
  return text;
}

}  // namespace

absl::StatusOr<Report> ReadBaseline(const std::string& path, const std::string& role) {
  const absl::StatusOr<std::string> text = ReadFile(path);
  Report baseline;
  const absl::Status status = text.ok()
                                  ? google::protobuf::json::JsonStringToMessage(
                                        StripBom(*text), &baseline, {.ignore_unknown_fields = true})
                                  : text.status();
  if (!status.ok()) return InvalidError("--baseline ", path, ": ", status.message());
  if (baseline.role() != role)
    return InvalidError("--baseline ", path, " is a report of the role '", baseline.role(),
                        "', expected '", role, "'");
  return baseline;
}

void CompareWithBaseline(const Report& baseline, const RE2& filter, Report& report) {
  report.set_has_baseline(true);
  std::map<std::string, const CaseResult*> remaining;
  for (const CaseResult& result : baseline.cases()) {
    if (RE2::PartialMatch(result.id(), filter)) remaining[result.id()] = &result;
  }
  for (const CaseResult& result : report.cases()) {
    const auto entry = remaining.extract(result.id());
    const CaseResult* before = entry.empty() ? nullptr : entry.mapped();
    std::string change;
    if (before == nullptr || before->verdict() != result.verdict()) {
      change = absl::StrCat(before != nullptr ? GetVerdictName(before->verdict()) : "absent",
                            " -> ", GetVerdictName(result.verdict()));
    } else {
      change = DescribeMeasureChanges(before->measures(), result.measures());
    }
    if (!change.empty()) report.add_changes(absl::StrCat(result.id(), ": ", change));
  }
  for (const auto& [id, before] : remaining)
    report.add_changes(absl::StrCat(id, ": ", GetVerdictName(before->verdict()), " -> absent"));
}

}  // namespace baton::conformance

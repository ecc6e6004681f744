#include "baton/conformance/expectation.h"

#include <algorithm>
#include <array>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "baton/base/status.h"
#include "baton/base/string_util.h"
#include "re2/re2.h"

namespace baton::conformance {
namespace {

using StringPair = std::pair<std::string_view, std::string_view>;

struct Claim {
  std::string_view path;
  std::string_view operation;
  std::string_view operand;
};

struct Expectation {
  // One of them must hold.
  std::vector<Claim> claims;
  std::string_view text;
  std::string_view meaning;
};

Expectation ParseExpectation(std::string_view line) {
  Expectation expectation;
  std::tie(expectation.text, expectation.meaning) =
      StringPair(absl::StrSplit(line, absl::MaxSplits(" # ", 1)));
  for (const std::string_view claim : absl::StrSplit(expectation.text, " || ")) {
    const auto [path, rest] = StringPair(absl::StrSplit(claim, absl::MaxSplits(' ', 1)));
    const auto [operation, operand] = StringPair(absl::StrSplit(rest, absl::MaxSplits(' ', 1)));
    expectation.claims.push_back({path, operation, operand});
  }
  return expectation;
}

std::optional<Json> FindValue(const Json& root, std::string_view path) {
  const Json* value = &root;
  for (const std::string_view step : absl::StrSplit(path, '.')) {
    size_t index = 0;
    if (step == "#" && value->is_structured()) return std::make_optional<Json>(value->size());
    if (value->is_array() && absl::SimpleAtoi(step, &index) && index < value->size()) {
      value = &(*value)[index];
    } else if (value->is_object() && value->contains(step)) {
      value = &Get(*value, step);
    } else {
      return std::nullopt;
    }
  }
  return std::make_optional(*value);
}

// An object may have more members than `expected`, and null stands for one that is absent.
bool HasMembers(const Json& value, const Json& expected) {
  if (expected.is_array() && value.is_array())
    return std::ranges::equal(value, expected, HasMembers);
  if (!expected.is_object() || !value.is_object()) return value == expected;
  for (const auto& [key, member] : expected.items()) {
    if (!HasMembers(Get(value, key), member)) return false;
  }
  return true;
}

absl::StatusOr<bool> EvaluateClaim(const std::optional<Json>& value, std::string_view operation,
                                   const std::string& operand) {
  if ((operation == "present" || operation == "absent") && operand.empty())
    return value.has_value() == (operation == "present");
  if (operation == "~" || operation == "!~") {
    const RE2 pattern(operand, RE2::Quiet);
    if (!pattern.ok()) return InvalidError("invalid pattern: ", pattern.error());
    const bool is_match =
        value &&
        RE2::PartialMatch(value->is_string() ? std::string(Str(*value)) : Dump(*value), pattern);
    return is_match == (operation == "~");
  }
  if (!std::ranges::contains(std::array<std::string_view, 5>{"=", "!=", "has", "<=", ">="},
                             operation))
    return InvalidError("invalid operator '", operation,
                        "': expected =, !=, has, <=, >=, ~, !~, present or absent");
  ABSL_ASSIGN_OR_RETURN(const Json expected, ParseJson(operand));
  if (operation == "has") return value && HasMembers(*value, expected);
  if (operation.starts_with('<') || operation.starts_with('>')) {
    return value && value->is_number() && expected.is_number() &&
           (operation == "<=" ? *value <= expected : *value >= expected);
  }
  return (value && *value == expected) == (operation == "=");
}

std::string ReplacePaths(std::string_view text,
                         absl::FunctionRef<std::string(std::string_view)> replace) {
  std::string result;
  for (size_t begin = 0; (begin = text.find("${")) != std::string_view::npos;) {
    const size_t end = std::min(text.find('}', begin), text.size() - 1);
    absl::StrAppend(&result, text.substr(0, begin),
                    replace(text.substr(begin + 2, end - begin - 2)));
    text.remove_prefix(end + 1);
  }
  return absl::StrCat(result, text);
}

// A number is valid both inside and outside a string.
std::string SubstituteNumbers(std::string_view text) {
  return ReplacePaths(text, [](std::string_view) { return "0"; });
}

}  // namespace

std::optional<CaseResult::Miss> EvaluateExpectation(std::string_view line, const Json& observed) {
  const Expectation expectation = ParseExpectation(line);
  std::string actual;
  for (const Claim& claim : expectation.claims) {
    const std::optional<Json> value = FindValue(observed, claim.path);
    if (EvaluateClaim(value, claim.operation, SubstitutePaths(claim.operand, observed))
            .value_or(false))
      return std::nullopt;
    absl::StrAppend(&actual, actual.empty() ? "" : " || ",
                    value ? TakeFirstChars(Dump(*value), 600) : "nothing there");
  }
  CaseResult::Miss miss;
  miss.set_expected(TakeFirstChars(SubstitutePaths(expectation.text, observed), 600));
  miss.set_seen(actual);
  miss.set_meaning(expectation.meaning);
  return miss;
}

absl::Status ValidateExpectation(std::string_view line) {
  for (const Claim& claim : ParseExpectation(line).claims) {
    const absl::Status status =
        EvaluateClaim(std::nullopt, claim.operation, SubstituteNumbers(claim.operand)).status();
    if (!status.ok()) return InvalidError("'", line, "': ", status.message());
  }
  return absl::OkStatus();
}

absl::Status ValidateCaseJson(std::string_view text) {
  const absl::Status status =
      text.empty() ? absl::OkStatus() : ParseJson(SubstituteNumbers(text)).status();
  return status.ok() ? status : InvalidError("'", text, "': ", status.message());
}

std::string SubstitutePaths(std::string_view text, const Json& observed) {
  return ReplacePaths(text, [&](std::string_view path) -> std::string {
    const std::optional<Json> value = FindValue(observed, path);
    // What is missing must not equal anything that could be observed.
    if (!value) return "<not observed>";
    const std::string json = Dump(*value);
    return value->is_string() ? json.substr(1, json.size() - 2) : json;
  });
}

Json ParseCaseJson(std::string_view text, const Json& observed, const Json& fallback) {
  return ParseJson(SubstitutePaths(text, observed)).value_or(fallback);
}

Json ParseJsonLines(std::string_view text) {
  Json lines = Json::array();
  for (const std::string_view line : absl::StrSplit(StripBom(text), '\n')) {
    if (absl::StatusOr<Json> value = ParseJson(line); value.ok())
      lines.push_back(*std::move(value));
  }
  return lines;
}

}  // namespace baton::conformance

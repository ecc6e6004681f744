#include "baton/contract/call.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace baton {
namespace {

// Counts come from engines, and an absurd one must not wrap a total to below its budget.
int64_t SaturatingAdd(int64_t a, int64_t b) {
  int64_t sum = 0;
  return __builtin_add_overflow(a, b, &sum) ? INT64_MAX : sum;
}

}  // namespace

JsonText PromptInput(std::string_view prompt, std::string_view hints) {
  return JsonObject().Set("query", prompt).SetUnlessEmpty("hints", hints).Done();
}

int64_t Attempt::tokens() const { return SaturatingAdd(prompt_tokens, completion_tokens); }

void UsageTotals::Add(const Attempt& attempt) {
  Add(UsageTotals{.tokens = attempt.tokens(),
                  .cost_usd = attempt.cost_usd.value_or(0),
                  .unknown_tokens = attempt.unaccounted.empty() ? 0 : 1,
                  .unknown_cost = attempt.cost_usd ? 0 : 1});
}

void UsageTotals::Add(const UsageTotals& other) {
  tokens = SaturatingAdd(tokens, other.tokens);
  cost_usd += other.cost_usd;
  unknown_tokens += other.unknown_tokens;
  unknown_cost += other.unknown_cost;
}

std::string UsageTotals::Describe() const {
  std::string text =
      absl::StrFormat("%d tokens, $%.*f", tokens, cost_usd > 0 && cost_usd < 1 ? 4 : 2, cost_usd);
  const auto calls = [](int64_t count) {
    return absl::StrCat(count, count == 1 ? " call" : " calls");
  };
  if (unknown_tokens > 0) absl::StrAppend(&text, "; ", calls(unknown_tokens), " unaccounted");
  if (unknown_cost > unknown_tokens)
    absl::StrAppend(&text, "; ", calls(unknown_cost), " of unknown cost");
  return text;
}

std::string Outcome::Describe() const {
  switch (kind) {
    case Kind::kFinished:
      return "finished";
    case Kind::kNoReport:
      return "gave no report";
    case Kind::kMaxSteps:
      return "ran out of steps";
    case Kind::kContextYield:
      return "ran out of context";
    case Kind::kTimedOut:
      return "timed out";
    case Kind::kSkipped:
      return out_of_ids() ? "skipped: " + reason : "skipped";
    case Kind::kFailed:
      break;
  }
  return reason;
}

}  // namespace baton

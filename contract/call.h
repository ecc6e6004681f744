// What is asked of an agent, and how it turned out.

#ifndef BATON_CONTRACT_CALL_H_
#define BATON_CONTRACT_CALL_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "baton/base/json_text.h"

namespace baton {

// Two calls are the same work if all but their labels are equal as JSON values.
struct Call {
  std::string kind;
  JsonText input;
  std::string label;
  std::optional<int64_t> max_steps;
  // A JSON Schema for the report; null for none.
  JsonText schema;
  std::string scope;
};

// The input of a call by prompt: {"query":…}, and "hints" unless they are empty.
JsonText PromptInput(std::string_view prompt, std::string_view hints = "");

// One launch and what it spent.
struct Attempt {
  std::string id;
  int64_t steps = 0;
  int64_t prompt_tokens = 0;
  int64_t completion_tokens = 0;
  // Absent means unknown, not free.
  std::optional<double> cost_usd;
  // Why the token counts are zero and not the truth; empty if they are the truth.
  std::string unaccounted;

  // Prompt plus completion.
  int64_t tokens() const;
};

// The usage of several attempts.
struct UsageTotals {
  int64_t tokens = 0;
  double cost_usd = 0;
  // How many attempts are missing from each sum.
  int64_t unknown_tokens = 0;
  int64_t unknown_cost = 0;

  void Add(const Attempt& attempt);
  void Add(const UsageTotals& other);
  // "1200 tokens, $1.25; 2 calls unaccounted"
  std::string Describe() const;
};

// What is known of the work behind a failure.
enum class Effect {
  kUnknown,
  kNone,   // It never began.
  kEnded,  // It ended by itself.
};

// A provider refused more work, and would refuse a retry too.
struct UsageLimit {
  // Seconds since the epoch; 0 if the provider did not say.
  int64_t resets_at = 0;
};

struct Outcome {
  enum class Kind { kFinished, kNoReport, kMaxSteps, kContextYield, kTimedOut, kSkipped, kFailed };

  static Outcome Finished(JsonText report, Attempt attempt = {}) {
    return {.kind = Kind::kFinished, .report = std::move(report), .attempt = std::move(attempt)};
  }
  static Outcome Failed(std::string reason, Effect effect = Effect::kUnknown) {
    return {.reason = std::move(reason), .effect = effect};
  }
  // A refusal, which a resume repeats.
  static Outcome Skipped() { return {.kind = Kind::kSkipped, .effect = Effect::kNone}; }

  // A refusal for lack of reserved ids. It is not journalled, since the host may grant more.
  static Outcome OutOfIds() {
    return {.kind = Kind::kSkipped, .reason = "no reserved ids are left", .effect = Effect::kNone};
  }

  bool out_of_ids() const { return kind == Kind::kSkipped && !reason.empty(); }
  bool finished() const { return kind == Kind::kFinished; }
  // "finished", "timed out", a failure's reason, ...
  std::string Describe() const;

  Kind kind = Kind::kFailed;
  // With kFinished.
  JsonText report;
  // With kFailed.
  std::string reason;
  // Absent if nothing was launched.
  std::optional<Attempt> attempt;
  // Not journalled. After kUnknown, an at-most-once call that did not finish is in doubt.
  Effect effect = Effect::kUnknown;
  // Not journalled. Whether the runner lacked a resource, such as a descriptor, to launch the work.
  bool is_runner_fault = false;
  // Not journalled. With kFailed, if that is the cause.
  std::optional<UsageLimit> usage_limit;
};

}  // namespace baton

#endif  // BATON_CONTRACT_CALL_H_

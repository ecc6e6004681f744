// The two documents of the child contract: the request line that an engine reads, and the result
// file that it writes. docs/formats.md describes both.

#ifndef BATON_CONTRACT_WIRE_H_
#define BATON_CONTRACT_WIRE_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "baton/base/json_doc.h"
#include "baton/base/json_text.h"
#include "baton/contract/call.h"

namespace baton {

inline constexpr size_t kMaxResultBytes = 64 << 20;

struct Request {
  std::string id;
  std::string kind;
  JsonText input;
  std::optional<int64_t> max_steps;
  // Null for none.
  JsonText schema;
};

// One line, with its newline.
std::string EncodeRequest(const Request& request);
absl::StatusOr<Request> DecodeRequest(JsonView document);

struct Usage {
  int64_t prompt_tokens = 0;
  int64_t completion_tokens = 0;
  int64_t total_tokens = 0;
  int64_t prompt_cache_hit_tokens = 0;
  int64_t prompt_cache_miss_tokens = 0;
  std::optional<double> cost_usd;
};

struct Result {
  enum class Status {
    kCompleted,
    kNoReport,
    kMaxStepsExhausted,
    kContextYield,
    kAborted,
    kInterrupted,
    kFailed,
  };

  static Result Completed(JsonText output) {
    return {.status = Status::kCompleted, .output = std::move(output)};
  }
  static Result Failed(std::string reason, Effect effect = Effect::kUnknown) {
    return {.reason = std::move(reason), .effect = effect};
  }
  static Result Interrupted(std::string reason = "asked to stop") {
    return {.status = Status::kInterrupted, .reason = std::move(reason)};
  }

  Status status = Status::kFailed;
  // With kCompleted.
  JsonText output;
  // With kContextYield and the statuses after it.
  std::string reason;
  // Leave out what is not known.
  std::optional<Usage> usage;
  std::optional<int64_t> steps;
  // With kFailed.
  Effect effect = Effect::kUnknown;
  std::optional<UsageLimit> usage_limit;
};

// "completed", "max_steps_exhausted", ...
std::string_view Name(Result::Status status);

// One line, with its newline.
std::string EncodeResult(std::string_view request_id, const Result& result);

// An error names the rule that `text` breaks.
absl::StatusOr<Result> DecodeResult(std::string_view request_id, std::string_view text);

// A missing file is NotFound.
absl::StatusOr<Result> ReadResult(std::string_view request_id, const std::string& path);

// What a result means when it came before the deadline.
Outcome ToOutcome(std::string_view request_id, Result result);

}  // namespace baton

#endif  // BATON_CONTRACT_WIRE_H_

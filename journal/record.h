// One line of a journal, parsed and validated without copying its values.

#ifndef BATON_JOURNAL_RECORD_H_
#define BATON_JOURNAL_RECORD_H_

#include <functional>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "baton/base/json_doc.h"
#include "baton/journal/entry.h"

namespace baton {

// The members of a validated call.
struct CallView {
  JsonView kind, input, label, max_steps, schema, scope;

  // Appends bytes that are equal for two calls exactly when their identities are equal.
  void AppendIdentity(std::string& output) const;
};

// Returns the bytes that AppendIdentity gives for `call` after it is recorded.
std::string GetCallIdentity(const Call& call);

// Its views refer to the document of `line`.
struct Record {
  // Fails for a line of another version or a malformed entry. Metadata of other writers is neither
  // an entry nor an intent.
  static absl::StatusOr<Record> Parse(JsonView line);

  bool is_entry() const { return entry.exists(); }
  bool is_intent() const { return begun_launch.exists(); }
  // Returns the attempt's counters. Its `id` is empty, and `unaccounted` is only empty or not.
  std::optional<Attempt> GetUsage() const;
  Entry ToEntry() const;
  Intent ToIntent() const;

  JsonView line;
  // The ids of the launches that the line begins, suspends, leaves in doubt and closes.
  JsonView begun_launch, suspended_launch, in_doubt_launch, closed_launch;
  JsonView resume_token;
  JsonView annotation;
  JsonView entry;
  CallView call;
  Outcome::Kind kind = Outcome::Kind::kFailed;
  // The report, or a failure's reason.
  JsonView payload;
  JsonView attempt_id, steps, prompt_tokens, completion_tokens, cost_usd, unaccounted;
  JsonView phase, started_at, finished_at;
};

// The record is valid only during the call.
using RecordVisitor = std::function<void(const Record& record, Extent extent)>;

}  // namespace baton

#endif  // BATON_JOURNAL_RECORD_H_

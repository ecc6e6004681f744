// The records of a journal. docs/formats.md has their lines.

#ifndef BATON_JOURNAL_ENTRY_H_
#define BATON_JOURNAL_ENTRY_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "baton/contract/call.h"
#include "baton/contract/runner.h"

namespace baton {

// A call and its outcome.
struct Entry {
  Call call;
  Outcome outcome;
  // The phase in which the call was issued, if any.
  std::string phase;
  // Milliseconds since the epoch.
  std::optional<int64_t> started_at;
  std::optional<int64_t> finished_at;
};

// The write-ahead record of a launch.
struct Intent {
  Call call;
  // Its `directory` is not recorded, since a journal may be moved.
  Launch launch;
  std::string phase;
  // Whether the call is at-most-once.
  bool once = false;
  // The writer's own data, which the journal stores and does not interpret. Null for none.
  JsonText annotation;
  // Set when the intent is read back: the launch's latest resume token, or null.
  JsonText resume_token;
  // Whether the call counts against a budget, so that losing its result loses its usage.
  bool is_metered = false;
};

// Closes a launch, or leaves it in doubt.
struct LaunchEndRecord {
  std::string launch_id;
  bool in_doubt = false;
  // As Intent::annotation.
  JsonText annotation;
  // Of a metered launch that ends without an entry.
  std::optional<Attempt> usage;
};

enum class LaunchState {
  // Its intent is recorded. It is running, or its process crashed.
  kStarted,
  // As kStarted, with a resume token by which a later process can learn its outcome.
  kSuspended,
  // It ended, and may or may not have had its effect. Only a decision closes it.
  kInDoubt,
  // It ended or was decided; also the state of an unknown launch id.
  kClosed,
};

// The position of a record's text in the file.
struct Extent {
  uint64_t offset = 0;
  uint32_t size = 0;
};

// A summary of a journal's records.
struct History {
  // The launches that are started, suspended and in doubt, each in the order that they began.
  std::vector<Intent> unfinished;
  std::vector<Intent> suspended;
  std::vector<Intent> in_doubt;
  // The numbers of records of any type, and of entries.
  int64_t record_count = 0;
  int64_t entries = 0;
  UsageTotals usage;
  // The number of launches that ended with neither an entry nor a record of their usage.
  int64_t lost = 0;
};

}  // namespace baton

#endif  // BATON_JOURNAL_ENTRY_H_

// Where an observer has got to in a Job, and the two ways in which it hands that back.

#ifndef BATON_APPS_SERVER_TOOLS_CURSOR_H_
#define BATON_APPS_SERVER_TOOLS_CURSOR_H_

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>

#include "baton/base/mutex.h"

namespace baton::server {

struct Cursor {
  // A Receipt::State.
  int state = 0;
  // Into stdout and stderr.
  uint64_t offsets[2] = {};

  // A token means the same to every server, and nothing for another Job.
  std::string MakeToken(std::string_view job_id) const;
  static std::optional<Cursor> FromToken(std::string_view token, std::string_view job_id);

  bool operator==(const Cursor&) const = default;
};

// Short, unguessable names for a Job and a token. Only the latest few thousand are remembered.
// Thread-safe.
class ObservationRefs {
 public:
  struct Entry {
    std::string ref;
    std::string job_id;
    std::string token;
  };

  std::string Issue(std::string job_id, std::string token);
  std::optional<Entry> Find(std::string_view ref) const;

 private:
  mutable Mutex mutex_;
  std::deque<Entry> newest_first_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace baton::server

#endif  // BATON_APPS_SERVER_TOOLS_CURSOR_H_

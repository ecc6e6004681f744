// The agent calls that have passed or replayed in this attempt, by label, for `--continue`.

#ifndef BATON_APPS_RUN_HOST_CONVERSATION_INDEX_H_
#define BATON_APPS_RUN_HOST_CONVERSATION_INDEX_H_

#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "baton/base/mutex.h"

namespace baton::run {

struct PassedCall {
  std::string launch_id;
  std::string kind;
  // Of a call in a worktree.
  std::string commit;
  // Identifies the call's batch; empty outside one.
  std::string batch_id;
};

// Thread-safe.
class ConversationIndex {
 public:
  // It replaces an earlier call with that label, unless both are items of one batch.
  void Add(const std::string& label, PassedCall call);
  // Fails with InvalidArgument if there is no such call, or more than one.
  absl::StatusOr<PassedCall> Find(const std::string& label);

 private:
  Mutex mutex_;
  // The `launch_id` of an ambiguous label is empty.
  absl::flat_hash_map<std::string, PassedCall> calls_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace baton::run

#endif  // BATON_APPS_RUN_HOST_CONVERSATION_INDEX_H_

#include "baton/apps/run/host/conversation_index.h"

#include <utility>

#include "baton/base/status.h"

namespace baton::run {

void ConversationIndex::Add(const std::string& label, PassedCall call) {
  const MutexLock lock(mutex_);
  PassedCall& entry = calls_[label];
  if (!call.batch_id.empty() && entry.batch_id == call.batch_id) call.launch_id.clear();
  entry = std::move(call);
}

absl::StatusOr<PassedCall> ConversationIndex::Find(const std::string& label) {
  const MutexLock lock(mutex_);
  const auto entry = calls_.find(label);
  if (entry == calls_.end())
    return InvalidError("--continue: no earlier agent call with the label '", label,
                        "' has passed");
  if (entry->second.launch_id.empty()) {
    return InvalidError("--continue: several items have the label '", label,
                        "'. Put {} in the --label of their batch");
  }
  return entry->second;
}

}  // namespace baton::run

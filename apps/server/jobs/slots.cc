#include "baton/apps/server/jobs/slots.h"

#include "absl/strings/str_cat.h"
#include "baton/base/status.h"

namespace baton::server {

absl::StatusOr<std::unique_ptr<Slots::Ticket>> Slots::Take() {
  auto ticket = std::make_unique<Ticket>();
  const MutexLock lock(mutex_);
  if (running_ < max_running_) {
    ++running_;
  } else if (queue_.size() >= max_queued_) {
    return absl::ResourceExhaustedError(
        absl::StrCat("the limit of ", max_running_, " running and ", max_queued_,
                     " queued Jobs is reached; wait for one or stop one"));
  } else {
    if (ticket->turn_.emplace().fd() < 0) return ErrnoError("cannot queue the command");
    queue_.push_back(ticket.get());
  }
  ticket->slots_ = this;
  return ticket;
}

Slots::Ticket::~Ticket() {
  if (slots_ == nullptr) return;
  const MutexLock lock(slots_->mutex_);
  if (turn_ && slots_->queue_.remove(this) > 0) return;
  if (slots_->queue_.empty()) {
    --slots_->running_;
  } else {
    slots_->queue_.front()->turn_->Set();
    slots_->queue_.pop_front();
  }
}

}  // namespace baton::server

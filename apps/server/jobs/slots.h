#ifndef BATON_APPS_SERVER_JOBS_SLOTS_H_
#define BATON_APPS_SERVER_JOBS_SLOTS_H_

#include <cstddef>
#include <list>
#include <memory>
#include <optional>

#include "absl/status/statusor.h"
#include "baton/base/deadline.h"
#include "baton/base/mutex.h"

namespace baton::server {

// Limits how many commands run at once. The rest wait, first come first served. Thread-safe.
class Slots {
 public:
  // A slot, or a place in the queue, until it is destroyed.
  class Ticket {
   public:
    ~Ticket();

    // Readable once it is this ticket's turn; -1 if it never had to wait.
    int turn() const { return turn_ ? turn_->fd() : -1; }

   private:
    friend class Slots;
    Slots* slots_ = nullptr;
    std::optional<Event> turn_;
  };

  Slots(size_t running, size_t queued) : max_running_(running), max_queued_(queued) {}

  // ResourceExhausted if the queue is full.
  absl::StatusOr<std::unique_ptr<Ticket>> Take();

 private:
  const size_t max_running_;
  const size_t max_queued_;
  Mutex mutex_;
  size_t running_ ABSL_GUARDED_BY(mutex_) = 0;
  std::list<const Ticket*> queue_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace baton::server

#endif  // BATON_APPS_SERVER_JOBS_SLOTS_H_

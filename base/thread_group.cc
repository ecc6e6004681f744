#include "baton/base/thread_group.h"

#include <system_error>
#include <utility>

namespace baton {

std::optional<std::jthread> StartThread(std::function<void(std::stop_token)> work) {
  try {
    return std::jthread(std::move(work));
  } catch (const std::system_error&) {
    return std::nullopt;
  }
}

bool ThreadGroup::Start(std::function<void()> work) {
  const MutexLock lock(mutex_);
  const auto self = running_.emplace(running_.end());
  std::optional<std::jthread> thread =
      StartThread([this, self, work = std::move(work)](const std::stop_token&) mutable {
        std::exchange(work, nullptr)();
        Retire(self);
      });
  if (!thread) {
    running_.erase(self);
    return false;
  }
  *self = *std::move(thread);
  return true;
}

std::jthread ThreadGroup::Retire(Threads::iterator self) {
  const MutexLock lock(mutex_);
  std::jthread previous = std::exchange(finished_, std::move(*self));
  running_.erase(self);
  thread_finished_.notify_all();
  return previous;
}

size_t ThreadGroup::size() const {
  const MutexLock lock(mutex_);
  return running_.size();
}

void ThreadGroup::Wait() {
  const MutexLock lock(mutex_);
  while (!running_.empty()) thread_finished_.wait(mutex_);
  if (finished_.joinable()) finished_.join();
}

}  // namespace baton

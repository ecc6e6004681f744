#ifndef BATON_BASE_THREAD_GROUP_H_
#define BATON_BASE_THREAD_GROUP_H_

#include <condition_variable>
#include <cstddef>
#include <functional>
#include <list>
#include <optional>
#include <stop_token>
#include <thread>

#include "baton/base/mutex.h"

namespace baton {

// Starts `work` on a new thread. Returns std::nullopt if the system cannot create one.
std::optional<std::jthread> StartThread(std::function<void(std::stop_token)> work);

// Short-lived threads. A finished thread is joined without waiting for the others. Thread-safe.
class ThreadGroup {
 public:
  ~ThreadGroup() { Wait(); }

  // Returns false if the system cannot create a thread.
  bool Start(std::function<void()> work);

  // The number of running threads.
  size_t size() const;

  // Returns when no thread is running, including those started during the wait.
  void Wait();

 private:
  using Threads = std::list<std::jthread>;

  // Removes the calling thread from `running_`, and returns the previous finished thread.
  std::jthread Retire(Threads::iterator self);

  mutable Mutex mutex_;
  std::condition_variable_any thread_finished_;
  Threads running_ ABSL_GUARDED_BY(mutex_);
  // The last thread to finish, which the next one joins.
  std::jthread finished_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace baton

#endif  // BATON_BASE_THREAD_GROUP_H_

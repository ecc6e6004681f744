// Lets one writing agent at a time work in a directory tree.

#ifndef BATON_APPS_RUN_HOST_DIRECTORY_LOCKS_H_
#define BATON_APPS_RUN_HOST_DIRECTORY_LOCKS_H_

#include <condition_variable>
#include <list>
#include <stop_token>
#include <string>

#include "baton/base/mutex.h"

namespace baton::run {

// Thread-safe.
class DirectoryLocks {
 public:
  // Requests are granted in order, as far as their directories overlap.
  class Request {
   public:
    // `directory` is absolute.
    Request(DirectoryLocks& locks, const std::string& directory);
    Request(const Request&) = delete;
    Request& operator=(const Request&) = delete;
    ~Request();

    // Returns false on a stop request.
    bool WaitUntilGranted(const std::stop_token& stop);

   private:
    DirectoryLocks& locks_;
    std::list<std::string>::iterator entry_;
  };

 private:
  Mutex mutex_;
  std::condition_variable_any released_;
  // Each ends with a slash.
  std::list<std::string> directories_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace baton::run

#endif  // BATON_APPS_RUN_HOST_DIRECTORY_LOCKS_H_

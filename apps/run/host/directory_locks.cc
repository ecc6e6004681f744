#include "baton/apps/run/host/directory_locks.h"

#include <algorithm>

namespace baton::run {

DirectoryLocks::Request::Request(DirectoryLocks& locks, const std::string& directory)
    : locks_(locks) {
  const MutexLock lock(locks_.mutex_);
  entry_ = locks_.directories_.insert(locks_.directories_.end(),
                                      directory.ends_with('/') ? directory : directory + "/");
}

DirectoryLocks::Request::~Request() {
  const MutexLock lock(locks_.mutex_);
  locks_.directories_.erase(entry_);
  locks_.released_.notify_all();
}

bool DirectoryLocks::Request::WaitUntilGranted(const std::stop_token& stop) {
  const MutexLock lock(locks_.mutex_);
  return locks_.released_.wait(locks_.mutex_, stop, [&] {
    locks_.mutex_.AssertHeld();
    return std::none_of(locks_.directories_.begin(), entry_, [&](const std::string& earlier) {
      return earlier.starts_with(*entry_) || entry_->starts_with(earlier);
    });
  });
}

}  // namespace baton::run

// Helpers for Baton's tests.

#ifndef BATON_BASE_TESTING_TESTING_H_
#define BATON_BASE_TESTING_TESTING_H_

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/status_matchers.h"
#include "absl/status/statusor.h"
#include "baton/base/file_util.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace baton {

using ::absl_testing::IsOk;

inline absl::Status ExtractStatus(const absl::Status& status) { return status; }
template <typename T>
absl::Status ExtractStatus(const absl::StatusOr<T>& result) {
  return result.status();
}

// absl_testing::StatusIs needs a library that conda-forge does not build.
MATCHER_P(FailsWith, text, std::string("is an error whose message contains: ") + text) {
  *result_listener << ExtractStatus(arg);
  return !ExtractStatus(arg).ok() && ExtractStatus(arg).message().contains(text);
}

// An error aborts the test program.
template <typename T>
T GetValueOrDie(absl::StatusOr<T> result) {
  EXPECT_TRUE(result.ok()) << result.status();
  return std::move(result).value();
}

// A temporary directory for one test.
class TestDirectory {
 public:
  const std::string& path() const { return dir_.path(); }
  std::string Path(std::string_view name) const;
  // Returns the file's path. Creates its parent directories.
  std::string Write(std::string_view name, std::string_view text) const;
  // "" for a missing file.
  std::string Read(std::string_view name) const;
  std::vector<std::string> Lines(std::string_view name) const;

 private:
  TempDir dir_ = GetValueOrDie(TempDir::Make());
};

// A named pipe through which a test and its children wait for each other, in place of sleeping.
class Fifo {
 public:
  explicit Fifo(std::string path);

  const std::string& path() const { return path_; }
  // Unblocks a child's `read line < PATH`.
  void Send(std::string_view line = "") const;
  // Returns the line that a child wrote with `echo ... > PATH`. Fails the test after 30 s.
  std::string Receive() const;

 private:
  std::string path_;
  Fd fd_;
};

// Whether the process with this decimal pid is running; a zombie is not.
bool IsRunning(std::string_view pid);

}  // namespace baton

#endif  // BATON_BASE_TESTING_TESTING_H_

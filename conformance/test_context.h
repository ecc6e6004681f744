// The state of one run of one case.

#ifndef BATON_CONFORMANCE_TEST_CONTEXT_H_
#define BATON_CONFORMANCE_TEST_CONTEXT_H_

#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "baton/base/deadline.h"
#include "baton/base/json.h"
#include "baton/base/mutex.h"
#include "baton/conformance/report.pb.h"
#include "baton/conformance/suite.pb.h"

namespace baton::conformance {

// Its methods are thread-safe.
class TestContext {
 public:
  TestContext(const Case& spec, std::string directory, Deadline deadline, std::stop_token stop)
      : spec(spec), directory(std::move(directory)), deadline(deadline), stop(std::move(stop)) {}

  std::string GetPath(std::string_view name) const;
  // Returns "" for a file that does not exist.
  std::string ReadText(std::string_view name) const;

  // Adds to the transcript. It keeps the first and the last entries, and both ends of each.
  void Log(std::string_view source, std::string_view text);
  std::vector<std::string> GetTranscript() const;

  // Keeps a token out of every report.
  void AddSecret(std::string secret);
  std::string Redact(std::string text) const;

  const Case& spec;
  // Empty at first, and removed afterwards.
  const std::string directory;
  const Deadline deadline;
  const std::stop_token stop;
  Json observed = Json::object();
  Measures measures;

 private:
  mutable Mutex mutex_;
  std::vector<std::string> transcript_ ABSL_GUARDED_BY(mutex_);
  std::vector<std::string> secrets_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace baton::conformance

#endif  // BATON_CONFORMANCE_TEST_CONTEXT_H_

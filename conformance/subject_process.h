// Runs the program under test.

#ifndef BATON_CONFORMANCE_SUBJECT_PROCESS_H_
#define BATON_CONFORMANCE_SUBJECT_PROCESS_H_

#include <csignal>
#include <functional>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include "absl/status/statusor.h"
#include "baton/base/json.h"
#include "baton/conformance/test_context.h"

namespace baton::conformance {

struct SubjectRun {
  std::vector<std::string> argv;
  std::vector<std::string> env_changes;
  std::string input;
  // Otherwise stdin closes after the input.
  bool keep_stdin_open = false;
  // Written after a pause. It needs `keep_stdin_open`.
  std::string delayed_input;
  // On this stop request, the program gets `signal`. SIGKILL goes to its whole tree.
  std::stop_token trigger;
  int signal = SIGTERM;
  // Called when it has exited, before its remaining descendants are killed.
  std::function<void()> on_exit;
};

// Returns {"exit": code or "SIGNAME", "stdout", "stderr", "printed": the JSON lines of stdout}. A
// program that is missing, prints too much, or outlasts the case (DeadlineExceeded) is an error.
// None of its processes remains.
absl::StatusOr<Json> RunSubject(TestContext& context, const SubjectRun& run);

// Creates a named pipe, and requests a stop once something is written to it.
class ReadySignal {
 public:
  explicit ReadySignal(const std::string& path);
  std::stop_token token() const { return source_.get_token(); }

 private:
  Fd pipe_;
  std::stop_source source_;
  std::jthread watcher_;
};

}  // namespace baton::conformance

#endif  // BATON_CONFORMANCE_SUBJECT_PROCESS_H_

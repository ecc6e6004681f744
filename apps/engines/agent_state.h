// The files that an agent call keeps in the run directory: its transcript, and what a later call
// needs to continue its conversation. docs/formats.md describes them.

#ifndef BATON_APPS_ENGINES_AGENT_STATE_H_
#define BATON_APPS_ENGINES_AGENT_STATE_H_

#include <cstdlib>
#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "baton/base/file_descriptor.h"
#include "baton/contract/wire.h"

namespace baton::engines {

// The variables that a host sets for an engine: the directory for this call's files; that of the
// call which it continues; and, if it is set, that the call is expected to change files.
inline constexpr char kAgentDirectoryVariable[] = "BATON_AGENT_DIR";
inline constexpr char kContinuedDirectoryVariable[] = "BATON_CONTINUED_DIR";
inline constexpr char kWritesVariable[] = "BATON_AGENT_WRITES";
inline constexpr const char* kAgentVariables[] = {kAgentDirectoryVariable,
                                                  kContinuedDirectoryVariable, kWritesVariable};

// A call with --worktree is expected to write, even if its engine may not.
inline bool IsExpectedToWrite(bool is_writable) {
  return is_writable || std::getenv(kWritesVariable) != nullptr;
}

inline std::string GetTranscriptPath(const std::string& directory) {
  return directory + "/transcript";
}
inline std::string GetConversationPath(const std::string& directory) {
  return directory + "/conversation.json";
}

// Turns an error, which must have come before any work, into a failure without an effect.
Result ToResult(absl::StatusOr<Result> result);

struct Conversation {
  // The program's own id for it.
  std::string id;
  // Of all its calls so far, which is what the programs report.
  Usage usage;
  // Where it was read from.
  std::string directory;
};

// Not thread-safe.
class AgentState {
 public:
  // Reads the variables. Fails if the call continues a conversation that `engine_name` did not
  // have.
  static absl::StatusOr<AgentState> Open(std::string_view engine_name);

  // Empty if the call keeps no files: outside a run, or on a machine without the run directory.
  const std::string& directory() const { return directory_; }
  const std::optional<Conversation>& continued() const { return continued_; }

  // Appends "ROLE: TEXT" to the transcript. Further lines of `text` are indented.
  void AppendTranscript(std::string_view role, std::string_view text) const;

  // Takes the usage of the continued calls out of `result`. If it completed, also saves its
  // conversation, unless `conversation_id` is empty.
  Result Finish(Result result, const std::string& conversation_id) const;

 private:
  std::string engine_name_;
  std::string directory_;
  Fd transcript_;
  std::optional<Conversation> continued_;
};

}  // namespace baton::engines

#endif  // BATON_APPS_ENGINES_AGENT_STATE_H_

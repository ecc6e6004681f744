// What a host adds to the journal about steps, as the `baton_note` of a line.

#ifndef BATON_APPS_RUN_STORE_STEP_RECORDS_H_
#define BATON_APPS_RUN_STORE_STEP_RECORDS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "baton/base/json_text.h"
#include "baton/base/process/process_info.h"
#include "baton/journal/record.h"

namespace baton::run {

// The call kinds that are not agents.
inline constexpr std::string_view kCommandKind = "exec";
inline constexpr std::string_view kSocketStepKind = "step";
inline constexpr std::string_view kApprovalKind = "approve";

// A point in the order of a script's steps, which is the same in every attempt. Positions compare
// lexicographically, so one can be inserted between any two. Step A came before step B if A's end
// is less than B's start; if neither did, they overlapped.
using Position = absl::InlinedVector<int64_t, 1>;

// What makes a step the same step. Every field but `kind` and `scope` is a digest, or is empty
// where it does not apply. A command's is the `input` of its call, and its digests are salted.
struct StepDefinition {
  static StepDefinition FromCall(const CallView& call);
  static StepDefinition FromJson(JsonView json);
  // Omits `kind` and `scope`.
  JsonText ToCommandInput() const;
  JsonText ToJson() const;

  // Returns one string for every field but `environment`, `scope`, `item` and `batch_pattern`.
  std::string GetLookupKey() const;
  // Returns the names of the fields in the lookup key that differ, such as "arguments".
  std::vector<std::string> ListDifferences(const StepDefinition& other) const;

  std::string kind;
  // --key, which replaces the next five.
  std::string key;
  // A command's arguments; for other kinds, the call's identity without its scope.
  std::string arguments;
  std::string directory;
  std::string stdin_content;
  std::string target;
  // The name of a record in the environment store.
  std::string environment;
  std::string scope;
  // Of a command in a batch: its item, and its arguments before the item was put in.
  std::string item;
  std::string batch_pattern;
};

// A file or directory whose content the step's result depends on.
struct TrackedPath {
  enum class Role { kDependency, kOutput, kItem };

  Role role = Role::kDependency;
  // Relative to the workspace, or absolute if it is outside.
  std::string path;
  // When the step started; empty if it did not exist, and for an output.
  std::string start_digest;
  // As the step, or a later step, left it.
  std::string final_digest;
};

// On a launch's intent.
struct StepStartNote {
  static StepStartNote FromJson(JsonView json);
  JsonText ToJson() const;

  // The step's id, which is that of its first launch. Empty in that launch.
  std::string step_id;
  int attempt = 0;
  Position position;
  // A digest of the command's program, or an agent's kind.
  std::string program;
  std::string batch_id;
  // The digest of the item of an agent's batch.
  std::string item;
  // The step that this one is taken to be an edit of.
  std::string replaced_step_id;
  // Why a step that was recorded before runs again.
  std::string reason;
  bool has_declared_dependencies = false;
  bool has_check = false;
  // Without `final_digest`.
  std::vector<TrackedPath> paths;
  // For a call with --worktree: the caller's directory, in the form of TrackedPath::path.
  std::optional<std::string> repository_directory;
};

// On the end of a launch.
struct StepEndNote {
  static StepEndNote FromJson(JsonView json);
  JsonText ToJson() const;

  // Empty if the host did not see the end.
  Position position;
  int64_t ended_at_us = 0;
  // Of a command that failed.
  std::optional<int64_t> exit_code;
  // Of an approval that was not given yet.
  bool is_waiting = false;
  // One for each of StepStartNote::paths.
  std::vector<std::string> final_digests;
  // The processes that a passed command left running, and the boot that their ids belong to.
  std::vector<ProcessId> background_processes;
  std::string boot_id;
};

// The remaining notes are lines of their own.

// One `--each`. It precedes the first launch of an item.
struct BatchNote {
  std::string id;
  std::string pattern;
  std::string label;
  std::string program;
  Position position;
  // The batch that this one is taken to be an edit of.
  std::string replaced_batch_id;
  // The file of the workspace that it read its items from, if there is one.
  std::string input_path;
};

// The workspace differs from how the attempt before `attempt` left it. It replaces an earlier note
// for the same attempt, and one without a summary withdraws it.
struct WorkspaceChangeNote {
  int attempt = 0;
  // "1 file changed since the last attempt: src/price.js"
  std::string summary;
  // Identifies the changed files and their content.
  std::string fingerprint;
  // Empty if they are not known or too many.
  std::vector<std::string> paths;
};

enum class Decision {
  kNone,
  // Replay it, if only the workspace or an upstream step changed.
  kKeepUnchanged,
  kKeep,
  kRedo,
  kApprove,
};

// It applies to the current result of each step.
struct DecisionNote {
  Decision decision = Decision::kNone;
  // The attempt that it is made for.
  int attempt = 0;
  std::vector<std::string> step_ids;
  std::string user;
};

// Replaces the `final_digest` of the tracked paths of steps.
struct BaselineNote {
  struct Step {
    std::string id;
    std::vector<std::string> digests;
  };
  std::vector<Step> steps;
};

// A step was replayed under another definition, which from now on matches it too.
struct KeptDefinitionNote {
  std::string step_id;
  int attempt = 0;
  StepDefinition definition;
};

// An attempt stopped because a step's definition differed.
struct EditNote {
  std::string step_id;
  int attempt = 0;
  // As from StepDefinition::ListDifferences.
  std::vector<std::string> differences;
  std::vector<std::string> variables;
};

// The script reached a step under its original definition, so nothing was an edit of it.
struct UneditedNote {
  std::string step_id;
};

// A step was replayed under another label.
struct LabelNote {
  std::string step_id;
  std::string label;
};

using RunNote = std::variant<BatchNote, WorkspaceChangeNote, DecisionNote, BaselineNote,
                             KeptDefinitionNote, EditNote, UneditedNote, LabelNote>;

JsonText EncodeRunNote(const RunNote& note);
// Returns std::nullopt for a note of an unknown type.
std::optional<RunNote> DecodeRunNote(JsonView json);

}  // namespace baton::run

#endif  // BATON_APPS_RUN_STORE_STEP_RECORDS_H_

// Records a user's decisions about steps in the journal.

#ifndef BATON_APPS_RUN_HOST_STEP_DECISIONS_H_
#define BATON_APPS_RUN_HOST_STEP_DECISIONS_H_

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "baton/apps/run/host/opened_run.h"

namespace baton::run {

// The report of an agent call or a socket step that was resolved as passed.
inline constexpr std::string_view kResolvedReport = R"({"answer":"","resolved":true})";

// The options of `baton run --resume` that decide about steps. Each string is a STEP selector.
struct StepDecisions {
  bool empty() const {
    return redo.empty() && keep.empty() && approve.empty() && insert_before.empty() && !from &&
           !keep_all;
  }

  std::vector<std::string> redo;
  std::vector<std::string> keep;
  std::vector<std::string> approve;
  // It lasts for one attempt, and is not recorded.
  std::vector<std::string> insert_before;
  std::optional<std::string> from;
  bool keep_all = false;
};

// Records `decisions` for `attempt`. `history` describes the journal of `run`. A selector that is
// wrong is InvalidArgument, and then nothing is recorded. For `unaffected_steps`, --keep only makes
// an exception to --from, and so does not cover a change that shows later in the attempt.
absl::Status RecordDecisions(OpenedRun& run, const StepHistory& history,
                             const StepDecisions& decisions, int attempt,
                             const std::set<const RecordedStep*>& unaffected_steps = {});

// Returns the intent of a step that is in doubt or suspended.
absl::StatusOr<Intent> FindOpenIntent(const Journal& journal, const RecordedStep& step);

// Records such a step as passed, sets the final digests of its outputs in `paths`, and returns the
// stdout that it replays with.
absl::StatusOr<StoredStdout> RecordAsPassed(OpenedRun& run, const RecordedStep& step,
                                            std::vector<TrackedPath>& paths);

// Returns the login name of this process's user.
std::string GetUserName();

}  // namespace baton::run

#endif  // BATON_APPS_RUN_HOST_STEP_DECISIONS_H_

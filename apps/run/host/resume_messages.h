// The table of a resume, and the commands that Baton suggests.

#ifndef BATON_APPS_RUN_HOST_RESUME_MESSAGES_H_
#define BATON_APPS_RUN_HOST_RESUME_MESSAGES_H_

#include <string>
#include <vector>

#include "baton/apps/run/host/resume_plan.h"
#include "baton/apps/run/host/resume_remedies.h"
#include "baton/apps/run/host/run_request.h"

namespace baton::run {

std::string FormatResumeTable(const ResumePlan& plan);

// One line of JSON. `changes` is the summary of the workspace's changes.
std::string FormatResumeJson(const ResumePlan& plan, const std::string& changes,
                             const std::vector<Remedy>& remedies);

// With `has_keys`, each remedy is preceded by its letter, from "a".
std::string FormatRemedyTable(const std::vector<Remedy>& remedies, bool has_keys);

// Writes commands that continue the run of `request`.
class CommandAdvisor {
 public:
  // `run_name` is the RUN argument of other subcommands. `request` must outlive the advisor.
  CommandAdvisor(const RunRequest& request, std::string run_name, bool is_guest)
      : request_(request), run_name_(std::move(run_name)), is_guest_(is_guest) {}

  // The program's arguments may be secret, so they are shown only if stderr is a terminal.
  std::string FormatResumeCommand(const Remedy& remedy = {}) const;
  // The last line of both is a command.
  std::string FormatRemedies(const std::vector<Remedy>& remedies) const;
  // Covers the steps that are in doubt or suspended; empty if there is none.
  std::string FormatUnsettledSteps(const std::vector<StepRow>& rows) const;

 private:
  const RunRequest& request_;
  const std::string run_name_;
  const bool is_guest_;
};

}  // namespace baton::run

#endif  // BATON_APPS_RUN_HOST_RESUME_MESSAGES_H_

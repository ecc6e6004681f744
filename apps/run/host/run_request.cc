#include "baton/apps/run/host/run_request.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "baton/apps/engines/engine_specs.h"
#include "baton/base/json_text.h"
#include "baton/base/status.h"

namespace baton::run {
namespace {

void AddPattern(std::string_view pattern,
                google::protobuf::RepeatedPtrField<std::string>& patterns) {
  if (!pattern.empty() && !std::ranges::contains(patterns, pattern)) patterns.Add(ToUtf8(pattern));
}

}  // namespace

absl::Status ValidateRunRequest(const RunRequest& request, bool is_guest) {
  const std::pair<std::string_view, bool> host_options[] = {
      {"--dir", !request.directory.empty()},
      {"--fresh", request.fresh},
      {"--resume", request.resume},
      {"--auto-resume", request.auto_resume},
      {"--engine", !request.engines.empty()},
      {"--launcher", request.launcher.has_value()},
      {"--deadline", request.engine_deadline.has_value()},
      {"--max-children", request.max_children.has_value()}};
  for (const auto& [flag, is_given] : host_options) {
    if (is_guest && is_given)
      return InvalidError(flag, " is for the host to decide, and WORKFLOW_HOST is set");
  }
  const StepDecisions& decisions = request.decisions;
  const std::pair<std::string_view, bool> resume_options[] = {
      {"--accept-changes", request.accept_changes},
      {"--dry-run", request.dry_run},
      {"--redo", !decisions.redo.empty()},
      {"--keep", !decisions.keep.empty()},
      {"--approve", !decisions.approve.empty()},
      {"--insert-before", !decisions.insert_before.empty()},
      {"--from", decisions.from.has_value()},
      {"--keep-all", decisions.keep_all}};
  for (const auto& [flag, is_given] : resume_options) {
    if (is_given && !is_guest && !request.resume && !request.auto_resume)
      return InvalidError(flag, " needs --resume");
  }
  if (request.fresh + request.resume + request.auto_resume > 1)
    return InvalidError("give only one of --fresh, --resume and --auto-resume");
  std::set<std::string> engine_names;
  for (const std::string& option : request.engines) {
    const auto [name, spec] = engines::SplitEngineOption(option);
    if (!name.empty() && spec.empty()) return InvalidError("--engine ", name, "= has no SPEC");
    if (!engine_names.insert(name).second)
      return InvalidError("--engine is given twice ",
                          name.empty() ? "without a NAME=" : "for " + name);
  }
  if (request.json && !request.dry_run) return InvalidError("--json needs --dry-run");
  if (request.jobs == 0 || request.jobs > 10'000)
    return InvalidError("--jobs must be from 1 to 10000");
  if (request.max_children == 0) return InvalidError("--max-children must be at least 1");
  if (request.engine_deadline && *request.engine_deadline < absl::Milliseconds(1))
    return InvalidError("--deadline must be at least 1ms");
  if (request.timeout == absl::ZeroDuration()) return InvalidError("--timeout must be more than 0");
  return absl::OkStatus();
}

bool HasAnyOption(const RunRequest& request) {
  RunOptions options;
  MergeRunOptions(request, options);
  return options.ByteSizeLong() > 0 || !request.directory.empty() || request.fresh ||
         request.resume || request.auto_resume || request.dry_run || request.accept_changes ||
         request.timeout || !request.decisions.empty();
}

void MergeRunOptions(const RunRequest& request, RunOptions& options) {
  for (const std::string& option : request.engines) {
    const auto [name, spec] = engines::SplitEngineOption(option);
    (name.empty() ? *options.mutable_engine() : (*options.mutable_named_engines())[name]) = spec;
  }
  if (request.max_wait) options.set_max_wait_ms(absl::ToInt64Milliseconds(*request.max_wait));
  if (request.launcher) options.set_launcher(*request.launcher);
  if (request.scope) options.set_scope(ToUtf8(*request.scope));
  if (request.jobs) options.set_jobs(*request.jobs);
  if (request.max_children) options.set_max_children(*request.max_children);
  if (request.max_tokens) options.set_max_tokens(*request.max_tokens);
  if (request.max_cost_usd) options.set_max_cost_usd(*request.max_cost_usd);
  if (request.engine_deadline)
    options.set_deadline_ms(absl::ToInt64Milliseconds(*request.engine_deadline));
  for (const std::string& list : request.ignore_env) {
    for (const std::string_view pattern : absl::StrSplit(list, ','))
      AddPattern(absl::StripAsciiWhitespace(pattern), *options.mutable_ignore_env());
  }
  for (const std::string& pattern : request.ignore_path)
    AddPattern(pattern, *options.mutable_ignore_path());
}

}  // namespace baton::run

#include "baton/apps/run/host/step_input.h"

#include "baton/base/status.h"

namespace baton::run {
namespace {

absl::StatusOr<std::vector<std::string>> FillPaths(std::vector<std::string> paths,
                                                   const BatchItem* item) {
  for (std::string& path : paths) {
    if (item == nullptr) break;
    ABSL_ASSIGN_OR_RETURN(path, FillPlaceholders(path, *item));
  }
  return paths;
}

}  // namespace

StdinSource GetStdinSource(const ClientRequest& request) {
  const Invocation& invocation = request.invocation;
  const StreamInfo::Kind kind = invocation.in.kind;
  if (kind == StreamInfo::Kind::kNull || kind == StreamInfo::Kind::kTerminal ||
      invocation.stdin_is_empty || invocation.in == request.attempt.in) {
    return StdinSource::kNone;
  }
  return invocation.stdin_is_shared ? StdinSource::kSharedWithScript : StdinSource::kOwn;
}

absl::StatusOr<FileDeclarations> GetFileDeclarations(const CommonStepOptions& options,
                                                     const BatchItem* item) {
  FileDeclarations files;
  if (options.no_dependencies || !options.dependencies.empty()) {
    ABSL_ASSIGN_OR_RETURN(files.dependencies, FillPaths(options.dependencies, item));
  }
  ABSL_ASSIGN_OR_RETURN(files.outputs, FillPaths(options.outputs, item));
  return files;
}

std::vector<std::string> ListItemFiles(const BatchItem* item) {
  if (item == nullptr) return {};
  return item->columns.empty() ? std::vector{item->text} : item->columns;
}

RetryOptions GetRetryOptions(const CommonStepOptions& options) {
  return {options.retries.value_or(0), options.retry_delay.value_or(RetryOptions().delay)};
}

}  // namespace baton::run

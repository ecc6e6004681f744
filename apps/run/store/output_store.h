// Reads the output that output_writer.h stored.

#ifndef BATON_APPS_RUN_STORE_OUTPUT_STORE_H_
#define BATON_APPS_RUN_STORE_OUTPUT_STORE_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "baton/apps/run/store/run_paths.h"
#include "baton/base/json_text.h"

namespace baton::run {

using ByteSink = absl::FunctionRef<absl::Status(std::string_view)>;

// The report of a command step.
struct StoredStdout {
  static StoredStdout FromJson(JsonView json);
  JsonText ToJson() const;

  // Names the file.
  std::string launch_id;
  uint64_t size = 0;
  // Why the copy could not be written.
  std::string error;
  // Whether a background process may have written more.
  bool is_incomplete = false;
  // Whether the step passed by a decision or a check, so that the copy may lack its end.
  bool is_resolved = false;
};

// Returns why `output` cannot be replayed whole, or OK.
absl::Status CheckStoredStdout(const RunPaths& paths, const StoredStdout& output);

// Passes the bytes of `path` from `offset` to `sink`, and advances `offset`. A missing file is
// empty.
absl::Status CopyFile(const std::string& path, uint64_t& offset, ByteSink sink);

// The same for a stderr log. Deleted segments are replaced by a line that gives their size.
absl::Status CopyStderrLog(const std::string& path, uint64_t& offset, ByteSink sink);

// Deletes the stdout copy and the stderr log of a launch.
void DeleteStoredOutput(const RunPaths& paths, const std::string& launch_id);

}  // namespace baton::run

#endif  // BATON_APPS_RUN_STORE_OUTPUT_STORE_H_

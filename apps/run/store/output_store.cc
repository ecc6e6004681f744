#include "baton/apps/run/store/output_store.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "baton/apps/run/store/output_writer.h"
#include "baton/base/file_util.h"
#include "baton/base/status.h"

namespace baton::run {
namespace {

// Returns the indexes of the segments that exist, in order.
std::vector<uint64_t> ListSegments(const std::string& path) {
  std::vector<uint64_t> indexes = {0};
  if (GetFileSize(path) < kStderrSegmentSize) return indexes;
  const std::string prefix = GetBaseName(path) + ".";
  for (const std::string& name : ListDir(GetDirName(path))) {
    uint64_t index = 0;
    if (name.starts_with(prefix) && absl::SimpleAtoi(name.substr(prefix.size()), &index))
      indexes.push_back(index);
  }
  std::ranges::sort(indexes);
  return indexes;
}

}  // namespace

StoredStdout StoredStdout::FromJson(JsonView json) {
  return {.launch_id = GetBaseName(json["stdout"].Str()),
          .size = static_cast<uint64_t>(json["stdout_bytes"].Int().value_or(0)),
          .error = json["stdout_lost"].Str(),
          .is_incomplete = json["stdout_incomplete"].is_true(),
          .is_resolved = json["resolved"].is_true()};
}

JsonText StoredStdout::ToJson() const {
  JsonObject json;
  json.Set("stdout_bytes", size);
  if (size > 0) json.Set("stdout", launch_id);
  if (is_incomplete) json.Set("stdout_incomplete", true);
  if (is_resolved) json.Set("resolved", true);
  return json.SetUnlessEmpty("stdout_lost", error).Done();
}

absl::Status CheckStoredStdout(const RunPaths& paths, const StoredStdout& output) {
  if (output.size == 0) return absl::OkStatus();
  if (!output.error.empty()) return absl::DataLossError(output.error);
  const std::string path = paths.stdout_copy(output.launch_id);
  if (GetFileSize(path) != output.size || access(path.c_str(), R_OK) != 0) {
    return absl::DataLossError(path + " is missing, unreadable or has the wrong size");
  }
  return absl::OkStatus();
}

absl::Status CopyFile(const std::string& path, uint64_t& offset, ByteSink sink) {
  const uint64_t size = GetFileSize(path);
  if (offset >= size) return absl::OkStatus();
  ABSL_ASSIGN_OR_RETURN(const Fd file, Open(path, O_RDONLY));
  while (offset < size) {
    ABSL_ASSIGN_OR_RETURN(const std::string bytes,
                          ReadAt(file.get(), offset, std::min<uint64_t>(size - offset, 256 << 10)));
    if (bytes.empty()) return absl::DataLossError(path + " was truncated");
    ABSL_RETURN_IF_ERROR(sink(bytes));
    offset += bytes.size();
  }
  return absl::OkStatus();
}

absl::Status CopyStderrLog(const std::string& path, uint64_t& offset, ByteSink sink) {
  for (const uint64_t index : ListSegments(path)) {
    const uint64_t start = index * kStderrSegmentSize;
    if (start > offset) {
      ABSL_RETURN_IF_ERROR(sink(absl::StrCat("\n[", start - offset, " bytes omitted]\n")));
      offset = start;
    }
    uint64_t segment_offset = offset - start;
    ABSL_RETURN_IF_ERROR(CopyFile(GetSegmentPath(path, index), segment_offset, sink));
    offset = start + segment_offset;
  }
  return absl::OkStatus();
}

void DeleteStoredOutput(const RunPaths& paths, const std::string& launch_id) {
  unlink(paths.stdout_copy(launch_id).c_str());
  RemoveTree(paths.agent_directory(launch_id));
  for (const uint64_t index : ListSegments(paths.stderr_log(launch_id))) {
    unlink(GetSegmentPath(paths.stderr_log(launch_id), index).c_str());
  }
}

}  // namespace baton::run

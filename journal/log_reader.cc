#include "baton/journal/log_reader.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <future>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "baton/base/file_util.h"
#include "baton/base/line_reader.h"
#include "baton/base/status.h"
#include "baton/base/string_util.h"
#include "baton/journal/record_codec.h"

namespace baton::journal_internal {
namespace {

constexpr uint64_t kMinPartBytes = 512 << 10;

// Whether a last line that is not JSON could be an append that a crash cut short, or left partly as
// zeros. Any other invalid line may hold entries, and is reported as corruption.
bool CouldBeTorn(const Line& line, bool is_first) {
  const std::string_view text = line.text;
  const size_t zero = text.find('\0');
  const bool whole = line.ended && text.ends_with('}') && zero == std::string_view::npos;
  if (whole || absl::StrContains(text, '\r')) return false;
  if (!is_first) return true;
  constexpr std::string_view kOpening = R"({"v":1,)";
  return zero == 0 ? text.find_first_not_of('\0') == std::string_view::npos
                   : kOpening.starts_with(text.substr(0, std::min(zero, kOpening.size())));
}

// The lines that start after `begin` and no later than `end`; for the first part, also at 0.
struct Part {
  uint64_t begin = 0;
  uint64_t end = UINT64_MAX;

  LaunchTable table;
  int64_t lines = 0;
  // Why the part's last line is invalid. One that is not JSON is torn if no other line follows.
  absl::Status error;
  int64_t error_line = 0;
  std::optional<uint64_t> torn_at;
};

absl::Status ReadPart(int fd, Part& part, absl::FunctionRef<void(const Record&, Extent)> visit) {
  // Reopened, for a file offset of its own.
  ABSL_ASSIGN_OR_RETURN(const Fd file, Open(absl::StrCat("/proc/self/fd/", fd), O_RDONLY));
  if (part.begin > 0) lseek(file.get(), static_cast<off_t>(part.begin), SEEK_SET);
  LineReader reader(file.get());
  if (part.begin > 0) {
    ABSL_RETURN_IF_ERROR(reader.Next().status());
  }
  JsonDoc doc;
  for (bool first = part.begin == 0;;) {
    ABSL_ASSIGN_OR_RETURN(const std::optional<Line> line, reader.Next());
    if (!line) break;
    const Extent extent{part.begin + line->offset, static_cast<uint32_t>(line->text.size())};
    if (extent.offset > part.end && !part.torn_at) break;
    ++part.lines;
    if (IsBlank(line->text)) continue;
    if (std::exchange(part.torn_at, std::nullopt)) break;
    part.error_line = part.lines;
    part.error = doc.Reset(line->text, kMaxLineDepth);
    if (part.error.ok()) {
      const absl::StatusOr<Record> record = Record::Parse(doc.root());
      if (!record.ok()) {
        part.error = record.status();
        break;
      }
      part.table.ApplyRecord(GetEffect(*record), extent);
      visit(*record, extent);
    } else if (absl::IsInvalidArgument(part.error) && CouldBeTorn(*line, first)) {
      part.torn_at = extent.offset;
    } else {
      break;
    }
    first = false;
    // A live writer may be in the middle of this line; what comes next would be the rest of it.
    if (!line->ended) break;
  }
  return absl::OkStatus();
}

absl::StatusOr<ScanResult> ScanParts(int fd, const std::string& path, std::vector<Part> parts,
                                     absl::FunctionRef<void(int, const Record&, Extent)> visit) {
  std::vector<std::future<absl::Status>> reads;
  for (int i = 0; i < std::ssize(parts); ++i) {
    // The first on this thread, and the others too if no thread can be created.
    const auto policy = i == 0 ? std::launch::deferred : std::launch::async | std::launch::deferred;
    reads.push_back(std::async(policy, [&, i] {
      return ReadPart(fd, parts[i], [&](const Record& record, Extent at) { visit(i, record, at); });
    }));
  }
  ScanResult result;
  int64_t lines = 0;
  for (size_t i = 0; i < parts.size(); ++i) {
    if (const absl::Status read = reads[i].get(); !read.ok()) return AnnotateStatus(path, read);
    Part& part = parts[i];
    if (!part.error.ok() && !part.torn_at) {
      return absl::DataLossError(absl::StrCat("journal ", path, " is corrupt at line ",
                                              lines + part.error_line, ": ", part.error.message()));
    }
    if (part.torn_at) result.torn_at = part.torn_at;
    lines += part.lines;
    result.table.ApplyLaterRecords(std::move(part.table));
  }
  return result;
}

}  // namespace

absl::StatusOr<ScanResult> ScanRecords(int fd, const std::string& path, uint64_t offset,
                                       absl::FunctionRef<void(const Record&, Extent)> visit) {
  std::vector<Part> parts(1);
  // A part starts after the first newline at or after `begin`.
  parts[0].begin = offset > 1 ? offset - 1 : 0;
  return ScanParts(fd, path, std::move(parts),
                   [&](int, const Record& record, Extent extent) { visit(record, extent); });
}

absl::StatusOr<ScanResult> ScanRecordsInParts(
    int fd, const std::string& path, absl::FunctionRef<void(int, const Record&, Extent)> visit) {
  const uint64_t size = lseek(fd, 0, SEEK_END);
  std::vector<Part> parts(std::clamp<uint64_t>(size / kMinPartBytes, 1, kMaxParts));
  for (size_t i = 1; i < parts.size(); ++i)
    parts[i - 1].end = parts[i].begin = size / parts.size() * i;
  return ScanParts(fd, path, std::move(parts), visit);
}

absl::StatusOr<Record> ReadRecord(int fd, Extent extent, JsonDoc& doc) {
  ABSL_ASSIGN_OR_RETURN(const std::string text, ReadAt(fd, extent.offset, extent.size));
  if (!doc.Reset(text, kMaxLineDepth).ok()) {
    return absl::DataLossError("the journal was modified while it was open");
  }
  return Record::Parse(doc.root());
}

absl::StatusOr<History> ReadHistory(int fd, const LaunchTable& table) {
  History history = table.totals();
  JsonDoc doc;
  for (const LaunchTable::OpenLaunch& launch : table.ListOpenLaunches()) {
    ABSL_ASSIGN_OR_RETURN(const Record record, ReadRecord(fd, launch.intent, doc));
    Intent intent = record.ToIntent();
    if (launch.state == LaunchState::kSuspended) {
      ABSL_ASSIGN_OR_RETURN(const Record suspension, ReadRecord(fd, launch.suspension, doc));
      intent.resume_token = JsonText(suspension.resume_token);
      history.suspended.push_back(std::move(intent));
    } else if (launch.state == LaunchState::kInDoubt) {
      history.in_doubt.push_back(std::move(intent));
    } else {
      history.unfinished.push_back(std::move(intent));
    }
  }
  return history;
}

}  // namespace baton::journal_internal

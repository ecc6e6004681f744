// Reads the records of a journal file.

#ifndef BATON_JOURNAL_LOG_READER_H_
#define BATON_JOURNAL_LOG_READER_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "baton/base/json_doc.h"
#include "baton/journal/launch_table.h"
#include "baton/journal/record.h"

namespace baton::journal_internal {

struct ScanResult {
  LaunchTable table;
  // The offset of a torn last line.
  std::optional<uint64_t> torn_at;
};

// Calls `visit` for each record from `offset`, which is the start of a line. Corruption is
// DataLoss, and names `path` and the line.
absl::StatusOr<ScanResult> ScanRecords(int fd, const std::string& path, uint64_t offset,
                                       absl::FunctionRef<void(const Record&, Extent)> visit);

inline constexpr int kMaxParts = 4;

// As ScanRecords from 0, but reads a large file in consecutive parts, each on its own thread.
// `visit` gets the part's index, and is called in file order only within a part.
absl::StatusOr<ScanResult> ScanRecordsInParts(
    int fd, const std::string& path,
    absl::FunctionRef<void(int part, const Record&, Extent)> visit);

// Reads one record into `doc`.
absl::StatusOr<Record> ReadRecord(int fd, Extent extent, JsonDoc& doc);

// Reads the intents of the launches that are open in `table`.
absl::StatusOr<History> ReadHistory(int fd, const LaunchTable& table);

}  // namespace baton::journal_internal

#endif  // BATON_JOURNAL_LOG_READER_H_

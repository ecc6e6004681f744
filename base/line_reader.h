// Reads lines from a descriptor.
//
//   LineReader reader(STDIN_FILENO, 1 << 20);
//   while (true) {
//     ABSL_ASSIGN_OR_RETURN(const std::optional<Line> line, reader.Next());
//     if (!line) break;
//     Use(line->text);
//   }

#ifndef BATON_BASE_LINE_READER_H_
#define BATON_BASE_LINE_READER_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "baton/base/deadline.h"

namespace baton {

struct Line {
  // Without its LF or CRLF, or the first line's byte-order mark. Valid until the next read.
  std::string_view text;
  // Where `text` starts, counted from where the reader began.
  uint64_t offset = 0;
  // False for a last line that has no newline.
  bool ended = true;
};

// Does not own `fd`. Memory follows the longest line. Not thread-safe.
class LineReader {
 public:
  explicit LineReader(int fd, size_t max_line = SIZE_MAX) : fd_(fd), max_line_(max_line) {}

  // Returns the next line, or std::nullopt at end of file. Fails with DeadlineExceeded or Cancelled
  // if it has to wait past either, and with ResourceExhausted as soon as a line exceeds `max_line`.
  // Reading can go on after all three; the rest of a long line is skipped.
  absl::StatusOr<std::optional<Line>> Next(Deadline deadline = Deadline::Never(),
                                           const std::stop_token& stop = {});

  // As Next, for a file that may grow: an unfinished last line is kept for a later call.
  absl::StatusOr<std::optional<Line>> NextWhole();

 private:
  absl::StatusOr<std::optional<Line>> ReadLine(bool whole, Deadline deadline,
                                               const std::stop_token& stop);
  absl::StatusOr<size_t> FillBuffer(Deadline deadline, const std::stop_token& stop);
  Line TakeLine(size_t end, bool ended);

  int fd_;
  size_t max_line_;
  std::string buffer_;
  uint64_t buffer_offset_ = 0;
  // buffer_[begin_, end_) is unread, and has no newline before scanned_.
  size_t begin_ = 0;
  size_t scanned_ = 0;
  size_t end_ = 0;
  bool skipping_ = false;
};

}  // namespace baton

#endif  // BATON_BASE_LINE_READER_H_

#include "baton/base/line_reader.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "absl/strings/strip.h"
#include "baton/base/file_util.h"
#include "baton/base/status.h"
#include "baton/base/string_util.h"

namespace baton {

absl::StatusOr<std::optional<Line>> LineReader::Next(Deadline deadline,
                                                     const std::stop_token& stop) {
  return ReadLine(/*whole=*/false, deadline, stop);
}

absl::StatusOr<std::optional<Line>> LineReader::NextWhole() {
  return ReadLine(/*whole=*/true, Deadline::Never(), {});
}

absl::StatusOr<std::optional<Line>> LineReader::ReadLine(bool whole, Deadline deadline,
                                                         const std::stop_token& stop) {
  while (true) {
    const size_t newline = std::string_view(buffer_.data(), end_).find('\n', scanned_);
    const bool found = newline != std::string_view::npos;
    scanned_ = found ? newline : end_;
    if (skipping_ || scanned_ - begin_ > max_line_) {
      const bool reported = std::exchange(skipping_, !found);
      TakeLine(scanned_, found);
      if (!reported) {
        return absl::ResourceExhaustedError(
            absl::StrCat("a line is over the limit of ", max_line_, " bytes"));
      }
      if (found) continue;
    } else if (found) {
      return TakeLine(newline, /*ended=*/true);
    }
    ABSL_ASSIGN_OR_RETURN(const size_t count, FillBuffer(deadline, stop));
    if (count > 0) continue;
    if (whole || begin_ == end_) return std::nullopt;
    return TakeLine(end_, /*ended=*/false);
  }
}

absl::StatusOr<size_t> LineReader::FillBuffer(Deadline deadline, const std::stop_token& stop) {
  if (stop.stop_possible() || deadline < Deadline::Never()) {
    const WaitResult wait_result = WaitReadable(fd_, deadline, stop);
    if (stop.stop_requested()) return absl::CancelledError("cancelled");
    if (wait_result == WaitResult::kDeadline)
      return absl::DeadlineExceededError("timed out waiting for a line");
  }
  // Small for a reader of a few short messages, and larger as the input proves to be long.
  const bool grow = end_ == buffer_.size() && (begin_ == 0 || buffer_.size() < (256 << 10));
  if (begin_ > 0) {
    std::memmove(buffer_.data(), buffer_.data() + begin_, end_ - begin_);
    buffer_offset_ += begin_;
    scanned_ -= begin_;
    end_ -= std::exchange(begin_, 0);
  }
  if (grow) buffer_.resize(std::max<size_t>(buffer_.size() * 2, 4096));
  ABSL_ASSIGN_OR_RETURN(const size_t count,
                        ReadSome(fd_, buffer_.data() + end_, buffer_.size() - end_));
  end_ += count;
  return count;
}

Line LineReader::TakeLine(size_t end, bool ended) {
  std::string_view text(buffer_.data() + begin_, end - begin_);
  if (buffer_offset_ + begin_ == 0) text = StripBom(text);
  begin_ = scanned_ = end + (ended ? 1 : 0);
  return {absl::StripSuffix(text, "\r"), buffer_offset_ + (text.data() - buffer_.data()), ended};
}

}  // namespace baton

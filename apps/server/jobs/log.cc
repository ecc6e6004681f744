#include "baton/apps/server/jobs/log.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "baton/base/file_util.h"
#include "baton/base/status.h"

namespace baton::server {
namespace {

constexpr uint64_t kSegmentsEachEnd = 4;

std::string GetSegmentPath(std::string_view prefix, uint64_t offset) {
  return absl::StrCat(prefix, ".", offset);
}

}  // namespace

void LogWriter::Append(std::string_view bytes) {
  bytes_ += bytes.size();
  newlines_ += std::ranges::count(bytes, '\n');
  if (recent_.size() + bytes.size() > 2 * kTailWindow && recent_.size() > kTailWindow) {
    recent_.erase(0, recent_.size() - kTailWindow);
  }
  start_ += bytes.substr(0, kHeadSize - start_.size());
  recent_ += bytes;
  if (!prefix_.empty() && status_.ok()) status_ = Write(bytes);
}

void LogWriter::Store(std::string prefix, uint64_t cap) {
  prefix_ = std::move(prefix);
  segment_ = cap / (2 * kSegmentsEachEnd);
  status_ = recent_.size() == bytes_ ? Write(recent_) : absl::DataLossError("stored too late");
}

uint64_t LogWriter::lines() const {
  return newlines_ + (recent_.empty() || recent_.ends_with('\n') ? 0 : 1);
}

Tail LogWriter::tail() const {
  const size_t size = std::min(recent_.size(), kTailWindow);
  Tail tail = MakeTail(std::string_view(recent_).substr(recent_.size() - size), bytes_ - size);
  AddHead(start_, tail);
  return tail;
}

absl::Status LogWriter::Write(std::string_view bytes) {
  while (!bytes.empty()) {
    if (written_ % segment_ == 0) {
      if (written_ >= 2 * kSegmentsEachEnd * segment_) {
        unlink(GetSegmentPath(prefix_, written_ - kSegmentsEachEnd * segment_).c_str());
      }
      ABSL_ASSIGN_OR_RETURN(file_, Open(GetSegmentPath(prefix_, written_), O_WRONLY | O_CREAT));
    }
    const std::string_view part = bytes.substr(0, segment_ - written_ % segment_);
    ABSL_RETURN_IF_ERROR(WriteAll(file_.get(), part));
    written_ += part.size();
    bytes.remove_prefix(part.size());
  }
  return absl::OkStatus();
}

LogReader::LogReader(std::string prefix, uint64_t bytes)
    : prefix_(std::move(prefix)), size_(bytes) {
  const std::string stem = GetBaseName(prefix_) + ".";
  for (std::string_view name : ListDir(GetDirName(prefix_))) {
    uint64_t offset = 0;
    struct stat file = {};
    if (absl::ConsumePrefix(&name, stem) && absl::SimpleAtoi(name, &offset) &&
        stat(GetSegmentPath(prefix_, offset).c_str(), &file) == 0) {
      size_ = std::max(size_, segments_[offset] = offset + file.st_size);
    }
  }
}

bool LogReader::Retains(uint64_t offset) const {
  for (const auto& [begin, end] : segments_) {
    if (begin <= offset) offset = std::max(offset, end);
  }
  return offset >= size_;
}

LogReader::Excerpt LogReader::ReadExcerpt(uint64_t offset, bool is_growing,
                                          size_t max_lines) const {
  const Piece end = Read(std::max(offset, size_ - std::min(size_, kTailWindow)), kTailWindow);
  const std::string_view raw = is_growing ? StripUnfinished(end.bytes) : end.bytes;
  Excerpt excerpt{MakeTail(raw, size_ - offset - end.bytes.size(), max_lines),
                  size_ - (end.bytes.size() - raw.size())};
  if (excerpt.tail.omitted == 0 || max_lines != SIZE_MAX) return excerpt;
  if (const Piece start = Read(offset, kHeadSize); start.offset == offset)
    AddHead(start.bytes, excerpt.tail);
  return excerpt;
}

LogReader::Piece LogReader::Read(uint64_t offset, size_t limit) const {
  Piece piece{.offset = size_};
  for (const auto& [begin, end] : segments_) {
    if (end <= offset) continue;
    if (piece.bytes.empty()) piece.offset = offset = std::max(offset, begin);
    if (offset < begin || piece.bytes.size() == limit) break;
    // The writer may have dropped it since.
    const absl::StatusOr<Fd> file = Open(GetSegmentPath(prefix_, begin), O_RDONLY);
    if (!file.ok()) continue;
    const size_t size = std::min<uint64_t>(end - offset, limit - piece.bytes.size());
    piece.bytes += ReadAt(file->get(), offset - begin, size).value_or("");
    offset = piece.offset + piece.bytes.size();
  }
  if (piece.bytes.empty()) piece.offset = size_;
  return piece;
}

}  // namespace baton::server

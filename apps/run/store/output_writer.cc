#include "baton/apps/run/store/output_writer.h"

#include <fcntl.h>
#include <unistd.h>

#include "baton/base/posix_io.h"

namespace baton::run {
namespace {

Expected<Fd> CreateFile(const std::string& path) {
  BATON_RETURN_IF_UNEXPECTED(posix::MakeDirs(posix::GetDirName(path), Durability::kSynced));
  return posix::Open(path, O_WRONLY | O_CREAT | O_TRUNC);
}

}  // namespace

void StdoutCopy::Append(std::string_view bytes) {
  size_ += bytes.size();
  if (status_ && !bytes.empty()) status_ = Write(bytes);
}

Expected<> StdoutCopy::Write(std::string_view bytes) {
  if (!file_.valid()) {
    BATON_ASSIGN_IF_EXPECTED(file_, CreateFile(path_));
  }
  return posix::WriteAll(file_.get(), bytes);
}

void StdoutCopy::Sync() {
  if (!file_.valid() || !status_) return;
  status_ = fdatasync(file_.get()) == 0 ? posix::SyncParent(path_)
                                        : MakeSystemError(errno, "cannot sync");
}

std::string GetSegmentPath(const std::string& path, uint64_t index) {
  return index == 0 ? path : path + "." + std::to_string(index);
}

void StderrLog::Append(std::string_view bytes) {
  while (!bytes.empty()) {
    const uint64_t index = size_ / kStderrSegmentSize;
    const uint64_t offset = size_ % kStderrSegmentSize;
    if (offset == 0) {
      segment_ = CreateFile(GetSegmentPath(path_, index)).value_or(Fd());
      if (index >= 3) unlink(GetSegmentPath(path_, index - 2).c_str());
    }
    const std::string_view part = bytes.substr(0, kStderrSegmentSize - offset);
    std::ignore = posix::WriteAll(segment_.get(), part);
    size_ += part.size();
    bytes.remove_prefix(part.size());
  }
}

}  // namespace baton::run

// Writes the stored output of a command. output_store.h reads it. The step client links this file,
// so it uses the standard library alone.

#ifndef BATON_APPS_RUN_STORE_OUTPUT_WRITER_H_
#define BATON_APPS_RUN_STORE_OUTPUT_WRITER_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "baton/base/file_descriptor.h"
#include "baton/base/system_error.h"

namespace baton::run {

// The whole stdout of a command. Empty output has no file. Not thread-safe.
class StdoutCopy {
 public:
  explicit StdoutCopy(std::string path) : path_(std::move(path)) {}

  void Append(std::string_view bytes);
  // Makes the copy durable.
  void Sync();

  // Counts the bytes that could not be written too.
  uint64_t size() const { return size_; }
  // The first error; empty if there was none.
  std::string GetError() const { return status_ ? "" : status_.error().message; }

 private:
  Expected<> Write(std::string_view bytes);

  const std::string path_;
  Fd file_;
  uint64_t size_ = 0;
  Expected<> status_;
};

// A stderr log is cut into segments of this size. The first and the last two are kept.
inline constexpr uint64_t kStderrSegmentSize = 256 << 10;

// Returns the file of a segment: `path` for the first, and PATH.INDEX for the others.
std::string GetSegmentPath(const std::string& path, uint64_t index);

// The head and tail of a command's stderr. Errors are ignored. Not thread-safe.
class StderrLog {
 public:
  explicit StderrLog(std::string path) : path_(std::move(path)) {}

  void Append(std::string_view bytes);

 private:
  const std::string path_;
  Fd segment_;
  uint64_t size_ = 0;
};

}  // namespace baton::run

#endif  // BATON_APPS_RUN_STORE_OUTPUT_WRITER_H_

#ifndef BATON_APPS_SERVER_JOBS_SEARCH_H_
#define BATON_APPS_SERVER_JOBS_SEARCH_H_

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace re2 {
class RE2;
}

namespace baton::server {

// Looks for a regular expression in a stream of any length, in bounded memory. It finds every match
// of up to kLongestMatch bytes, and never one that is not there. ^ and $ match at each line,
// and what follows the last newline is a line only if it is not empty.
//
// A match is in the raw stream or in its plain text: that of StripControls, with no byte-order
// mark, CRLF as LF and each drawing of a redrawn line as a line.
class StreamSearch {
 public:
  static constexpr size_t kLongestMatch = 64 << 10;

  static absl::StatusOr<StreamSearch> For(std::string_view pattern);

  void Feed(std::string_view bytes);
  // Ends the stream.
  bool FinishAndMatch();
  // Whether a longer match may have been missed.
  bool MayHaveMissed() const;
  // Searches `stream` alone, for a match of any length.
  bool FindInWholeStream(std::string_view stream) const;

 private:
  class Window {
   public:
    void Feed(const re2::RE2& pattern, std::string_view bytes, bool may_discard);
    bool has_discarded() const { return begin_ > 0; }
    bool found() const { return found_; }
    bool HasMatchAtEnd(const re2::RE2& pattern) const;

   private:
    std::string text_;
    // The bytes before this are there only for ^ and \b to see.
    size_t begin_ = 0;
    bool found_ = false;
  };

  // Moves the first `size` bytes of `unconverted_` to `plain_`.
  void Convert(size_t size);

  std::shared_ptr<const re2::RE2> pattern_;
  bool may_discard_ = true;
  Window raw_;
  Window plain_;
  std::string unconverted_;
  // Where the plain text stands: its line has begun, and a carriage return has come since.
  bool in_line_ = false;
  bool returned_ = false;
};

}  // namespace baton::server

#endif  // BATON_APPS_SERVER_JOBS_SEARCH_H_

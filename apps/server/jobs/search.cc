#include "baton/apps/server/jobs/search.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "baton/apps/server/jobs/tail.h"
#include "baton/base/status.h"
#include "re2/re2.h"

namespace baton::server {

absl::StatusOr<StreamSearch> StreamSearch::For(std::string_view pattern) {
  StreamSearch search;
  search.pattern_ = std::make_shared<RE2>(absl::StrCat("(?m)", pattern), RE2::Quiet);
  if (!search.pattern_->ok()) return InvalidError("not an RE2 pattern: ", search.pattern_->error());
  return search;
}

void StreamSearch::Feed(std::string_view bytes) {
  if (raw_.found() || plain_.found()) return;
  raw_.Feed(*pattern_, bytes, may_discard_);
  unconverted_ += bytes;
  if (unconverted_.size() < kLongestMatch) return;
  // Cut neither a character nor an escape sequence, which may be as long as a link.
  const size_t escape = unconverted_.rfind('\x1b');
  const bool recent =
      escape != std::string::npos && unconverted_.size() - escape < kLongestMatch / 2;
  Convert(recent ? escape : StripUnfinished(unconverted_).size());
}

bool StreamSearch::FinishAndMatch() {
  Convert(unconverted_.size());
  return raw_.HasMatchAtEnd(*pattern_) || plain_.HasMatchAtEnd(*pattern_);
}

bool StreamSearch::MayHaveMissed() const {
  // Only a repetition can match more than the pattern's own length.
  return (raw_.has_discarded() || plain_.has_discarded()) &&
         pattern_->pattern().find_first_of("*+{") != std::string::npos;
}

bool StreamSearch::FindInWholeStream(std::string_view stream) const {
  StreamSearch search;
  search.pattern_ = pattern_;
  search.may_discard_ = false;
  for (size_t offset = 0; offset < stream.size(); offset += kLongestMatch)
    search.Feed(stream.substr(offset, kLongestMatch));
  return search.FinishAndMatch();
}

void StreamSearch::Convert(size_t size) {
  std::string text;
  for (const char c : absl::StrReplaceAll(
           StripControls(std::string_view(unconverted_).substr(0, size)), {{"\uFEFF", ""}})) {
    if (c != '\r') {
      if (returned_ && c != '\n') text += '\n';
      text += c;
      in_line_ = c != '\n';
    }
    returned_ = c == '\r' && in_line_;
  }
  unconverted_.erase(0, size);
  plain_.Feed(*pattern_, text, may_discard_);
}

void StreamSearch::Window::Feed(const RE2& pattern, std::string_view bytes, bool may_discard) {
  if (found_) return;
  text_ += bytes;
  if (!may_discard || text_.size() < 4 * kLongestMatch) return;
  // Not the last byte, or $ would take the window's end for the stream's.
  found_ = pattern.Match(text_, begin_, text_.size() - 1, RE2::UNANCHORED, nullptr, 0);
  begin_ = 1;
  text_.erase(0, text_.size() - kLongestMatch - begin_);
}

bool StreamSearch::Window::HasMatchAtEnd(const RE2& pattern) const {
  if (found_) return true;
  std::string_view first;
  if (!pattern.Match(text_, begin_, text_.size(), RE2::UNANCHORED, &first, 1)) return false;
  const bool lines_ended = text_.empty() || text_.ends_with('\n');
  return !lines_ended || first.data() != text_.data() + text_.size();
}

}  // namespace baton::server

// Turns the end of a raw log into text for a reader.

#ifndef BATON_APPS_SERVER_JOBS_TAIL_H_
#define BATON_APPS_SERVER_JOBS_TAIL_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace baton::server {

inline constexpr size_t kTailChars = 12000;
// How much of a log's end a tail is made from.
inline constexpr size_t kTailWindow = 64 << 10;

struct Tail {
  // UTF-8 without escape sequences or controls. A line that was redrawn is as it was left.
  std::string text;
  // How many raw bytes are cut from before it.
  uint64_t omitted = 0;
  // The start of those bytes, as text of the same kind.
  std::string head;
};

inline constexpr size_t kHeadSize = 3000;

// Sets `tail.head` from `start`, the raw bytes at which the output begins.
void AddHead(std::string_view start, Tail& tail);

// `raw` comes after `skipped` bytes, and so may start inside a character.
Tail MakeTail(std::string_view raw, uint64_t skipped, size_t max_lines = SIZE_MAX,
              size_t max_chars = kTailChars);

// `raw` as UTF-8, with no escape sequence and no control but tab, newline and carriage return.
// NUL becomes U+2400.
std::string StripControls(std::string_view raw);

// `raw`, less a last character or escape sequence that more bytes would complete.
std::string_view StripUnfinished(std::string_view raw);

}  // namespace baton::server

#endif  // BATON_APPS_SERVER_JOBS_TAIL_H_

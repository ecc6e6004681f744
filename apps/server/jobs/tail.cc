#include "baton/apps/server/jobs/tail.h"

#include <algorithm>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "baton/base/json_text.h"
#include "baton/base/string_util.h"
#include "re2/re2.h"

namespace baton::server {
namespace {

// These match bytes. The forms of escape sequence are those of ECMA-48.
constexpr LazyRE2 kToColumnOne = {R"(\x1b\[[01]?G)", RE2::Latin1};
constexpr LazyRE2 kControl = {
    R"(\x1b(?:\[[0-?]*[ -/]*[@-~]?|[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)?|[ -/]*[0-~])?)"
    R"(|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]|\xc2[\x80-\x9f])",
    RE2::Latin1};
constexpr LazyRE2 kUnfinished = {
    R"(([\xc2-\xf4]|[\xe0-\xf4][\x80-\xbf]|[\xf0-\xf4][\x80-\xbf]{2}|\x1b(?:\[[0-?]*)?)$)",
    RE2::Latin1};

bool IsContinuationByte(char byte) { return (byte & 0xC0) == 0x80; }

// `raw` is one line, with its newline if it has one.
std::string RenderLine(std::string_view raw) {
  std::string line = StripControls(raw);
  if (!absl::StrContains(line, '\r')) return line;
  // A carriage return with nothing after it erases nothing.
  line.resize(line.find_last_not_of("\r\n") + 1);
  line.erase(0, line.rfind('\r') + 1);
  return raw.ends_with('\n') ? line + '\n' : line;
}

}  // namespace

std::string StripControls(std::string_view raw) {
  std::string text = ToUtf8(raw);
  const auto plain = [](char c) {
    return c == '\n' || c == '\t' || (!absl::ascii_iscntrl(c) && c != '\xC2');
  };
  if (std::ranges::all_of(text, plain)) return text;
  absl::StrReplaceAll({{std::string_view("\0", 1), "\u2400"}}, &text);
  RE2::GlobalReplace(&text, *kToColumnOne, "\r");
  RE2::GlobalReplace(&text, *kControl, "");
  return text;
}

Tail MakeTail(std::string_view raw, uint64_t skipped, size_t max_lines, size_t max_chars) {
  for (int i = 0; i < 3 && skipped > 0 && !raw.empty() && IsContinuationByte(raw[0]);
       ++i, ++skipped) {
    raw.remove_prefix(1);
  }
  // From the last line back. What is left of `raw` is what gets cut.
  std::vector<std::string> lines;
  while (!raw.empty() && lines.size() < max_lines) {
    const size_t begin = raw.substr(0, raw.size() - 1).rfind('\n') + 1;
    std::string line = RenderLine(raw.substr(begin));
    const size_t chars = line.size() - std::ranges::count_if(line, IsContinuationByte);
    if (chars > max_chars) {
      const size_t kept = lines.emplace_back(TakeLastChars(line, max_chars)).size();
      // U+FFFD is longer than the byte it stands for, so `kept` may exceed the raw line.
      raw.remove_suffix(kept < raw.size() - begin ? kept : max_chars);
      break;
    }
    max_chars -= chars;
    lines.push_back(std::move(line));
    raw = raw.substr(0, begin);
  }
  return {absl::StrJoin(lines.rbegin(), lines.rend(), ""), skipped + raw.size()};
}

void AddHead(std::string_view start, Tail& tail) {
  tail.head =
      MakeTail(StripUnfinished(start.substr(0, std::min<uint64_t>(tail.omitted, kHeadSize))), 0)
          .text;
}

std::string_view StripUnfinished(std::string_view raw) {
  std::string_view unfinished;
  RE2::PartialMatch(raw.substr(raw.size() - std::min<size_t>(raw.size(), 32)), *kUnfinished,
                    &unfinished);
  return raw.substr(0, raw.size() - unfinished.size());
}

}  // namespace baton::server

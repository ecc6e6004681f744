// read_job_log.

#include <algorithm>
#include <string>
#include <string_view>

#include "absl/strings/escaping.h"
#include "baton/apps/server/tools/handlers.h"
#include "baton/base/status.h"
#include "baton/base/string_util.h"
#include "re2/re2.h"

namespace baton::server {
namespace {

// A longer line is searched in parts.
constexpr size_t kSearchChunkSize = 1 << 20;
constexpr size_t kMaxMatchCount = 100;
// A long line is shown from shortly before its match.
constexpr size_t kCharsBeforeMatch = 200;
constexpr size_t kCharsFromMatch = 400;

Json ReadPage(const LogReader& log, const ReadJobLog& arguments, uint64_t offset, bool is_growing) {
  const LogReader::Piece piece = log.Read(offset, arguments.limit());
  // A page of text ends between characters, unless that would leave it empty or nothing can follow.
  std::string_view text = StripUnfinished(piece.bytes);
  const bool is_at_end = piece.offset + piece.bytes.size() == log.size();
  if (arguments.base64() || (is_at_end ? !is_growing : text.empty())) text = piece.bytes;
  return {{"offset", piece.offset},
          {"dropped_bytes", piece.offset - offset},
          {"next_offset", piece.offset + text.size()},
          {arguments.base64() ? "base64" : "text",
           arguments.base64() ? absl::Base64Escape(text) : std::string(text)}};
}

// Returns the part of the line `raw` to show, or std::nullopt if it does not match.
std::optional<std::string> MatchLine(std::string_view raw, const RE2& pattern) {
  const std::string plain = StripControls(StripBom(raw));
  const std::string_view line =
      std::string_view(plain).substr(0, plain.find_last_not_of("\r\n") + 1);
  std::string_view match;
  if (!pattern.Match(line, 0, line.size(), RE2::UNANCHORED, &match, 1)) return std::nullopt;
  const size_t begin = match.data() - line.data();
  return absl::StrCat(TakeLastChars(line.substr(0, begin), kCharsBeforeMatch),
                      TakeFirstChars(line.substr(begin), kCharsFromMatch));
}

Json SearchLog(const LogReader& log, const RE2& pattern, uint64_t start, size_t max_size) {
  Json matches = Json::array();
  uint64_t offset = start;
  uint64_t dropped_size = 0;
  size_t size = 0;
  const auto has_space = [&] { return matches.size() < kMaxMatchCount && size < max_size; };
  while (offset < log.size() && has_space()) {
    const LogReader::Piece piece = log.Read(offset, kSearchChunkSize);
    dropped_size += piece.offset - offset;
    offset = piece.offset;
    std::string_view rest = piece.bytes;
    if (rest.size() == kSearchChunkSize && rest.contains('\n'))
      rest = rest.substr(0, rest.rfind('\n') + 1);
    while (!rest.empty() && has_space()) {
      const std::string_view line = rest.substr(0, std::min(rest.find('\n'), rest.size() - 1) + 1);
      if (const std::optional<std::string> text = MatchLine(line, pattern)) {
        matches.push_back({{"offset", offset}, {"text", *text}});
        size += text->size();
      }
      offset += line.size();
      rest.remove_prefix(line.size());
    }
  }
  return {{"offset", start},
          {"dropped_bytes", dropped_size},
          {"next_offset", offset},
          {"matches", matches}};
}

}  // namespace

HandlerResult Handle(const Context& context, const ReadJobLog& arguments) {
  if (arguments.has_job_id() == arguments.has_log_id())
    return InvalidError("give either job_id or log_id");
  const std::string& id = arguments.has_job_id() ? arguments.job_id() : arguments.log_id();
  const absl::StatusOr<const Project*> project = context.projects.FindByJob(id);
  if (!project.ok()) return MakeRefusal("unknown_job", project.status().message());
  const RE2 pattern(arguments.pattern(), RE2::Quiet);
  if (!pattern.ok()) return InvalidError("pattern: not an RE2 pattern: ", pattern.error());
  const Receipt receipt = ReadCurrentReceipt({&(*project)->store, id});
  const auto read_stream = [&](int stream) {
    const LogReader log = (*project)->store.OpenLog(receipt, stream);
    const uint64_t offset = std::min<uint64_t>(arguments.offset(), log.size());
    Json output = arguments.has_pattern() ? SearchLog(log, pattern, offset, arguments.limit())
                                          : ReadPage(log, arguments, offset, IsActive(receipt));
    const bool is_at_end = output["next_offset"] == log.size();
    output.update({{"job_id", id},
                   {"status", GetStatusName(receipt)},
                   {"stream", kStreams[stream]},
                   {"total_bytes", log.size()},
                   {"eof", is_at_end && !IsActive(receipt)}});
    return output;
  };
  ToolResult result{.success = true, .output = read_stream(arguments.stream())};
  if (arguments.has_pattern() && !arguments.has_stream() && arguments.offset() == 0)
    result.output["stderr_matches"] = read_stream(/*stream=*/1)["matches"];
  if (receipt.has_log_error()) result.output["log_error"] = receipt.log_error();
  return result;
}

}  // namespace baton::server

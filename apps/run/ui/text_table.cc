#include "baton/apps/run/ui/text_table.h"

#include <algorithm>
#include <ranges>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "baton/base/diagnostics.h"

namespace baton::run {
namespace {

constexpr size_t kMaxColumnWidth = 48;
constexpr size_t kMaxUncollapsedRows = 50;

size_t CountCodePoints(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xc0) != 0x80; });
}

}  // namespace

std::string FormatTable(const std::vector<TableRow>& rows) {
  std::vector<size_t> widths;
  for (const TableRow& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (auto [cell, width] : std::views::zip(row, widths)) {
      const size_t size = CountCodePoints(EscapeControlCharacters(cell));
      if (size <= kMaxColumnWidth) width = std::max(width, size);
    }
  }
  std::string text;
  for (const TableRow& row : rows) {
    for (const auto& [cell, width] : std::views::zip(row, widths)) {
      const std::string escaped = EscapeControlCharacters(cell);
      absl::StrAppend(&text, "  ", escaped,
                      std::string(width - std::min(width, CountCodePoints(escaped)), ' '));
    }
    absl::StripTrailingAsciiWhitespace(&text);
    text += '\n';
  }
  return text;
}

std::vector<TableRow> CollapseSimilarRows(std::vector<TableRow> rows,
                                          size_t first_compared_column) {
  if (rows.size() <= kMaxUncollapsedRows) return rows;
  const auto are_similar = [&](const TableRow& first, const TableRow& second) {
    return std::ranges::equal(first | std::views::drop(first_compared_column),
                              second | std::views::drop(first_compared_column));
  };
  std::vector<TableRow> collapsed;
  for (const auto sequence : rows | std::views::chunk_by(are_similar)) {
    if (sequence.size() <= 5) {
      collapsed.append_range(sequence);
      continue;
    }
    collapsed.insert(collapsed.end(),
                     {sequence.front(),
                      {"", absl::StrCat("(", sequence.size() - 2, " similar rows)")},
                      sequence.back()});
  }
  return collapsed;
}

}  // namespace baton::run

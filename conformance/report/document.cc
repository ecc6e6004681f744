#include "baton/conformance/report/document.h"

#include <algorithm>

#include "absl/functional/overload.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "baton/base/diagnostics.h"

namespace baton::conformance {
namespace {

constexpr size_t kLineWidth = 100;

std::string WrapText(std::string_view prefix, std::string_view text) {
  std::string lines(prefix);
  size_t line_start = 0;
  const std::string escaped = EscapeControlCharacters(text);
  for (const std::string_view word : absl::StrSplit(escaped, ' ')) {
    if (lines.size() - line_start + word.size() > kLineWidth && lines.ends_with(' ')) {
      lines.back() = '\n';
      line_start = lines.size();
      lines.append(prefix.size(), ' ');
    }
    absl::StrAppend(&lines, word, " ");
  }
  lines.back() = '\n';
  return lines;
}

std::string FormatTextTable(const Table& table) {
  std::vector<int> widths(table.rows[0].size());
  for (const auto& row : table.rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max<int>(widths[i], row[i].size());
  }
  std::string text;
  for (const auto& row : table.rows) {
    for (size_t i = 0; i < widths.size(); ++i) {
      absl::StrAppendFormat(&text, "%*s%s", i < table.text_column_count ? -widths[i] : widths[i],
                            EscapeControlCharacters(row[i]), i + 1 < widths.size() ? "  " : "\n");
    }
  }
  return text;
}

// Calls `format` with each part of `text` and whether it is code.
std::string FormatSpans(std::string_view text, std::string (*format)(std::string_view, bool)) {
  const std::string line = EscapeControlCharacters(text);
  const std::vector<std::string_view> parts = absl::StrSplit(line, '`');
  std::string result;
  for (size_t i = 0; i < parts.size(); ++i)
    result += format(parts[i], i % 2 == 1 && i + 1 < parts.size());
  return result;
}

std::string EscapeMarkdown(std::string_view text) {
  return FormatSpans(text, [](std::string_view part, bool is_code) {
    if (is_code) return absl::StrCat("`", absl::StrReplaceAll(part, {{"|", "\\|"}}), "`");
    return absl::StrReplaceAll(
        part, {{"\\", "\\\\"}, {"|", "\\|"}, {"<", "\\<"}, {"[", "\\["}, {"*", "\\*"}});
  });
}

std::string EscapeHtml(std::string_view text) {
  return FormatSpans(text, [](std::string_view part, bool is_code) {
    return is_code ? absl::StrCat("<code>", report::EscapeMarkup(part), "</code>")
                   : report::EscapeMarkup(part);
  });
}

}  // namespace

std::string FormatAsText(const Document& document) {
  std::string text;
  for (const auto& block : document) {
    if (std::holds_alternative<Chart>(block)) continue;
    std::visit(
        absl::Overload{[&](const Heading& heading) { text += WrapText("", heading.text); },
                       [&](const Paragraph& paragraph) { text += WrapText("", paragraph.text); },
                       [&](const List& list) {
                         for (const std::string& item : list.items) text += WrapText("- ", item);
                       },
                       [&](const Table& table) { text += FormatTextTable(table); },
                       [](const Chart&) {}},
        block);
    text += '\n';
  }
  return text;
}

std::string FormatAsMarkdown(const Document& document) {
  std::string text;
  const auto add_table = [&](const Table& table) {
    for (const auto& row : table.rows) {
      for (const std::string& cell : row) absl::StrAppend(&text, "| ", EscapeMarkdown(cell), " ");
      text += "|\n";
      if (&row != table.rows.data()) continue;
      for (size_t i = 0; i < row.size(); ++i) text += i < table.text_column_count ? "|---" : "|--:";
      text += "|\n";
    }
  };
  for (const auto& block : document) {
    if (std::holds_alternative<Chart>(block)) continue;
    std::visit(absl::Overload{[&](const Heading& heading) {
                                absl::StrAppend(&text, "## ", EscapeMarkdown(heading.text), "\n");
                              },
                              [&](const Paragraph& paragraph) {
                                absl::StrAppend(&text, EscapeMarkdown(paragraph.text), "\n");
                              },
                              [&](const List& list) {
                                for (const std::string& item : list.items)
                                  absl::StrAppend(&text, "- ", EscapeMarkdown(item), "\n");
                              },
                              add_table, [](const Chart&) {}},
               block);
    text += '\n';
  }
  return text;
}

std::string FormatAsHtml(const Document& document) {
  std::string html;
  const auto add_table = [&](const Table& table) {
    html += "<table>";
    for (const auto& row : table.rows) {
      html += "<tr>";
      for (size_t i = 0; i < row.size(); ++i) {
        absl::StrAppend(&html, &row == table.rows.data() ? "<th" : "<td",
                        i < table.text_column_count ? ">" : R"( class="number">)",
                        EscapeHtml(row[i]));
      }
    }
    html += "</table>";
  };
  const auto add_list = [&](const List& list) {
    html += "<ul>";
    for (const std::string& item : list.items) absl::StrAppend(&html, "<li>", EscapeHtml(item));
    html += "</ul>";
  };
  for (const auto& block : document) {
    std::visit(absl::Overload{[&](const Heading& heading) {
                                absl::StrAppend(&html, "<h2>", EscapeHtml(heading.text), "</h2>");
                              },
                              [&](const Paragraph& paragraph) {
                                absl::StrAppend(&html, "<p>", EscapeHtml(paragraph.text), "</p>");
                              },
                              add_list, add_table,
                              [&](const Chart& chart) {
                                absl::StrAppend(&html, "<p>",
                                                report::BarChart(chart.title, chart.groups),
                                                "</p>");
                              }},
               block);
  }
  return html;
}

}  // namespace baton::conformance

// A report's content, and its forms as text, Markdown and HTML. No text in it is markup.

#ifndef BATON_CONFORMANCE_REPORT_DOCUMENT_H_
#define BATON_CONFORMANCE_REPORT_DOCUMENT_H_

#include <string>
#include <variant>
#include <vector>

#include "baton/apps/report/chart.h"

namespace baton::conformance {

struct Heading {
  std::string text;
};

// In these two, `code` is shown as code.
struct Paragraph {
  std::string text;
};
struct List {
  std::vector<std::string> items;
};

struct Table {
  // The first is the header.
  std::vector<std::vector<std::string>> rows;
  // The later columns hold numbers.
  size_t text_column_count = 1;
};

// Only HTML shows it.
struct Chart {
  std::string title;
  std::vector<report::BarGroup> groups;
};

using Document = std::vector<std::variant<Heading, Paragraph, List, Table, Chart>>;

std::string FormatAsText(const Document& document);
std::string FormatAsMarkdown(const Document& document);
std::string FormatAsHtml(const Document& document);

}  // namespace baton::conformance

#endif  // BATON_CONFORMANCE_REPORT_DOCUMENT_H_

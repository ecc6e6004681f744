// Charts as SVG, which stand alone or inside an HTML page. All text is escaped.

#ifndef BATON_APPS_REPORT_CHART_H_
#define BATON_APPS_REPORT_CHART_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace baton::report {

// Safe as the text of an HTML or XML element, and in a quoted attribute.
std::string EscapeMarkup(std::string_view text);

struct Bar {
  // Bars of one series have one colour.
  std::string series;
  double value = 0;
  // The value as it is to be shown.
  std::string text;
};

struct BarGroup {
  std::string label;
  std::vector<Bar> bars;
};

// Horizontal bars on one scale, from zero.
std::string BarChart(std::string_view title, const std::vector<BarGroup>& groups);

struct Span {
  enum class Tone { kGood, kBad, kOpen };

  int64_t begin_ms = 0;
  int64_t end_ms = 0;
  Tone tone = Tone::kGood;
  std::string label;
  // Becomes the element's data-id.
  size_t id = 0;
};

struct Lane {
  std::string label;
  std::vector<Span> spans;
};

// Spans that overlap are stacked. A long time in which nothing ran, as before a resume, is cut out.
std::string Timeline(std::vector<Lane> lanes);

}  // namespace baton::report

#endif  // BATON_APPS_REPORT_CHART_H_

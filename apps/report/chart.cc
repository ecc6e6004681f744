#include "baton/apps/report/chart.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/time/time.h"
#include "baton/base/json_text.h"
#include "baton/base/string_util.h"

namespace baton::report {
namespace {

// These all read on a light page and on a dark one.
constexpr const char* kSeriesColours[] = {"#3b82f6", "#f59e0b", "#10b981",
                                          "#a855f7", "#ef4444", "#64748b"};
constexpr const char* kToneColours[] = {"#10b981", "#ef4444", "#f59e0b"};
constexpr std::string_view kInk = "#7b8494";

std::string Svg(int width, int height, std::string_view body) {
  return absl::StrFormat(
      R"(<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" width="%d" role="img" )"
      R"(font-family="system-ui,sans-serif" font-size="12" fill="%s">%s</svg>)",
      width, height, width, kInk, body);
}

std::string Text(double x, double y, std::string_view text, std::string_view attributes = "") {
  return absl::StrFormat(R"(<text x="%.1f" y="%.1f" %s>%s</text>)", x, y, attributes,
                         EscapeMarkup(text));
}

std::string Rule(double x1, double y1, double x2, double y2, std::string_view attributes = "") {
  return absl::StrFormat(R"(<path d="M%.1f %.1fL%.1f %.1f" stroke="%s" stroke-opacity=".3" %s/>)",
                         x1, y1, x2, y2, kInk, attributes);
}

std::string Shortened(std::string_view label, size_t size) {
  return absl::StrCat(TakeFirstChars(label, size),
                      TakeFirstChars(label, size).size() < label.size() ? "…" : "");
}

// Maps the clock to time spent running.
class BusyTime {
 public:
  explicit BusyTime(const std::vector<Lane>& lanes) {
    std::vector<std::pair<int64_t, int64_t>> spans;
    for (const Lane& lane : lanes) {
      for (const Span& span : lane.spans) spans.emplace_back(span.begin_ms, span.end_ms);
    }
    std::ranges::sort(spans);
    int64_t reached = 0;
    for (const auto& [begin, end] : spans) {
      if (stretches_.empty() || begin - reached > 10'000) {
        stretches_.emplace_back(begin, total_);
        reached = begin;
      }
      total_ += std::max(end, reached) - reached;
      reached = std::max(end, reached);
    }
  }

  int64_t total() const { return std::max<int64_t>(total_, 1); }
  int64_t At(int64_t ms) const {
    const auto stretch = std::prev(std::ranges::upper_bound(stretches_, ms, {}, &Stretch::first));
    return stretch->second + ms - stretch->first;
  }
  // When each stretch began, by the clock and in time spent running.
  using Stretch = std::pair<int64_t, int64_t>;
  const std::vector<Stretch>& stretches() const { return stretches_; }

 private:
  std::vector<Stretch> stretches_;
  int64_t total_ = 0;
};

// Each span's row, such that none overlap until the rows run out. Sorts the spans.
std::vector<int> Stack(std::vector<Span>& spans) {
  constexpr size_t kMaxRows = 16;
  std::ranges::stable_sort(spans, {}, &Span::begin_ms);
  std::vector<int64_t> ends;
  std::vector<int> rows;
  for (const Span& span : spans) {
    auto row = std::ranges::find_if(ends, [&](int64_t end) { return end <= span.begin_ms; });
    if (row == ends.end())
      row = ends.size() < kMaxRows ? ends.insert(row, 0) : std::ranges::min_element(ends);
    *row = span.end_ms;
    rows.push_back(static_cast<int>(row - ends.begin()));
  }
  return rows;
}

}  // namespace

std::string EscapeMarkup(std::string_view text) {
  std::string escaped = absl::StrReplaceAll(ToUtf8(text), {{"&", "&amp;"},
                                                           {"<", "&lt;"},
                                                           {">", "&gt;"},
                                                           {"\"", "&quot;"},
                                                           {"'", "&#39;"},
                                                           {"\uFFFE", "?"},
                                                           {"\uFFFF", "?"}});
  // XML has no way to write these.
  std::ranges::replace_if(
      escaped, [](char c) { return c >= 0 && c < ' ' && c != '\n' && c != '\t'; }, '?');
  return escaped;
}

std::string BarChart(std::string_view title, const std::vector<BarGroup>& groups) {
  constexpr int kLeft = 230, kLength = 340, kWidth = 760, kRow = 18;
  double most = 0;
  std::vector<std::string> series;
  for (const BarGroup& group : groups) {
    for (const Bar& bar : group.bars) {
      most = std::max(most, bar.value);
      if (std::ranges::count(series, bar.series) == 0) series.push_back(bar.series);
    }
  }
  std::string body = Text(0, 14, title, R"(font-size="14" font-weight="600")");
  int y = 28;
  for (const BarGroup& group : groups) {
    absl::StrAppend(&body,
                    Text(kLeft - 8, y + 12, Shortened(group.label, 36), R"(text-anchor="end")"));
    for (const Bar& bar : group.bars) {
      const double length = most > 0 ? std::max(bar.value / most * kLength, 1.0) : 1;
      const size_t colour = std::ranges::find(series, bar.series) - series.begin();
      absl::StrAppendFormat(
          &body, R"(<rect x="%d" y="%d" width="%.1f" height="14" rx="2" fill="%s"/>)", kLeft, y + 1,
          length, kSeriesColours[colour % std::size(kSeriesColours)]);
      body += Text(kLeft + length + 6, y + 12,
                   group.bars.size() > 1 ? absl::StrCat(bar.text, " · ", bar.series) : bar.text);
      y += kRow;
    }
    y += group.bars.size() > 1 ? 8 : 2;
  }
  return Svg(kWidth, y, body);
}

std::string Timeline(std::vector<Lane> lanes) {
  constexpr int kLeft = 130, kLength = 940, kWidth = 1100;
  const BusyTime time(lanes);
  const auto x_of = [&](int64_t busy) {
    return kLeft + static_cast<double>(busy) * kLength / time.total();
  };
  std::string body;
  int y = 22;
  for (Lane& lane : lanes) {
    const std::vector<int> rows = Stack(lane.spans);
    const int count = rows.empty() ? 1 : std::ranges::max(rows) + 1;
    const int height = count > 6 ? 6 : 14;
    absl::StrAppend(&body, Rule(0, y, kWidth, y), Text(0, y + 16, Shortened(lane.label, 18)));
    for (size_t i = 0; i < rows.size(); ++i) {
      const Span& span = lane.spans[i];
      const double x = x_of(time.At(span.begin_ms));
      absl::StrAppendFormat(
          &body,
          R"(<rect data-id="%d" x="%.1f" y="%d" width="%.1f" height="%d" fill="%s"><title>%s</title></rect>)",
          span.id, x, y + 5 + rows[i] * height, std::max(x_of(time.At(span.end_ms)) - x - 1, 1.0),
          height - 2, kToneColours[static_cast<size_t>(span.tone)],
          EscapeMarkup(Shortened(span.label, 80)));
    }
    y += count * height + 8;
  }
  for (int tick = 0; tick <= 4; ++tick) {
    const int64_t busy = time.total() * tick / 4;
    const absl::Duration unit = busy < 10'000 ? absl::Milliseconds(1) : absl::Seconds(1);
    body += Text(x_of(busy), 12, absl::FormatDuration(absl::Trunc(absl::Milliseconds(busy), unit)),
                 R"(text-anchor="middle")");
  }
  for (const auto& [clock, busy] : time.stretches()) {
    body += Rule(x_of(busy), 18, x_of(busy), y, R"(stroke-dasharray="3")");
  }
  return Svg(kWidth, y, body);
}

}  // namespace baton::report

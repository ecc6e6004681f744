#include "baton/apps/run/ui/progress_display.h"

#include <fcntl.h>

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "baton/base/clock.h"
#include "baton/base/diagnostics.h"
#include "baton/base/file_util.h"
#include "baton/base/string_util.h"

namespace baton::run {
namespace {

constexpr std::string_view kPlain = "\x1b[0m";
constexpr std::string_view kBold = "\x1b[0;1m";
constexpr std::string_view kDim = "\x1b[0;2m";
constexpr std::string_view kRed = "\x1b[0;31m";
constexpr std::string_view kGreen = "\x1b[0;32m";
constexpr std::string_view kCyan = "\x1b[0;36m";

constexpr absl::Duration kPlainProgressInterval = absl::Seconds(5);

std::string SanitizeText(std::string_view text) {
  return EscapeControlCharacters(TakeFirstChars(text, 300));
}

std::string RepeatText(std::string_view text, int64_t count) {
  std::string repeated;
  for (; count > 0; --count) repeated += text;
  return repeated;
}

std::string FormatSeconds(absl::Duration duration) {
  const int64_t seconds = absl::ToInt64Seconds(duration);
  return seconds < 60 ? absl::StrFormat("%.1fs", absl::ToDoubleSeconds(duration))
                      : absl::StrFormat("%dm%02ds", seconds / 60, seconds % 60);
}

// Returns the first line of a transcript's last entry. The other lines of an entry are indented.
std::string ReadLatestAction(const std::string& path) {
  constexpr uint64_t kTailSize = 32 << 10;
  const absl::StatusOr<Fd> file = Open(path, O_RDONLY | O_NONBLOCK);
  if (!file.ok()) return "";
  const uint64_t offset = std::max(GetFileSize(path), kTailSize) - kTailSize;
  const std::string tail = ReadAt(file->get(), offset, kTailSize).value_or("");
  std::string_view action;
  for (const std::string_view line : absl::StrSplit(tail, '\n', absl::SkipEmpty())) {
    if (!line.starts_with(' ')) action = line;
  }
  return SanitizeText(action);
}

}  // namespace

ProgressDisplay::ProgressDisplay() {
  if (TerminalPanel::IsSupported()) panel_.emplace();
}

void ProgressDisplay::ShowPhase(std::string_view title) {
  const MutexLock lock(mutex_);
  if (recent_phases_.size() == 3) recent_phases_.erase(recent_phases_.begin());
  recent_phases_.push_back(SanitizeText(title));
  if (!panel_) PrintDiagnostic("phase " + recent_phases_.back());
}

void ProgressDisplay::ShowMessage(std::string_view message) {
  PrintDiagnostic(EscapeControlCharacters(message));
}

void ProgressDisplay::ShowStart(const std::string& key, std::string_view label) {
  const MutexLock lock(mutex_);
  const RunningStep& step =
      running_steps_[key] = {SanitizeText(label), GetMonotonicTime(), ++totals_.started_count};
  if (!panel_ && batches_.empty()) PrintDiagnostic("start  " + step.label);
}

void ProgressDisplay::ShowEnd(const std::string& key, std::string_view failure,
                              const UsageTotals& usage) {
  const MutexLock lock(mutex_);
  const auto step = running_steps_.extract(key);
  if (step.empty()) return;
  totals_.failed_count += failure.empty() ? 0 : 1;
  totals_.usage.Add(usage);
  if ((panel_ && failure.empty()) || !batches_.empty()) return;
  PrintDiagnostic(absl::StrCat(failure.empty() ? "passed " : "failed ", step.mapped().label, " (",
                               FormatSeconds(GetMonotonicTime() - step.mapped().started_at),
                               failure.empty() ? ")" : "): ", SanitizeText(failure)));
}

void ProgressDisplay::WatchTranscript(std::string_view label, std::string path) {
  const MutexLock lock(mutex_);
  if (!panel_) return;
  const std::string shown_label = SanitizeText(label);
  const auto step = std::ranges::find_if(running_steps_, [&](const auto& entry) {
    return entry.second.label == shown_label && entry.second.transcript_path.empty();
  });
  if (step != running_steps_.end()) step->second.transcript_path = std::move(path);
}

void ProgressDisplay::DiscardStart(const std::string& key) {
  const MutexLock lock(mutex_);
  totals_.started_count -= static_cast<int64_t>(running_steps_.erase(key));
}

void ProgressDisplay::ShowReplay(std::string_view label, int64_t count) {
  const MutexLock lock(mutex_);
  totals_.replayed_count += count;
  if (!panel_ && batches_.empty() && !label.empty())
    PrintDiagnostic("replay " + SanitizeText(label));
}

void ProgressDisplay::ShowProgress(const void* owner, BatchProgress progress) {
  const absl::Duration now = GetMonotonicTime();
  const MutexLock lock(mutex_);
  Batch& batch =
      batches_.try_emplace(owner, progress, now, now, totals_.replayed_count).first->second;
  batch.progress = progress;
  if (panel_ || now - batch.printed_at < kPlainProgressInterval) return;
  batch.printed_at = now;
  PrintDiagnostic(absl::StrCat(progress.done_count, " of ",
                               progress.is_total_known ? "" : "at least ", progress.total_count,
                               " items done", FormatEta(batch)));
}

void ProgressDisplay::EndProgress(const void* owner) {
  const MutexLock lock(mutex_);
  batches_.erase(owner);
}

void ProgressDisplay::NoteAgentCall() {
  const MutexLock lock(mutex_);
  totals_.has_agent_calls = true;
}

void ProgressDisplay::Refresh() {
  const MutexLock lock(mutex_);
  const bool has_content =
      totals_.started_count + totals_.replayed_count > 0 || !recent_phases_.empty();
  if (panel_ && has_content) panel_->Draw(RenderPanel(TerminalPanel::GetWidth()));
}

ProgressDisplay::Totals ProgressDisplay::Close() {
  const MutexLock lock(mutex_);
  panel_.reset();
  return totals_;
}

std::string ProgressDisplay::FormatEta(const Batch& batch) const {
  // A replay takes no time, so it says nothing about the rate.
  const int64_t executed_count =
      batch.progress.done_count - (totals_.replayed_count - batch.initial_replayed_count);
  const int64_t remaining_count = batch.progress.total_count - batch.progress.done_count;
  if (!batch.progress.is_total_known || executed_count <= 0 || remaining_count <= 0) return "";
  return ", ETA " +
         FormatSeconds((GetMonotonicTime() - batch.started_at) / executed_count * remaining_count);
}

std::vector<std::string> ProgressDisplay::RenderPanel(int width) const {
  std::string title = absl::StrCat(kDim, "── ");
  for (const std::string& phase : recent_phases_) {
    const bool is_current = &phase == &recent_phases_.back();
    absl::StrAppend(&title, is_current ? kBold : kDim, phase, kDim, is_current ? " " : " › ");
  }
  // The terminal truncates each line at its edge.
  std::vector<std::string> lines = {title + RepeatText("─", width)};

  for (const auto& [owner, batch] : batches_) {
    const auto& [done_count, total_count, is_total_known] = batch.progress;
    if (total_count <= 0) continue;
    const int bar_width = std::clamp(width - 34, 10, 50);
    const auto filled_width = static_cast<int64_t>(
        std::min(1.0, static_cast<double>(done_count) / static_cast<double>(total_count)) *
        bar_width);
    lines.push_back(absl::StrCat(" ", kGreen, RepeatText("━", filled_width), kDim,
                                 RepeatText("━", bar_width - filled_width), kPlain, " ", done_count,
                                 "/", total_count, is_total_known ? "" : "+", FormatEta(batch)));
  }

  std::vector<const RunningStep*> steps;
  steps.reserve(running_steps_.size());
  for (const auto& [key, step] : running_steps_) steps.push_back(&step);
  std::ranges::sort(steps, {}, &RunningStep::sequence_number);
  for (const RunningStep* step : steps) {
    if (lines.size() >= TerminalPanel::kRowCount - 1) break;
    lines.push_back(absl::StrFormat(" %s%7s%s  %s  %s%s", kCyan,
                                    FormatSeconds(GetMonotonicTime() - step->started_at), kPlain,
                                    step->label, kDim, ReadLatestAction(step->transcript_path)));
  }
  lines.resize(TerminalPanel::kRowCount - 1);

  const int64_t passed_count =
      totals_.started_count - totals_.failed_count - std::ssize(running_steps_);
  lines.push_back(absl::StrCat(" ", kPlain, running_steps_.size(), " running  ", kGreen,
                               passed_count, " passed  ", totals_.failed_count > 0 ? kRed : kDim,
                               totals_.failed_count, " failed  ", kDim, totals_.replayed_count,
                               " replayed  ", kPlain,
                               totals_.has_agent_calls ? totals_.usage.Describe() : ""));
  return lines;
}

}  // namespace baton::run

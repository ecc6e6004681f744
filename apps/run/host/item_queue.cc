#include "baton/apps/run/host/item_queue.h"

#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "baton/base/status.h"
#include "baton/base/string_util.h"

namespace baton::run {
namespace {

constexpr size_t kMaxItemSize = 16 << 20;
constexpr size_t kMaxQueuedSize = 8 << 20;

size_t GetQueuedSize(const std::string& item) { return sizeof(std::string) + item.size(); }

std::string GetBlankCharacters(const BatchOptions& options) {
  if (options.null_separated) return "";
  const std::string separator = GetColumnSeparator(options.column_separator.value_or(""));
  return " \t\r\f\v" + (separator.size() == 1 ? separator : "");
}

}  // namespace

std::string GetColumnSeparator(const std::string& text) {
  return absl::StrReplaceAll(text, {{"\\t", "\t"}});
}

ItemQueue::ItemQueue(const BatchOptions& options)
    : terminator_(options.null_separated ? '\0' : '\n'),
      column_separator_(GetColumnSeparator(options.column_separator.value_or(""))),
      blank_characters_(GetBlankCharacters(options)),
      is_header_pending_(options.has_header) {}

absl::Status ItemQueue::Append(std::string_view bytes, const std::stop_token& stop) {
  const MutexLock lock(mutex_);
  if (terminator_ != '\0' && bytes.contains('\0')) {
    return RefusalError(
        "it contains a NUL byte. Add -0 if NUL separates the items, or convert it from UTF-16 to "
        "UTF-8");
  }
  while (!bytes.empty()) {
    const size_t end = bytes.find(terminator_);
    partial_item_ += bytes.substr(0, end);
    if (partial_item_.size() > kMaxItemSize)
      return RefusalError("an item is over the limit of ", kMaxItemSize, " bytes");
    // Such a table would be one item, or with --header none.
    const bool is_table = terminator_ == '\n' && (is_header_pending_ || !column_separator_.empty());
    if (is_table && is_first_line_ &&
        absl::StripTrailingAsciiWhitespace(partial_item_).contains('\r')) {
      return RefusalError("its lines end in CR alone. Convert it with `tr '\\r' '\\n'`");
    }
    if (end == std::string_view::npos) break;
    PushPartialItem(/*is_last=*/false);
    bytes.remove_prefix(end + 1);
  }
  item_added_.notify_all();
  space_freed_.wait(mutex_, stop, [this] {
    mutex_.AssertHeld();
    return queued_size_ < kMaxQueuedSize;
  });
  return absl::OkStatus();
}

void ItemQueue::PushPartialItem(bool is_last) {
  std::string_view item = partial_item_;
  if (terminator_ == '\n') {
    if (std::exchange(is_first_line_, false)) partial_item_ = std::string(StripBom(item));
    if (partial_item_.ends_with('\r')) partial_item_.pop_back();
    item = partial_item_;
    // As in CSV, a quoted column may span lines.
    if (!is_last && !column_separator_.empty() && item.contains('"') &&
        !SplitColumns(item, column_separator_).ok()) {
      partial_item_ += '\n';
      return;
    }
  }
  const bool is_blank = item.find_first_not_of(blank_characters_) == std::string_view::npos;
  if (!is_blank && std::exchange(is_header_pending_, false)) {
    if (!column_separator_.empty())
      progress_.max_column_count =
          SplitColumns(item, column_separator_).value_or(std::vector<std::string>()).size();
  } else if (!is_blank) {
    queued_size_ += GetQueuedSize(items_.emplace_back(item));
    ++progress_.item_count;
  }
  partial_item_.clear();
}

void ItemQueue::Close(bool is_complete) {
  const MutexLock lock(mutex_);
  if (is_complete) PushPartialItem(/*is_last=*/true);
  progress_.is_closed = true;
  item_added_.notify_all();
}

std::optional<BatchItem> ItemQueue::Pop() {
  const MutexLock lock(mutex_);
  while (items_.empty() && !progress_.is_closed) item_added_.wait(mutex_);
  if (items_.empty()) return std::nullopt;
  BatchItem item{progress_.item_count - std::ssize(items_) + 1, std::move(items_.front())};
  items_.pop_front();
  // The reader is woken once for each half of the queue, and not for each item.
  const bool was_half_full = queued_size_ >= kMaxQueuedSize / 2;
  queued_size_ -= GetQueuedSize(item.text);
  if (was_half_full && queued_size_ < kMaxQueuedSize / 2) space_freed_.notify_one();
  return item;
}

bool ItemQueue::HasItem() const {
  const MutexLock lock(mutex_);
  return !items_.empty();
}

ItemQueue::Progress ItemQueue::GetProgress() const {
  const MutexLock lock(mutex_);
  return progress_;
}

}  // namespace baton::run

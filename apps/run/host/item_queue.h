#ifndef BATON_APPS_RUN_HOST_ITEM_QUEUE_H_
#define BATON_APPS_RUN_HOST_ITEM_QUEUE_H_

#include <condition_variable>
#include <cstdint>
#include <deque>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "baton/apps/run/host/batch_item.h"
#include "baton/apps/run/host/step_options.h"
#include "baton/base/mutex.h"

namespace baton::run {

// Cuts input into items, and holds a bounded number of them. An item ends at LF, less one CR before
// it, or with -0 at NUL. Blank ones are skipped. One thread calls Append and Close, and any calls
// Pop.
class ItemQueue {
 public:
  struct Progress {
    int64_t item_count = 0;
    bool is_closed = false;
    // That of the header, if there is one.
    size_t max_column_count = SIZE_MAX;
  };

  explicit ItemQueue(const BatchOptions& options);

  // Blocks while the queue is full. An item over 16 MiB, or a NUL byte without -0, is an error.
  absl::Status Append(std::string_view bytes, const std::stop_token& stop);
  // Ends the input. With `is_complete`, a last item without a terminator counts.
  void Close(bool is_complete);

  // Returns an item without `columns`; std::nullopt after the last one.
  std::optional<BatchItem> Pop();
  bool HasItem() const;
  Progress GetProgress() const;

 private:
  void PushPartialItem(bool is_last) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const char terminator_;
  // A line with only these characters is blank, as an empty row of a spreadsheet is.
  // Empty without --colsep.
  const std::string column_separator_;
  const std::string blank_characters_;

  mutable Mutex mutex_;
  std::condition_variable_any item_added_;
  std::condition_variable_any space_freed_;
  std::string partial_item_ ABSL_GUARDED_BY(mutex_);
  bool is_header_pending_ ABSL_GUARDED_BY(mutex_);
  bool is_first_line_ ABSL_GUARDED_BY(mutex_) = true;
  std::deque<std::string> items_ ABSL_GUARDED_BY(mutex_);
  size_t queued_size_ ABSL_GUARDED_BY(mutex_) = 0;
  Progress progress_ ABSL_GUARDED_BY(mutex_);
};

// Returns the --colsep `text` with `\t` replaced by a tab.
std::string GetColumnSeparator(const std::string& text);

}  // namespace baton::run

#endif  // BATON_APPS_RUN_HOST_ITEM_QUEUE_H_

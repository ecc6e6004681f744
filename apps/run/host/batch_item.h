// The items of `--each`, and the placeholders that they replace.

#ifndef BATON_APPS_RUN_HOST_BATCH_ITEM_H_
#define BATON_APPS_RUN_HOST_BATCH_ITEM_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "baton/base/json_text.h"

namespace baton::run {

struct BatchItem {
  // From 1.
  int64_t number = 0;
  std::string text;
  // Empty without --colsep.
  std::vector<std::string> columns;
};

// Splits `line` at `separator`. If that is one character, a column may be in double quotes, as in
// CSV. A quote that is not closed is InvalidArgument.
absl::StatusOr<std::vector<std::string>> SplitColumns(std::string_view line,
                                                      std::string_view separator);

// A placeholder is `{}` or, with columns, `{1}`, `{2}` and so on, but not the shell's `${1}`.
bool HasPlaceholder(std::string_view text, bool has_columns);

// Each of these fails with InvalidArgument if `item` lacks a column that a placeholder names.

absl::StatusOr<std::string> FillPlaceholders(std::string_view text, const BatchItem& item);

// Fills the placeholders in the strings of `json`.
absl::StatusOr<JsonText> FillJsonPlaceholders(const JsonText& json, const BatchItem& item);

// Appends the item, or its columns, if `argv` has no placeholder. With `protect_scripts`, a
// placeholder in the script of `sh -c` becomes a reference to a variable, so that the item is one
// literal word and never shell syntax.
absl::StatusOr<std::vector<std::string>> FillCommand(absl::Span<const std::string> argv,
                                                     const BatchItem& item, bool protect_scripts);

// Fails if a script of `sh -c` in `argv` has a placeholder that cannot be made a literal word.
absl::Status CheckCommandPlaceholders(absl::Span<const std::string> argv, bool has_columns);

}  // namespace baton::run

#endif  // BATON_APPS_RUN_HOST_BATCH_ITEM_H_

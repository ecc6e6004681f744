#ifndef BATON_APPS_RUN_UI_TEXT_TABLE_H_
#define BATON_APPS_RUN_UI_TEXT_TABLE_H_

#include <string>
#include <vector>

namespace baton::run {

using TableRow = std::vector<std::string>;

// Returns one indented line for each row, with aligned columns and escaped control characters. A
// cell of over 48 characters does not widen its column.
std::string FormatTable(const std::vector<TableRow>& rows);

// In a table of over 50 rows, replaces the middle of each long sequence of rows that are equal from
// `first_compared_column` on with one row that counts them.
std::vector<TableRow> CollapseSimilarRows(std::vector<TableRow> rows, size_t first_compared_column);

}  // namespace baton::run

#endif  // BATON_APPS_RUN_UI_TEXT_TABLE_H_

#include "baton/apps/run/host/batch_item.h"

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "baton/apps/run/host/script_identity.h"
#include "baton/base/status.h"
#include "baton/base/string_util.h"

namespace baton::run {
namespace {

struct Placeholder {
  size_t size = 0;
  // From 1; 0 for the whole item.
  size_t column = 0;
};

std::optional<Placeholder> MatchPlaceholder(std::string_view text, size_t index, bool has_columns) {
  if (text[index] != '{') return std::nullopt;
  if (text.substr(index).starts_with("{}")) return Placeholder{2};
  const size_t end = text.find_first_not_of("0123456789", index + 1);
  size_t column = 0;
  if (!has_columns || end == std::string_view::npos || text[end] != '}' ||
      (index > 0 && text[index - 1] == '$') ||
      !absl::SimpleAtoi(text.substr(index + 1, end - index - 1), &column) || column == 0) {
    return std::nullopt;
  }
  return Placeholder{end + 1 - index, column};
}

absl::StatusOr<std::string_view> GetValue(const BatchItem& item, size_t column) {
  if (column > item.columns.size())
    return InvalidError("it has no column ", column, ", only ", item.columns.size());
  return column == 0 ? item.text : item.columns[column - 1];
}

bool IsInlineScript(absl::Span<const std::string> argv, size_t index) {
  for (size_t shell = 0; shell < index; ++shell) {
    if (IsShell(argv[shell]) && FindInlineScript(argv, shell) == index) return true;
  }
  return false;
}

// Returns whether `script` has a construct that quotes differently, or evaluates its words again.
bool HasUnsafeConstruct(std::string_view script) {
  for (const std::string_view construct : {"`", "<<", "((", "$'", "$[", "\\{", "${}"}) {
    if (script.contains(construct)) return true;
  }
  const std::vector<std::string> words =
      absl::StrSplit(script, absl::ByAnyChar(" \t\n;&|()"), absl::SkipEmpty());
  for (size_t i = 0; i < words.size(); ++i) {
    if (words[i] == "eval" || words[i] == "ssh" || words[i] == "trap" ||
        (IsShell(words[i]) && FindInlineScript(words, i)))
      return true;
  }
  return false;
}

struct ProtectedScript {
  std::string text;
  // Those that `text` refers to.
  std::set<size_t> columns;
};

std::string GetVariableName(size_t column) { return absl::StrCat("BATON_ITEM_", column); }

// Returns std::nullopt if a placeholder cannot be replaced safely.
std::optional<ProtectedScript> ProtectScript(std::string_view script, bool has_columns) {
  if (HasUnsafeConstruct(script)) return std::nullopt;
  ProtectedScript result;
  // The constructs that are open: '(' for commands, a quote, '{' for `${`, or '#' for a comment.
  std::string open = "(";
  for (size_t i = 0; i < script.size(); ++i) {
    const char c = script[i];
    const char context = open.back();
    if (const std::optional<Placeholder> placeholder = MatchPlaceholder(script, i, has_columns)) {
      if (open.contains('{')) return std::nullopt;
      const std::string_view quote = context == '"' ? "" : "\"";
      const std::string_view outer_quote = context == '\'' ? "'" : "";
      absl::StrAppend(&result.text, outer_quote, quote, "${", GetVariableName(placeholder->column),
                      "}", quote, outer_quote);
      result.columns.insert(placeholder->column);
      i += placeholder->size - 1;
      continue;
    }
    result.text += c;
    const char previous = i > 0 ? script[i - 1] : ' ';
    const char closer = context == '('   ? ')'
                        : context == '{' ? '}'
                        : context == '#' ? '\n'
                                         : context;
    if (c == closer) {
      if (open.size() > 1) open.pop_back();
    } else if (context == '\'' || context == '#') {
      continue;
    } else if (c == '\\') {
      result.text += script.substr(++i, 1);
    } else if (c == '"' || (previous == '$' && (c == '(' || c == '{')) ||
               (context == '(' &&
                (c == '\'' || c == '(' || (c == '#' && absl::ascii_isspace(previous))))) {
      open += c;
    }
  }
  return result;
}

absl::StatusOr<std::string> FillScript(std::string_view script, const BatchItem& item) {
  const std::optional<ProtectedScript> protected_script =
      ProtectScript(script, !item.columns.empty());
  if (!protected_script) return InvalidError("the script has a placeholder that cannot be quoted");
  std::string assignments;
  for (const size_t column : protected_script->columns) {
    ABSL_ASSIGN_OR_RETURN(const std::string_view value, GetValue(item, column));
    absl::StrAppend(&assignments, GetVariableName(column), "=", ShellQuote(value), "; ");
  }
  return assignments + protected_script->text;
}

}  // namespace

absl::StatusOr<std::vector<std::string>> SplitColumns(std::string_view line,
                                                      std::string_view separator) {
  std::vector<std::string> columns;
  do {
    std::string& column = columns.emplace_back();
    for (bool is_quoted = separator.size() == 1 && absl::ConsumePrefix(&line, "\""); is_quoted;) {
      const size_t quote = line.find('"');
      if (quote == std::string_view::npos)
        return InvalidError("column ", columns.size(), " has a quote that is not closed");
      column += line.substr(0, quote);
      line.remove_prefix(quote + 1);
      is_quoted = absl::ConsumePrefix(&line, "\"");
      if (is_quoted) column += '"';
    }
    const std::string_view rest = line.substr(0, line.find(separator));
    column += rest;
    line.remove_prefix(rest.size());
  } while (absl::ConsumePrefix(&line, separator));
  return columns;
}

bool HasPlaceholder(std::string_view text, bool has_columns) {
  for (size_t i = 0; i < text.size(); ++i) {
    if (MatchPlaceholder(text, i, has_columns)) return true;
  }
  return false;
}

absl::StatusOr<std::string> FillPlaceholders(std::string_view text, const BatchItem& item) {
  std::string filled;
  for (size_t i = 0; i < text.size();) {
    const std::optional<Placeholder> placeholder = MatchPlaceholder(text, i, !item.columns.empty());
    const size_t size =
        placeholder ? placeholder->size : std::min(text.find('{', i + 1), text.size()) - i;
    ABSL_ASSIGN_OR_RETURN(const std::string_view part,
                          placeholder ? GetValue(item, placeholder->column) : text.substr(i, size));
    filled += part;
    i += size;
  }
  return filled;
}

absl::StatusOr<JsonText> FillJsonPlaceholders(const JsonText& json, const BatchItem& item) {
  const std::string& text = json.str();
  std::string filled;
  bool is_in_string = false;
  for (size_t i = 0; i < text.size(); ++i) {
    if (const auto placeholder =
            is_in_string ? MatchPlaceholder(text, i, !item.columns.empty()) : std::nullopt) {
      ABSL_ASSIGN_OR_RETURN(const std::string_view value, GetValue(item, placeholder->column));
      const std::string quoted = JsonText::Of(value).str();
      filled.append(quoted, 1, quoted.size() - 2);
      i += placeholder->size - 1;
      continue;
    }
    is_in_string ^= text[i] == '"';
    filled += text[i];
    if (text[i] == '\\') filled += text[++i];
  }
  return JsonText::Parse(filled);
}

absl::StatusOr<std::vector<std::string>> FillCommand(absl::Span<const std::string> argv,
                                                     const BatchItem& item, bool protect_scripts) {
  std::vector<std::string> filled(argv.begin(), argv.end());
  bool has_placeholder = false;
  for (size_t i = 0; i < argv.size(); ++i) {
    if (!HasPlaceholder(argv[i], !item.columns.empty())) continue;
    has_placeholder = true;
    ABSL_ASSIGN_OR_RETURN(filled[i], protect_scripts && IsInlineScript(argv, i)
                                         ? FillScript(argv[i], item)
                                         : FillPlaceholders(argv[i], item));
  }
  if (!has_placeholder)
    filled.append_range(item.columns.empty() ? std::vector{item.text} : item.columns);
  return filled;
}

absl::Status CheckCommandPlaceholders(absl::Span<const std::string> argv, bool has_columns) {
  for (size_t i = 0; i < argv.size(); ++i) {
    if (!HasPlaceholder(argv[i], has_columns) || !IsInlineScript(argv, i) ||
        ProtectScript(argv[i], has_columns))
      continue;
    return InvalidError(
        "this script could evaluate an item as shell syntax. Write \"$1\" in place of the "
        "placeholder, and pass the item as an argument:\n",
        "  baton exec --each -- sh -c '... \"$1\" ...' sh {}");
  }
  return absl::OkStatus();
}

}  // namespace baton::run

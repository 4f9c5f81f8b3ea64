// Rows of cells, as spreadsheets save them.
#pragma once

#include <ortolan/ortolan.h>

#include <ostream>

namespace ortolan::cli {

struct CsvRow {
  int64_t line;
  std::vector<std::string> cells;

  /// Up to the last cell that is not empty.
  size_t width() const;
};

/// Without empty ones at the end.
std::vector<std::string> lines_of(std::string_view text);

/// For a table of one column.
inline constexpr char kNoSeparator = '\0';

/// The one of `separators` that the most lines have, or the first of several that are equal in that.
char guess_separator(std::string_view text, std::string_view separators);

/// Empty rows at either end are left out.
std::vector<CsvRow> read_csv(std::string_view text, char separator);

/// One row for each index of the first axis, or for each map of a sequence. No text becomes a spreadsheet's formula.
void write_csv(const NamedTensor& value, std::ostream& out);
bool fits_csv(const Tensor& tensor);

}  // namespace ortolan::cli

// Rows of cells, as spreadsheets save them.
#pragma once

#include <ortolan/ortolan.h>

#include <ostream>

namespace ortolan::cli {

struct CsvRow {
  int64_t line;
  std::vector<std::string> cells;
};

struct Csv {
  char separator;
  std::vector<CsvRow> rows;  // But for empty ones.
};

std::string_view without_byte_order_mark(std::string_view text);

/// Cells are parted by the one of `separators` that the most lines have, or the first of several that are equal in
/// that.
Csv read_csv(std::string_view text, std::string_view separators);

/// One row for each index of the first axis, or for each map of a sequence. No text becomes a spreadsheet's formula.
void write_csv(const NamedTensor& value, std::ostream& out);
bool fits_csv(const Tensor& tensor);

}  // namespace ortolan::cli

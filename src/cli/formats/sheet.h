// Finding the table in a CSV file: its separator, its header and its rows of values.
#pragma once

#include "formats/csv.h"
#include "formats/fit_table.h"

namespace ortolan::cli {

class Sheet {
 public:
  /// Throws if the rows are ragged, or if it is in doubt whether the first is a header.
  Sheet(std::string_view text, std::span<const Port> ports, const TableOptions& options);

  char separator() const { return separator_; }
  bool has_header() const { return header_.has_value(); }

  /// Each has width() cells or more.
  const std::vector<CsvRow>& rows() const { return rows_; }
  size_t width() const { return width_; }

  /// Case does not count, and nor does which sign parts two words.
  std::optional<size_t> column_named(const std::string& name) const;

  /// Its name in quotes, or else its number.
  std::string label_of(size_t column) const;

  /// Whether it has no name, as an index that pandas wrote or an empty margin has none.
  bool is_unnamed(size_t column) const;

 private:
  char choose_separator(std::string_view text) const;
  bool names_a_column(const CsvRow& row) const;
  void drop_titles();
  bool starts_with_header() const;
  void measure_width();

  std::span<const Port> ports_;
  const TableOptions& options_;
  char separator_;
  std::vector<CsvRow> rows_;
  std::optional<CsvRow> header_;
  size_t width_ = 0;
};

/// Whether each item of the batch is more than one value.
bool takes_many_columns(const Port& port);

}  // namespace ortolan::cli

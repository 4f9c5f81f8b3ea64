#include "formats/sheet.h"

#include "formats/failure.h"
#include "formats/numerals.h"

namespace ortolan::cli {
namespace {

bool is_number(const std::string& cell) {
  return !cell.empty() && (parse_number(cell, '.') || parse_number(cell, ','));
}

bool has_number(const CsvRow& row) {
  return std::ranges::any_of(row.cells, is_number);
}

/// Exporters turn "Annual Income" into "Annual_Income".
bool is_like(std::string_view a, std::string_view b) {
  const auto fold = [](unsigned char code) {
    return code == ' ' || std::ispunct(code) != 0 ? '_' : std::tolower(code);
  };
  return std::ranges::equal(a, b, {}, fold, fold);
}

std::optional<size_t> find_name(const CsvRow& row, const std::string& name) {
  const bool is_exact = std::ranges::count(row.cells, name) > 0;
  const auto matches = [&](const std::string& cell) { return is_exact ? cell == name : is_like(cell, name); };
  const auto found = std::ranges::find_if(row.cells, matches);
  if (found == row.cells.end()) return std::nullopt;
  if (std::ranges::count_if(row.cells, matches) > 1) fail("line {} has the name '{}' twice", row.line, name);
  return found - row.cells.begin();
}

/// As pandas heads columns that have no names.
bool counts_from_zero(std::span<const std::string> cells) {
  for (size_t index = 0; index < cells.size(); ++index) {
    if (cells[index] != std::to_string(index)) return false;
  }
  return cells.size() > 1;
}

}  // namespace

bool takes_many_columns(const Port& port) {
  if (!port.dimensions || port.dimensions->empty()) return false;
  return std::any_of(port.dimensions->begin() + 1, port.dimensions->end(),
                     [](const Dimension& axis) { return axis.size > 1; });
}

Sheet::Sheet(std::string_view text, std::span<const Port> ports, const TableOptions& options)
    : ports_(ports), options_(options), separator_(choose_separator(text)), rows_(read_csv(text, separator_)) {
  // With several columns, even a row of missing values has its separators.
  std::erase_if(rows_, [&](const CsvRow& row) {
    return separator_ != kNoSeparator && row.cells.size() == 1 && row.width() == 0;
  });
  if (rows_.empty()) fail("it has no rows");
  std::vector<std::string>& top = rows_[0].cells;
  const bool has_numpys_mark = separator_ == ' ' && top[0] == "#" && rows_[0].width() > 1;
  if (has_numpys_mark) top.erase(top.begin());

  if (options.has_header != false) drop_titles();
  if (options.has_header ? *options.has_header : starts_with_header()) {
    header_ = std::move(rows_[0]);
    rows_.erase(rows_.begin());
  }
  if (rows_.empty()) fail("it has a header, but no rows of values");
  measure_width();
}

char Sheet::choose_separator(std::string_view text) const {
  if (options_.separator) return *options_.separator;
  // A semicolon comes before a comma, since it is used where the comma marks decimals. NumPy writes spaces.
  std::string separators = options_.decimal_mark == ',' ? "\t;|" : "\t;,|";
  if (std::ranges::count(ports_, DataType::String, &Port::type) == 0) separators += ' ';
  const char guess = guess_separator(text, separators);

  // Under a header of one name, a comma is a part of the value.
  const std::vector<CsvRow> top = read_csv(text.substr(0, text.find_first_of("\r\n\"")), guess);
  const bool has_one_name = !top.empty() && top[0].cells.size() == 1 && names_a_column(top[0]);
  return has_one_name && ports_.size() == 1 && !takes_many_columns(ports_[0]) ? kNoSeparator : guess;
}

bool Sheet::names_a_column(const CsvRow& row) const {
  const auto has = [&](const std::string& name) { return !is_number(name) && find_name(row, name); };
  return std::ranges::any_of(options_.columns, has) || std::ranges::any_of(ports_, has, &Port::name);
}

/// A title fills fewer cells than the table does. A first row of values that cannot be read is not one.
void Sheet::drop_titles() {
  const auto filled = [](const CsvRow& row) { return std::ssize(row.cells) - std::ranges::count(row.cells, ""); };
  const int64_t most = filled(*std::ranges::max_element(rows_, {}, filled));
  const auto is_title = [&](const CsvRow& row) {
    return filled(row) < most && filled(row) <= std::max<int64_t>(most / 2, 1) && !has_number(row) &&
           !names_a_column(row);
  };
  const auto first = std::ranges::find_if_not(rows_, is_title);
  const bool is_headed = !has_number(*first) || names_a_column(*first);
  if (is_headed || filled(rows_[0]) == 1) rows_.erase(rows_.begin(), first);
}

bool Sheet::starts_with_header() const {
  const CsvRow& top = rows_[0];
  if (names_a_column(top) || !options_.columns.empty()) return true;
  if (top.cells[0].empty() && counts_from_zero(std::span(top.cells).subspan(1))) return true;
  if (ports_[0].type == DataType::String || (counts_from_zero(top.cells) && rows_.size() > 1))
    fail("line {} names no input, so it may be a header or values; say --header or --no-header", top.line);
  return !has_number(top);
}

void Sheet::measure_width() {
  const CsvRow& first = header_ ? *header_ : rows_[0];
  width_ = first.width();
  for (const CsvRow& row : rows_) {
    if (!header_ && row.width() <= first.cells.size()) width_ = std::max(width_, row.width());
  }
  for (const CsvRow& row : rows_) {
    // A column of remarks may have no name, but then the header has its separator.
    if (row.cells.size() >= width_ && row.width() <= first.cells.size()) continue;
    fail("line {} has {} cells, but line {} has {}; text with a '{}' in it needs quotes, and --separator names another",
         row.line, std::max(row.width(), size_t{1}), first.line, width_, separator_);
  }
}

std::optional<size_t> Sheet::column_named(const std::string& name) const {
  return header_ ? find_name(*header_, name) : std::nullopt;
}

std::string Sheet::label_of(size_t column) const {
  return header_ && !header_->cells[column].empty() ? fmt::format("'{}'", header_->cells[column])
                                                    : std::to_string(column + 1);
}

bool Sheet::is_unnamed(size_t column) const {
  if (header_) return header_->cells[column].empty();
  return std::ranges::all_of(rows_, [&](const CsvRow& row) { return row.cells[column].empty(); });
}

}  // namespace ortolan::cli

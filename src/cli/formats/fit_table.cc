#include "formats/fit_table.h"

#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

#include "failure.h"
#include "formats/csv.h"
#include "formats/elements.h"
#include "formats/numerals.h"

namespace ortolan::cli {
namespace {

/// The columns that make one input.
struct Selection {
  const Port* port;
  std::vector<size_t> columns;
};

bool is_number(const std::string& cell) {
  return !cell.empty() && (parse_number(cell, '.') || parse_number(cell, ','));
}

bool is_same_name(std::string_view a, std::string_view b) {
  return std::ranges::equal(a, b, [](unsigned char x, unsigned char y) { return std::tolower(x) == std::tolower(y); });
}

/// As pandas heads columns that have no names.
bool counts_from_zero(std::span<const std::string> cells) {
  for (size_t index = 0; index < cells.size(); ++index) {
    if (cells[index] != std::to_string(index)) return false;
  }
  return cells.size() > 1;
}

size_t filled_width(const CsvRow& row) {
  size_t width = row.cells.size();
  while (row.cells[width - 1].empty()) --width;
  return width;
}

void require_utf8(const std::string& text) {
  try {
    nlohmann::json(text).dump();
  } catch (const nlohmann::json::exception&) {
    fail("'{}' is not text in UTF-8; save the file as 'CSV UTF-8'", text);
  }
}

/// A model takes a misspelt category for an unknown one without a word, so a few short texts are shown.
std::string categories_in(const Tensor& texts) {
  constexpr size_t kMostShown = 80;
  const std::set<std::string_view> distinct(texts.values<std::string>().begin(), texts.values<std::string>().end());
  const std::string listing = fmt::format(", with '{}'", fmt::join(distinct, "', '"));
  return listing.size() <= kMostShown ? listing : "";
}

class Sheet {
 public:
  Sheet(Csv csv, std::span<const Port> ports, const TableOptions& options)
      : csv_(std::move(csv)), ports_(ports), options_(options) {
    if (csv_.rows.empty()) fail("it has no rows of values");
    std::vector<std::string>& top = csv_.rows[0].cells;
    const bool has_numpys_mark = csv_.separator == ' ' && top[0] == "#" && filled_width(csv_.rows[0]) > 1;
    if (has_numpys_mark) top.erase(top.begin());
    const size_t first = first_data_row();
    if (first == csv_.rows.size()) fail("it has no rows of values");
    if (first > 0) header_ = &csv_.rows[first - 1];
    rows_ = std::span(csv_.rows).subspan(first);
    for (const CsvRow& row : rows_) width_ = std::max(width_, filled_width(row));
    if (header_ != nullptr && filled_width(*header_) > 1) width_ = std::max(width_, filled_width(*header_));
    for (const CsvRow& row : rows_) {
      if (row.cells.size() < width_)
        fail("line {} has {} cells, but the table has {} columns", row.line, row.cells.size(), width_);
    }
  }

  std::vector<Input> inputs() const {
    const std::vector<Selection> selections = select();
    const char mark = decimal_mark(selections);
    std::vector<Input> inputs;
    for (const Selection& selection : selections) inputs.push_back(read(selection, mark));
    return inputs;
  }

 private:
  static std::optional<size_t> find_column(const CsvRow& row, const std::string& name) {
    const auto matches = [&](const std::string& cell) { return is_same_name(cell, name); };
    const bool is_exact = std::ranges::count(row.cells, name) > 0;
    const auto found = is_exact ? std::ranges::find(row.cells, name) : std::ranges::find_if(row.cells, matches);
    if (found == row.cells.end()) return std::nullopt;
    if (std::ranges::count(row.cells, *found) > 1) fail("line {} has the name '{}' twice", row.line, *found);
    return found - row.cells.begin();
  }

  bool names_a_column(const CsvRow& row) const {
    if (!options_.columns.empty()) return find_column(row, options_.columns[0]).has_value();
    return std::ranges::any_of(ports_,
                               [&](const Port& port) { return !is_number(port.name) && find_column(row, port.name); });
  }

  /// After any titles and the header.
  size_t first_data_row() const {
    const std::vector<CsvRow>& rows = csv_.rows;
    if (options_.has_header == false) return 0;
    size_t first = 0;
    while (first < rows.size() && !std::ranges::any_of(rows[first].cells, is_number)) ++first;
    for (size_t index = std::min(first + 1, rows.size()); index > 0; --index) {
      const bool may_be_text = ports_[0].type == DataType::String && rows[index - 1].cells.size() == 1 && index > 1;
      if (!may_be_text && names_a_column(rows[index - 1])) return index;
    }
    if (ports_[0].type == DataType::String) first = 0;
    if (first > 0) return first;
    const std::span<const std::string> top = rows[0].cells;
    if (options_.has_header == true || (top[0].empty() && counts_from_zero(top.subspan(1)))) return 1;
    if (counts_from_zero(top) && rows.size() > 1)
      fail("line {} counts from 0, so it may be a header or values; say --header or --no-header", rows[0].line);
    return 0;
  }

  std::string name_of_column(size_t column) const {
    const bool has_name = header_ != nullptr && column < header_->cells.size() && !header_->cells[column].empty();
    return has_name ? fmt::format("'{}'", header_->cells[column]) : std::to_string(column + 1);
  }

  /// Leaves out an index, as pandas writes it, and an empty margin: columns at the left that have no name.
  std::vector<size_t> all_columns() const {
    const auto is_unnamed = [&](size_t column) {
      if (header_ != nullptr) return column < header_->cells.size() && header_->cells[column].empty();
      return std::ranges::all_of(rows_, [&](const CsvRow& row) { return row.cells[column].empty(); });
    };
    std::vector<size_t> columns;
    for (size_t column = 0; column < width_; ++column) {
      if (!columns.empty() || !is_unnamed(column)) columns.push_back(column);
    }
    return columns;
  }

  std::vector<Selection> select() const {
    const auto named = [&](const std::string& name) {
      return header_ != nullptr ? find_column(*header_, name) : std::nullopt;
    };
    std::vector<size_t> chosen;
    for (const std::string& name : options_.columns) {
      const std::optional<size_t> column = named(name);
      if (!column) fail("it has no column '{}'", name);
      chosen.push_back(*column);
    }
    if (!chosen.empty()) return {{ports_.data(), chosen}};

    std::vector<Selection> selections;
    for (const Port& port : ports_) {
      const std::optional<size_t> column = named(port.name);
      const bool takes_many = port.dimensions && port.dimensions->size() > 1 && port.dimensions->back().size > 1;
      if (column && !takes_many) selections.push_back({&port, {*column}});
    }
    return selections.empty() ? std::vector<Selection>{{ports_.data(), all_columns()}} : selections;
  }

  /// The first cell that only one of the marks can read decides.
  char decimal_mark(const std::vector<Selection>& selections) const {
    if (options_.decimal_mark) return *options_.decimal_mark;
    std::string doubt;
    for (const auto& [port, columns] : selections) {
      for (const CsvRow& row : port->type == DataType::String ? std::span<const CsvRow>() : rows_) {
        for (const size_t column : columns) {
          const std::string& cell = row.cells[column];
          if (cell.find_first_of(".,") == std::string::npos) continue;
          const bool takes_point = parse_number(cell, '.').has_value();
          if (takes_point != parse_number(cell, ',').has_value()) return takes_point ? '.' : ',';
          const bool is_usual = csv_.separator != ';' && cell.find(',') == std::string::npos;
          if (takes_point && !is_usual && doubt.empty()) doubt = fmt::format("'{}' on line {}", cell, row.line);
        }
      }
    }
    if (!doubt.empty()) fail("{} may have decimals or thousands; say --decimal . or --decimal ,", doubt);
    return '.';
  }

  /// Returns whether the value is missing.
  static bool add_cell(const std::string& cell, DataType type, char mark, Elements& elements) {
    const std::optional<Number> number = type == DataType::String ? std::nullopt : parse_number(cell, mark);
    if (!number) {
      require_utf8(cell);
      elements.add(cell);
      return false;
    }
    std::visit([&](auto value) { elements.add(value); }, *number);
    return std::holds_alternative<double>(*number) && std::isnan(std::get<double>(*number));
  }

  Input read(const Selection& selection, char mark) const {
    const auto& [port, columns] = selection;
    std::vector<std::string> names;
    for (const size_t column : columns) names.push_back(name_of_column(column));
    const Shape shape = shape_to_fit({std::ssize(rows_), std::ssize(columns)}, *port);
    if (!port->admits(shape)) {
      fail("it has {} rows of {} columns{}, but '{}' is {}", rows_.size(), columns.size(),
           header_ != nullptr ? fmt::format(" ({}; --columns chooses among them)", fmt::join(names, ", ")) : "",
           port->name, to_string(*port));
    }

    Elements elements(port->type);
    int64_t missing = 0;
    for (const CsvRow& row : rows_) {
      for (const size_t column : columns) {
        try {
          missing += add_cell(row.cells[column], port->type, mark, elements) ? 1 : 0;
        } catch (const std::runtime_error& error) {
          fail("line {}, column {}: {}", row.line, name_of_column(column), error.what());
        }
      }
    }
    const Tensor tensor = elements.to_tensor(shape);
    std::string how = fmt::format("lines {} to {}, ", rows_.front().line, rows_.back().line);
    how += names.size() == 1 ? "column " + names[0] : fmt::format("columns {} to {}", names.front(), names.back());
    if (port->type == DataType::String) how += categories_in(tensor);
    if (mark == ',') how += ", with decimal commas";
    if (missing > 0) how += fmt::format(", with NaN for {} missing", missing);
    return {port->name, tensor, how};
  }

  Csv csv_;
  std::span<const Port> ports_;
  const TableOptions& options_;
  const CsvRow* header_ = nullptr;
  std::span<const CsvRow> rows_;
  size_t width_ = 0;
};

}  // namespace

std::vector<Input> fit_table(std::string_view text, std::span<const Port> ports, const TableOptions& options) {
  // A semicolon comes before a comma, since it is used where the comma marks decimals. NumPy writes spaces.
  const bool has_text = std::ranges::count(ports, DataType::String, &Port::type) > 0;
  const std::string_view separators = has_text ? "\t;,|" : "\t;,| ";
  return Sheet(read_csv(text, separators), ports, options).inputs();
}

}  // namespace ortolan::cli

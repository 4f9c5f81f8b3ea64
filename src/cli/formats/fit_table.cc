#include "formats/fit_table.h"

#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

#include "formats/elements.h"
#include "formats/failure.h"
#include "formats/numerals.h"
#include "formats/sheet.h"

namespace ortolan::cli {
namespace {

/// The columns that make one input.
struct Selection {
  const Port* port;
  std::vector<size_t> columns;
};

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

/// But for unnamed ones at the left.
std::vector<size_t> all_columns(const Sheet& sheet) {
  std::vector<size_t> columns;
  for (size_t column = 0; column < sheet.width(); ++column) {
    if (!columns.empty() || !sheet.is_unnamed(column)) columns.push_back(column);
  }
  if (columns.empty()) fail("its header has no names");
  return columns;
}

std::string labels_of(const Sheet& sheet, const std::vector<size_t>& columns) {
  std::vector<std::string> labels;
  for (const size_t column : columns) labels.push_back(sheet.label_of(column));
  return fmt::format("{}", fmt::join(labels, ", "));
}

std::vector<Selection> select_columns(const Sheet& sheet, std::span<const Port> ports,
                                      const std::vector<std::string>& names) {
  std::vector<size_t> chosen;
  for (const std::string& name : names) {
    const std::optional<size_t> column = sheet.column_named(name);
    if (!column) fail("it has no column '{}', only {}", name, labels_of(sheet, all_columns(sheet)));
    chosen.push_back(*column);
  }
  if (!chosen.empty()) return {{ports.data(), chosen}};

  std::vector<Selection> selections;
  for (const Port& port : ports) {
    const std::optional<size_t> column = sheet.column_named(port.name);
    if (column && !takes_many_columns(port)) selections.push_back({&port, {*column}});
  }
  return selections.empty() ? std::vector<Selection>{{ports.data(), all_columns(sheet)}} : selections;
}

/// The first cell that only one of the marks can read decides.
char decimal_mark_of(const Sheet& sheet, const std::vector<Selection>& selections) {
  std::vector<size_t> columns;
  for (const Selection& selection : selections) {
    if (selection.port->type != DataType::String) std::ranges::copy(selection.columns, std::back_inserter(columns));
  }
  std::string doubt;
  for (const CsvRow& row : sheet.rows()) {
    for (const size_t column : columns) {
      const std::string& cell = row.cells[column];
      if (cell.find_first_of(".,") == std::string::npos) continue;
      const bool takes_point = parse_number(cell, '.').has_value();
      if (takes_point != parse_number(cell, ',').has_value()) return takes_point ? '.' : ',';
      const bool is_usual = sheet.separator() != ';' && cell.find(',') == std::string::npos;
      if (takes_point && !is_usual && doubt.empty()) doubt = fmt::format("'{}' on line {}", cell, row.line);
    }
  }
  if (!doubt.empty()) fail("{} may have decimals or thousands; say --decimal . or --decimal ,", doubt);
  return '.';
}

/// Returns whether the value is missing.
bool add_cell(const std::string& cell, DataType type, char mark, Elements& elements) {
  const std::optional<Number> number = type == DataType::String ? std::nullopt : parse_number(cell, mark);
  if (!number) {
    require_utf8(cell);
    elements.add(cell);
    return false;
  }
  std::visit([&](auto value) { elements.add(value); }, *number);
  return std::holds_alternative<double>(*number) && std::isnan(std::get<double>(*number));
}

Shape shape_for(const Sheet& sheet, const Selection& selection) {
  const auto& [port, columns] = selection;
  const Shape given{std::ssize(sheet.rows()), std::ssize(columns)};
  // A named column is one feature of many items, not the features of one.
  const bool is_one_feature = sheet.has_header() && columns.size() == 1 && takes_many_columns(*port);
  Shape shape = is_one_feature ? given : shape_to_fit(given, *port);
  if (port->admits(shape)) return shape;
  const std::string names =
      sheet.has_header() ? fmt::format(" ({}; --columns chooses among them)", labels_of(sheet, columns)) : "";
  fail("it has {} rows of {} columns{}, but '{}' is {}", given[0], given[1], names, port->name, to_string(*port));
}

Input read_selection(const Sheet& sheet, const Selection& selection, char mark) {
  const auto& [port, columns] = selection;
  const Shape shape = shape_for(sheet, selection);
  Elements elements(port->type);
  int64_t missing = 0;
  for (const CsvRow& row : sheet.rows()) {
    for (const size_t column : columns) {
      try {
        missing += add_cell(row.cells[column], port->type, mark, elements) ? 1 : 0;
      } catch (const std::runtime_error& error) {
        fail("line {}, column {}: {}", row.line, sheet.label_of(column), error.what());
      }
    }
  }
  const Tensor tensor = elements.to_tensor(shape);
  std::string how = fmt::format("lines {} to {}, ", sheet.rows().front().line, sheet.rows().back().line);
  how += columns.size() == 1
             ? "column " + sheet.label_of(columns[0])
             : fmt::format("columns {} to {}", sheet.label_of(columns.front()), sheet.label_of(columns.back()));
  if (port->type == DataType::String) how += categories_in(tensor);
  if (mark == ',' && port->type != DataType::String) how += ", with decimal commas";
  if (missing > 0) how += fmt::format(", with NaN for {} missing", missing);
  return {port->name, tensor, how};
}

}  // namespace

std::vector<Input> fit_table(std::string_view text, std::span<const Port> ports, const TableOptions& options) {
  const Sheet sheet(text, ports, options);
  const std::vector<Selection> selections = select_columns(sheet, ports, options.columns);
  const char mark = options.decimal_mark ? *options.decimal_mark : decimal_mark_of(sheet, selections);
  std::vector<Input> inputs;
  for (const Selection& selection : selections) inputs.push_back(read_selection(sheet, selection, mark));
  return inputs;
}

Input fit_lines(std::string_view text, const Port& port) {
  const std::vector<std::string> lines = lines_of(text);
  std::ranges::for_each(lines, require_utf8);
  return {port.name, Tensor(shape_to_fit({std::ssize(lines), 1}, port), lines), "a string from each line"};
}

}  // namespace ortolan::cli

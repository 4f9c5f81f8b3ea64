#include "report.h"

#include <fmt/format.h>

#include <span>

namespace ortolan::cli {
namespace {

std::string with_unit(double value, std::initializer_list<const char*> units) {
  const auto* unit = units.begin();
  for (; value >= 999.5 && unit + 1 < units.end(); ++unit) value /= 1000;
  const int decimals = unit == units.begin() || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
  return fmt::format("{:.{}f} {}", value, decimals, *unit);
}

std::string key_for(std::string title) {
  for (char& character : title) {
    const auto code = static_cast<unsigned char>(character);
    character = std::isalnum(code) != 0 ? static_cast<char>(std::tolower(code)) : '_';
  }
  return title;
}

struct Column {
  size_t index;
  size_t width = 0;
  bool has_numbers = false;
};

std::vector<Column> visible_columns(const Table& table) {
  std::vector<Column> columns;
  for (size_t index = 0; index < table.columns.size(); ++index) {
    Column column{index};
    for (const std::vector<Cell>& row : table.rows) {
      column.width = std::max(column.width, printable(row[index].text).size());
      column.has_numbers |= row[index].value.is_number();
    }
    if (column.width == 0) continue;
    if (table.shows_columns) column.width = std::max(column.width, table.columns[index].size());
    columns.push_back(column);
  }
  return columns;
}

void print_row(const std::vector<Cell>& row, std::span<const Column> columns) {
  while (!columns.empty() && row[columns.back().index].text.empty()) columns = columns.first(columns.size() - 1);
  for (const Column& column : columns) {
    const Cell& cell = row[column.index];
    const size_t width = &column == &columns.back() && !column.has_numbers ? 0 : column.width;
    print(fmt::format(fmt::runtime(column.has_numbers ? "  {:>{}}" : "  {:<{}}"), printable(cell.text), width),
          cell.style);
  }
  print_line();
}

}  // namespace

std::string to_text(const Json& value, int indent) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

Cell bytes_cell(int64_t bytes) {
  return {bytes, with_unit(static_cast<double>(bytes), {"bytes", "kB", "MB", "GB"})};
}

Cell seconds_cell(double seconds) {
  return {seconds, with_unit(seconds * 1e9, {"ns", "us", "ms", "s"})};
}

Cell operations_cell(double operations) {
  return {operations, with_unit(operations, {"FLOP", "kFLOP", "MFLOP", "GFLOP", "TFLOP"})};
}

void Table::print() const {
  const std::vector<Column> visible = visible_columns(*this);
  std::vector<Cell> heading;
  for (const std::string& column : columns) heading.emplace_back(nullptr, column, Style::Faint);
  if (shows_columns && !rows.empty()) print_row(heading, visible);
  for (const std::vector<Cell>& row : rows) print_row(row, visible);
}

Json Table::to_json() const {
  Json objects = Json::array();
  for (const std::vector<Cell>& row : rows) {
    Json& object = objects.emplace_back();
    for (size_t index = 0; index < columns.size(); ++index) object[key_for(columns[index])] = row[index].value;
  }
  return objects;
}

void Report::add(const std::string& title, const Fields& fields) {
  Json object = Json::object();
  Table table{.columns = {"name", "value"}, .shows_columns = false};
  for (const auto& [name, cell] : fields) {
    object[key_for(name)] = cell.value;
    if (!cell.text.empty())
      table.rows.push_back({Cell(nullptr, name, Style::Faint), Cell(nullptr, cell.text, cell.style)});
  }
  add(title, std::move(object), [&](const Json&) { table.print(); });
}

void Report::add(const std::string& title, const Table& table) {
  if (as_json_ || !table.rows.empty()) add(title, table.to_json(), [&](const Json&) { table.print(); });
}

void Report::add(const std::string& title, Json value, const std::function<void(const Json&)>& print_text) {
  if (!as_json_) {
    if (!parts_.empty()) print_line();
    print_line(title, Style::Title);
    print_text(value);
  }
  parts_[key_for(title)] = std::move(value);
}

void Report::finish() const {
  if (as_json_) print_verbatim(to_text(parts_, 2) + "\n");
}

}  // namespace ortolan::cli

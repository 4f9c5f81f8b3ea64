// What a command has to say, described once for both people and programs.
#pragma once

#include <nlohmann/json.hpp>

#include "terminal.h"

namespace ortolan::cli {

using Json = nlohmann::ordered_json;

/// Broken UTF-8 is replaced. A negative `indent` gives one line.
std::string to_text(const Json& value, int indent = -1);

struct Cell {
  Cell() = default;
  Cell(const std::string& text) : value(text), text(text) {}
  Cell(int64_t number) : value(number), text(std::to_string(number)) {}
  Cell(Json value, std::string text, Style style = Style::Plain)
      : value(std::move(value)), text(std::move(text)), style(style) {}

  Json value;
  std::string text;
  Style style = Style::Plain;
};

// With three significant digits and a fitting unit. In JSON they are plain bytes, seconds and operations.
Cell bytes_cell(int64_t bytes);
Cell seconds_cell(double seconds);
Cell operations_cell(double operations);

using Fields = std::vector<std::pair<std::string, Cell>>;

struct Table {
  std::vector<std::string> columns;
  std::vector<std::vector<Cell>> rows;
  bool shows_columns = true;

  /// Indented and aligned, with numbers to the right. A column without any text is left out.
  void print() const;
  Json to_json() const;
};

/// Prints each part as it is added; or with --json, one object at the end. A part's key is its title in snake case.
class Report {
 public:
  explicit Report(bool as_json) : as_json_(as_json) {}

  void add(const std::string& title, const Fields& fields);
  void add(const std::string& title, const Table& table);

  /// For a part whose text is more than a table.
  void add(const std::string& title, Json value, const std::function<void(const Json&)>& print_text);

  void finish() const;

 private:
  bool as_json_;
  Json parts_ = Json::object();
};

}  // namespace ortolan::cli

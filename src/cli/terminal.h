// Everything that the command prints. Text from a model is shown as text: it cannot send codes to the terminal.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace ortolan::cli {

void print_line(std::string_view line = "");
void print_error(std::string_view message);

/// Indented, aligned columns.
class Table {
 public:
  /// One letter for each column: 'l' or 'r' for the side to align it on.
  explicit Table(std::string_view alignment) : alignment_(alignment) {}

  void add(std::vector<std::string> cells);
  void print() const;

 private:
  std::string_view alignment_;
  std::vector<std::vector<std::string>> rows_;
};

/// With three significant digits and a fitting unit.
std::string format_bytes(int64_t bytes);
std::string format_seconds(double seconds);

}  // namespace ortolan::cli

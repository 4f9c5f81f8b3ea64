#include "terminal.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace ortolan::cli {
namespace {

std::string without_control_codes(std::string_view text, bool keeps_newlines = false) {
  std::string shown;
  for (const char character : text) {
    const auto code = static_cast<unsigned char>(character);
    const bool is_control = (code < 0x20 && !(keeps_newlines && code == '\n')) || code == 0x7f;
    shown += is_control ? fmt::format("\\x{:02x}", code) : std::string(1, character);
  }
  return shown;
}

std::string with_unit(double value, const std::array<const char*, 4>& units) {
  size_t unit = 0;
  for (; value >= 999.5 && unit + 1 < units.size(); ++unit) value /= 1000;
  const int decimals = unit == 0 || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;
  return fmt::format("{:.{}f} {}", value, decimals, units[unit]);
}

}  // namespace

void print_line(std::string_view line) {
  std::puts(without_control_codes(line).c_str());
}

void print_error(std::string_view message) {
  std::fflush(stdout);
  std::fprintf(stderr, "ortolan: %s\n", without_control_codes(message, true).c_str());
}

void Table::add(std::vector<std::string> cells) {
  for (std::string& cell : cells) cell = without_control_codes(cell);
  rows_.push_back(std::move(cells));
}

void Table::print() const {
  std::vector<size_t> widths(alignment_.size());
  for (const auto& row : rows_) {
    for (size_t column = 0; column < row.size(); ++column)
      widths[column] = std::max(widths[column], row[column].size());
  }
  for (const auto& row : rows_) {
    std::string line;
    for (size_t column = 0; column < row.size(); ++column) {
      line +=
          fmt::format(fmt::runtime(alignment_[column] == 'r' ? "  {:>{}}" : "  {:<{}}"), row[column], widths[column]);
    }
    print_line(line.substr(0, line.find_last_not_of(' ') + 1));
  }
}

std::string format_bytes(int64_t bytes) {
  return with_unit(static_cast<double>(bytes), {"bytes", "kB", "MB", "GB"});
}

std::string format_seconds(double seconds) {
  return with_unit(seconds * 1e9, {"ns", "us", "ms", "s"});
}

}  // namespace ortolan::cli

#pragma once

#include "formats/input.h"

namespace ortolan::cli {

/// What a CSV file may leave open.
struct TableOptions {
  std::optional<char> separator;
  std::optional<char> decimal_mark;
  std::optional<bool> has_header;
  std::vector<std::string> columns;
};

/// From a CSV file. Columns that have the names of ports go to those; if there are none, all go to the first port.
std::vector<Input> fit_table(std::string_view text, std::span<const Port> ports, const TableOptions& options);

/// From plain text: each line is one string.
Input fit_lines(std::string_view text, const Port& port);

}  // namespace ortolan::cli

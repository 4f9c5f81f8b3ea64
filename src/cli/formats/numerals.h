// Numbers as spreadsheets write them.
#pragma once

#include <optional>
#include <string_view>
#include <variant>

namespace ortolan::cli {

using Number = std::variant<int64_t, double>;

/// The other of point and comma may group thousands, and so may spaces. TRUE and FALSE are 1 and 0, and an empty cell
/// or a word such as "#N/A" is NaN. Absent if `text` is not a number with this decimal mark.
std::optional<Number> parse_number(std::string_view text, char decimal_mark);

}  // namespace ortolan::cli

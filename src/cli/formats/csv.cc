#include "formats/csv.h"

#include <algorithm>
#include <ranges>

#include "formats/failure.h"
#include "formats/json.h"

namespace ortolan::cli {
namespace {

constexpr std::string_view kDeclaration = "sep=";  // As Excel reads it.

std::string_view without_byte_order_mark(std::string_view text) {
  constexpr std::string_view kMark = "\xef\xbb\xbf";
  return text.substr(text.starts_with(kMark) ? kMark.size() : 0);
}

class CsvParser {
 public:
  CsvParser(std::string_view text, char separator) : rest_(text), ends_{separator, '\r', '\n'} {}

  bool is_done() const { return rest_.empty(); }
  bool lacks_quote() const { return lacks_quote_; }

  CsvRow read_row() {
    CsvRow row{line_++, {read_cell()}};
    while (skip({ends_.data(), 1})) row.cells.push_back(read_cell());
    // The first is from a file whose line ends were converted twice.
    for (const std::string_view end : {"\r\r\n", "\r\n", "\r", "\n"}) {
      if (skip(end)) break;
    }
    return row;
  }

 private:
  bool skip(std::string_view text) {
    const bool is_there = rest_.starts_with(text);
    if (is_there) rest_.remove_prefix(text.size());
    return is_there;
  }

  std::string_view take_until(size_t end) {
    const std::string_view taken = rest_.substr(0, end);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::string read_cell() {
    take_until(rest_.find_first_not_of(' '));
    std::string cell;
    // A doubled quote within quotes reads as two quoted parts in a row.
    for (bool is_first = true; skip("\""); is_first = false) {
      const std::string_view part = take_until(rest_.find('"'));
      lacks_quote_ = !skip("\"");
      cell.append(is_first ? "" : "\"").append(part);
      line_ += std::ranges::count(part, '\n');
    }
    const std::string_view bare = take_until(rest_.find_first_of(ends_));
    return cell.append(bare.substr(0, bare.find_last_not_of(' ') + 1));
  }

  std::string_view rest_;
  std::string ends_;
  int64_t line_ = 1;
  bool lacks_quote_ = false;
};

std::string cell_for(const nlohmann::ordered_json& value, bool is_text) {
  if (!value.is_string()) return value.is_null() ? "" : value.dump();
  if (!is_text) return value;
  const auto& text = value.get_ref<const std::string&>();
  std::string cell = text.find_first_of("=+-@\t\r") == 0 ? "\"'" : "\"";
  for (const char character : text) cell.append(character == '"' ? 2 : 1, character);
  return cell + '"';
}

void write_rows(const Tensor& tensor, int64_t width, std::ostream& out) {
  int64_t count = 0;
  for (const auto& value : flat_json_of(tensor))
    out << cell_for(value, tensor.type() == DataType::String) << (++count % width == 0 ? '\n' : ',');
}

}  // namespace

size_t CsvRow::width() const {
  size_t count = cells.size();
  while (count > 0 && cells[count - 1].empty()) --count;
  return count;
}

char guess_separator(std::string_view text, std::string_view separators) {
  constexpr int kRowsTried = 100;
  text = without_byte_order_mark(text);
  if (text.starts_with(kDeclaration) && text.size() > kDeclaration.size()) return text[kDeclaration.size()];
  const auto rows_with = [&](char separator) {
    CsvParser parser(text, separator);
    int count = 0;
    bool last_has_it = false;
    for (int row = 0; row < kRowsTried && !parser.is_done(); ++row) {
      const CsvRow next = parser.read_row();
      count += next.cells.size() > 1 ? 1 : 0;
      if (next.width() > 0) last_has_it = next.cells.size() > 1;
    }
    // A space in a header does not make a table of two columns.
    return separator == ' ' && !last_has_it ? 0 : count;
  };
  const char best = *std::ranges::max_element(separators, {}, rows_with);
  return rows_with(best) > 0 ? best : kNoSeparator;
}

std::vector<CsvRow> read_csv(std::string_view text, char separator) {
  if (text.find('\0') != std::string_view::npos) fail("it is not text in UTF-8; save it as 'CSV UTF-8'");
  text = without_byte_order_mark(text);
  CsvParser parser(text, separator);
  if (text.starts_with(kDeclaration)) parser.read_row();
  std::vector<CsvRow> rows;
  while (!parser.is_done()) {
    CsvRow row = parser.read_row();
    if (parser.lacks_quote()) fail("a quote on line {} is never closed", row.line);
    if (!rows.empty() || row.width() > 0) rows.push_back(std::move(row));
  }
  while (!rows.empty() && rows.back().width() == 0) rows.pop_back();
  return rows;
}

std::vector<std::string> lines_of(std::string_view text) {
  std::vector<std::string> lines;
  for (const auto piece : std::views::split(without_byte_order_mark(text), '\n')) {
    const std::string_view line(piece.begin(), piece.end());
    lines.emplace_back(line.substr(0, line.find('\r')));
  }
  while (!lines.empty() && lines.back().empty()) lines.pop_back();
  return lines;
}

bool fits_csv(const Tensor& tensor) {
  if (tensor.type() != DataType::Sequence) return tensor && tensor.type() != DataType::Map;
  const auto is_like_first = [&](const Tensor& item) {
    return item.type() == DataType::Map && flat_json_of(item.items()[0]) == flat_json_of(tensor.items()[0].items()[0]);
  };
  return !tensor.items().empty() && std::ranges::all_of(tensor.items(), is_like_first);
}

void write_csv(const NamedTensor& value, std::ostream& out) {
  const Tensor& tensor = value.tensor;
  if (tensor.type() == DataType::Sequence) {
    const Tensor& keys = tensor.items()[0].items()[0];
    write_rows(keys.cast(DataType::String), keys.element_count(), out);
    for (const Tensor& map : tensor.items()) write_rows(map.items()[1], keys.element_count(), out);
    return;
  }
  const int64_t width =
      tensor.rank() < 2 || tensor.element_count() == 0 ? 1 : tensor.element_count() / tensor.shape()[0];
  std::vector<std::string> names;
  for (int64_t column = 0; column < width; ++column)
    names.push_back(width == 1 ? value.name : fmt::format("{}_{}", value.name, column));
  write_rows(Tensor({width}, names), width, out);
  write_rows(tensor, width, out);
}

}  // namespace ortolan::cli

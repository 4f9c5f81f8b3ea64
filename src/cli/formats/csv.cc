#include "formats/csv.h"

#include <algorithm>

#include "failure.h"
#include "formats/json.h"

namespace ortolan::cli {
namespace {

class CsvParser {
 public:
  CsvParser(std::string_view text, char separator) : rest_(text), ends_{separator, '\r', '\n'} {}

  bool is_done() const { return rest_.empty(); }
  bool lacks_quote() const { return lacks_quote_; }

  CsvRow read_row() {
    CsvRow row{line_++, {read_cell()}};
    while (skip({ends_.data(), 1})) row.cells.push_back(read_cell());
    skip("\r");
    skip("\n");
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

char choose_separator(std::string_view text, std::string_view separators) {
  constexpr int kRowsTried = 100;
  const auto rows_with = [&](char separator) {
    CsvParser parser(text, separator);
    int count = 0;
    for (int row = 0; row < kRowsTried && !parser.is_done(); ++row) count += parser.read_row().cells.size() > 1 ? 1 : 0;
    return count;
  };
  return *std::ranges::max_element(separators, {}, rows_with);
}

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

std::string_view without_byte_order_mark(std::string_view text) {
  constexpr std::string_view kMark = "\xef\xbb\xbf";
  return text.substr(text.starts_with(kMark) ? kMark.size() : 0);
}

Csv read_csv(std::string_view text, std::string_view separators) {
  constexpr std::string_view kDeclaration = "sep=";
  if (text.find('\0') != std::string_view::npos) fail("it is not text in UTF-8; save it as 'CSV UTF-8'");
  text = without_byte_order_mark(text);
  const bool is_declared = text.starts_with(kDeclaration) && text.size() > kDeclaration.size();
  Csv csv{is_declared ? text[kDeclaration.size()] : choose_separator(text, separators)};
  CsvParser parser(text, csv.separator);
  if (is_declared) parser.read_row();
  while (!parser.is_done()) {
    CsvRow row = parser.read_row();
    if (parser.lacks_quote()) fail("a quote on line {} is never closed", row.line);
    if (!std::ranges::all_of(row.cells, &std::string::empty)) csv.rows.push_back(std::move(row));
  }
  return csv;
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

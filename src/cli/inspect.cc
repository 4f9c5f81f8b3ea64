#include <fmt/format.h>
#include <fmt/ranges.h>

#include "commands.h"
#include "terminal.h"

namespace ortolan::cli {
namespace {

void print_section(std::string_view title, const Table& table) {
  print_line();
  print_line(title);
  table.print();
}

Table table_of(const std::vector<Port>& ports) {
  Table table("ll");
  for (const Port& port : ports) table.add({port.name, to_string(port)});
  return table;
}

std::string shortened(const std::string& text) {
  constexpr size_t kLongest = 100;
  if (text.size() <= kLongest) return text;
  size_t end = kLongest;
  while (end > 0 && (text[end] & 0xc0) == 0x80) --end;  // Not within a UTF-8 character.
  return fmt::format("{}... ({})", text.substr(0, end), format_bytes(std::ssize(text)));
}

Table table_of(const Metadata& metadata) {
  std::vector<std::string> opsets;
  for (const auto& [domain, version] : metadata.opsets)
    opsets.push_back(fmt::format("{} {}", domain.empty() ? "ai.onnx" : domain, version));

  Table table("ll");
  if (!metadata.producer.empty())
    table.add({"producer", shortened(metadata.producer + " " + metadata.producer_version)});
  if (!metadata.graph_name.empty()) table.add({"graph", shortened(metadata.graph_name)});
  if (!metadata.description.empty()) table.add({"description", shortened(metadata.description)});
  table.add({"format", fmt::format("IR {}; {}", metadata.ir_version, fmt::join(opsets, ", "))});
  table.add({"weights", format_bytes(metadata.weight_bytes)});
  for (const auto& [key, value] : metadata.custom) table.add({shortened(key), shortened(value)});
  return table;
}

}  // namespace

void inspect(const Request& request) {
  const Model model = load(request);
  print_line(request.model);
  table_of(model.metadata()).print();
  print_section("Inputs", table_of(model.inputs()));
  print_section("Outputs", table_of(model.outputs()));

  const auto& by_name = model.metadata().operator_counts;
  std::vector<std::pair<std::string, int64_t>> counts(by_name.begin(), by_name.end());
  std::ranges::sort(
      counts, [](const auto& a, const auto& b) { return std::tie(b.second, a.first) < std::tie(a.second, b.first); });
  Table operators("rl");
  for (const auto& [type, count] : counts) operators.add({std::to_string(count), type});
  print_section("Operators", operators);
}

}  // namespace ortolan::cli

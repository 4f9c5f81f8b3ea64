#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <fstream>
#include <numeric>
#include <set>

#include "inputs.h"
#include "npy.h"
#include "terminal.h"

namespace ortolan::cli {
namespace {

void print_largest(std::span<const double> scores) {
  constexpr int64_t kShown = 5;
  std::vector<size_t> order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  std::erase_if(order, [&](size_t index) { return std::isnan(scores[index]); });
  const int64_t count = std::min(kShown, std::ssize(order));
  std::partial_sort(order.begin(), order.begin() + count, order.end(),
                    [&](size_t a, size_t b) { return std::pair(scores[b], a) < std::pair(scores[a], b); });

  Table table("rl");
  table.add({"index", "largest values"});
  for (const size_t index : std::span(order).first(count))
    table.add({std::to_string(index), fmt::format("{:.6g}", scores[index])});
  table.print();
}

void print_statistics(std::span<const double> values) {
  double low = INFINITY;
  double high = -low;
  double sum = 0;
  int64_t nans = 0;
  for (const double value : values) {
    low = std::fmin(low, value);
    high = std::fmax(high, value);
    sum += std::isnan(value) ? 0 : value;
    nans += std::isnan(value) ? 1 : 0;
  }
  const int64_t numbers = std::ssize(values) - nans;
  if (numbers > 0)
    print_line(fmt::format("  min {:.6g}, mean {:.6g}, max {:.6g}", low, sum / static_cast<double>(numbers), high));
  if (nans > 0) print_line(fmt::format("  {} of {} values are NaN", nans, values.size()));
}

constexpr int64_t kFewValues = 8;

/// The first few elements, or entries of a map.
std::string first_elements(const Tensor& tensor) {
  const bool is_map = tensor.type() == DataType::Map;
  const Tensor texts = (is_map ? tensor.items()[0] : tensor).cast(DataType::String);
  const Tensor mapped = is_map ? tensor.items()[1].cast(DataType::String) : Tensor();
  std::vector<std::string> shown;
  for (int64_t index = 0; index < std::min(texts.element_count(), kFewValues); ++index) {
    shown.push_back(texts.values<std::string>()[index] + (is_map ? ": " + mapped.values<std::string>()[index] : ""));
  }
  return fmt::format("{}{}", fmt::join(shown, ", "), texts.element_count() > kFewValues ? ", ..." : "");
}

void print_summary(const std::string& name, const Tensor& tensor) {
  print_line(fmt::format("{}: {}", name, to_string(tensor)));
  if (!tensor) return;
  if (tensor.type() == DataType::Sequence) {
    for (int64_t index = 0; index < std::min(tensor.element_count(), kFewValues); ++index)
      print_summary(fmt::format("{}[{}]", name, index), tensor.items()[index]);
  } else if (tensor.element_count() <= kFewValues || tensor.type() == DataType::String) {
    print_line("  " + first_elements(tensor));
  } else {
    const Tensor converted = tensor.cast(DataType::Float64);
    print_statistics(converted.values<double>());
    if (std::ranges::count(tensor.shape(), tensor.element_count()) == 1) print_largest(converted.values<double>());
  }
}

/// A name from the model may hold anything, such as "../x".
std::string file_name_for(std::string name, std::set<std::string>& taken) {
  constexpr size_t kLongest = 200;
  name.resize(std::min(name.size(), kLongest));
  std::ranges::replace_if(
      name, [](unsigned char character) { return std::isalnum(character) == 0 && character != '-'; }, '_');
  std::string distinct = name;
  for (int number = 2; distinct.empty() || !taken.insert(distinct).second; ++number)
    distinct = fmt::format("{}_{}", name, number);
  return distinct + ".npy";
}

/// The file appears whole or not at all.
void save(const Tensor& tensor, const std::filesystem::path& path) {
  const std::filesystem::path partial = path.string() + ".partial";
  std::ofstream file(partial, std::ios::binary);
  write_npy(tensor, file);
  file.close();
  if (!file) {
    const std::string cause = std::generic_category().message(errno);
    std::filesystem::remove(partial);
    throw std::runtime_error(fmt::format("cannot write '{}': {}", path.string(), cause));
  }
  std::filesystem::rename(partial, path);
  print_line(fmt::format("  saved as {}", path.string()));
}

}  // namespace

void run(const Request& request) {
  const Model model = load(request);
  const Outputs outputs = run_once(request, model, read_inputs(model, request));
  const std::filesystem::path folder = request.output_folder;
  if (!folder.empty()) std::filesystem::create_directories(folder);
  std::set<std::string> taken;
  for (const NamedTensor& output : outputs) {
    print_line();
    print_summary(output.name, output.tensor);
    if (folder.empty()) continue;
    if (fits_npy(output.tensor)) {
      save(output.tensor, folder / file_name_for(output.name, taken));
    } else {
      print_line("  not saved: only numbers go into a .npy file");
    }
  }
}

}  // namespace ortolan::cli

#include "comparison.h"

#include <fmt/format.h>

#include <cmath>

#include "formats/elements.h"

namespace ortolan::cli {
namespace {

bool has_items(const Tensor& tensor) {
  return tensor.type() == DataType::Sequence || tensor.type() == DataType::Map;
}

std::string place_of(int64_t index, const Shape& shape) {
  Shape place = shape;
  for (size_t axis = shape.size(); axis-- > 0; index /= shape[axis]) place[axis] = index % shape[axis];
  return to_string(place);
}

template <class T>
Difference compare_exactly(const Tensor& got, const Tensor& wanted) {
  const Tensor a = got.cast(data_type_of<T>());
  const Tensor b = wanted.cast(data_type_of<T>());
  const auto [first, other] = std::ranges::mismatch(a.values<T>(), b.values<T>());
  if (first == a.values<T>().end()) return {};
  return {INFINITY,
          fmt::format("{} for {} at {}", *first, *other, place_of(first - a.values<T>().begin(), got.shape()))};
}

double typical_size(std::span<const double> values) {
  double sum = 0;
  for (const double value : values) sum += std::isfinite(value) ? std::fabs(value) : 0;
  return sum / static_cast<double>(values.size());
}

double error_of(double got, double wanted, double typical) {
  if (got == wanted || (std::isnan(got) && std::isnan(wanted))) return 0;
  if (!std::isfinite(got) || !std::isfinite(wanted)) return INFINITY;
  return std::fabs(got - wanted) / (std::fabs(wanted) + (typical > 0 ? typical : 1));
}

Difference compare_numbers(const Tensor& got, const Tensor& wanted) {
  const Tensor a = got.cast(DataType::Float64);
  const Tensor b = wanted.cast(DataType::Float64);
  const std::span got_values = a.values<double>();
  const std::span wanted_values = b.values<double>();
  const double typical = typical_size(wanted_values);
  double largest = 0;
  int64_t worst = 0;
  for (int64_t index = 0; index < std::ssize(got_values); ++index) {
    const double error = error_of(got_values[index], wanted_values[index], typical);
    if (error > largest) worst = index;
    largest = std::max(largest, error);
  }
  if (largest == 0) return {};
  return {largest, fmt::format("{:.8g} for {:.8g} at {}", got_values[worst], wanted_values[worst],
                               place_of(worst, got.shape()))};
}

}  // namespace

Difference compare(const Tensor& got, const Tensor& wanted) {
  // A .npy file holds a narrow float as float32.
  const bool is_same_kind = got.type() == wanted.type() || (is_real(got.type()) && is_real(wanted.type()));
  if (!is_same_kind || got.shape() != wanted.shape())
    return {INFINITY, fmt::format("{} for {}", to_string(got), to_string(wanted))};
  if (!got) return {};
  if (got.type() == DataType::String) return compare_exactly<std::string>(got, wanted);
  if (is_real(got.type()) || (size_of(got.type()) == 1 && got.type() != DataType::Bool))
    return compare_numbers(got, wanted);
  if (!has_items(got)) return compare_exactly<int64_t>(got, wanted);

  Difference worst;
  for (size_t index = 0; index < got.items().size(); ++index) {
    const Difference item = compare(got.items()[index], wanted.items()[index]);
    if (item.error > worst.error) worst = {item.error, fmt::format("{} of item {}", item.where, index)};
  }
  return worst;
}

bool has_nan(const Tensor& tensor) {
  if (has_items(tensor)) return std::ranges::any_of(tensor.items(), has_nan);
  if (!is_real(tensor.type())) return false;
  const Tensor values = tensor.cast(DataType::Float32);
  return std::ranges::any_of(values.values<float>(), [](float value) { return std::isnan(value); });
}

}  // namespace ortolan::cli

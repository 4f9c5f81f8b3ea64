#include "formats/elements.h"

#include <cmath>
#include <numeric>

#include "formats/failure.h"

namespace ortolan::cli {
namespace {

int64_t count_of(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
}

std::vector<int64_t> without_ones(const Shape& shape) {
  std::vector<int64_t> sizes(shape.begin(), shape.end());
  std::erase(sizes, 1);
  return sizes;
}

bool holds(DataType type, int64_t number) {
  if (type == DataType::Bool) return number == 0 || number == 1;
  const bool is_signed = !name_of(type).starts_with('u');
  if (size_of(type) == sizeof number) return is_signed || number >= 0;
  const int64_t span = int64_t{1} << (8 * size_of(type));
  return is_signed ? number >= -span / 2 && number < span / 2 : number >= 0 && number < span;
}

/// The port's shape for `count` values, if its last free axis can take what the fixed ones leave.
std::optional<Shape> filled_with(int64_t count, const std::vector<Dimension>& dimensions) {
  Shape shape;
  std::optional<size_t> last_free;
  for (const Dimension& dimension : dimensions) {
    if (!dimension.size) last_free = shape.size();
    shape.push_back(dimension.size.value_or(1));
  }
  for (const int64_t size : shape) {
    if (size == 0 || count % size != 0) return std::nullopt;
    count /= size;
  }
  if (last_free) shape[*last_free] = count;
  return last_free || count == 1 ? std::optional(shape) : std::nullopt;
}

}  // namespace

bool is_real(DataType type) {
  return name_of(type).find("float") != std::string_view::npos;
}

Elements::Elements(DataType type) : type_(type), is_real_(is_real(type)) {
  if (type == DataType::Sequence || type == DataType::Map) fail("a {} cannot be read from it", name_of(type));
}

void Elements::add(int64_t number) {
  if (is_real_) return add(static_cast<double>(number));
  if (type_ == DataType::String) return add(std::to_string(number));
  if (!holds(type_, number)) fail("{} does not fit in {}", number, name_of(type_));
  integers_.push_back(number);
}

void Elements::add(double number) {
  constexpr double kLargestExact = int64_t{1} << 53;
  if (is_real_) return reals_.push_back(number);
  if (std::isnan(number)) fail("a value is missing, and {} has no NaN", name_of(type_));
  if (number != std::round(number) || std::fabs(number) > kLargestExact)
    fail("{} is not exactly a value of {}", number, name_of(type_));
  add(static_cast<int64_t>(number));
}

void Elements::add(std::string text) {
  if (is_real_ && (text == "Infinity" || text == "-Infinity")) return add(text[0] == '-' ? -HUGE_VAL : HUGE_VAL);
  if (type_ != DataType::String) fail("'{}' is not a number", text);
  texts_.push_back(std::move(text));
}

Tensor Elements::to_tensor(const Shape& shape) const {
  if (type_ == DataType::String) return {shape, texts_};
  return (is_real_ ? Tensor::view(shape, reals_) : Tensor::view(shape, integers_)).cast(type_).clone();
}

Shape shape_to_fit(const Shape& shape, const Port& port) {
  if (!port.dimensions || port.admits(shape)) return shape;
  const std::vector<Dimension>& dimensions = *port.dimensions;
  Shape batched = shape;
  batched.insert(0, 1);
  if (port.admits(batched)) return batched;

  // Only rows and lists are folded: deeper nesting says which axis is which.
  const bool is_list = shape.size() < 2 || (shape.size() == 2 && shape[1] == 1);
  if (is_list) {
    const Shape filled = filled_with(count_of(shape), dimensions).value_or(shape);
    const bool guesses_rows =
        !filled.empty() && filled[0] > 1 && filled[0] < count_of(shape) && !dimensions.empty() && !dimensions[0].size;
    return guesses_rows ? shape : filled;
  }
  if (shape.size() > 2 || dimensions.empty()) return shape;
  if (std::optional<Shape> rows = filled_with(shape[1], {dimensions.begin() + 1, dimensions.end()})) {
    rows->insert(0, shape[0]);
    return *rows;
  }
  const std::optional<Shape> whole = filled_with(count_of(shape), dimensions);
  return whole && without_ones(*whole) == without_ones(shape) ? *whole : shape;
}

}  // namespace ortolan::cli

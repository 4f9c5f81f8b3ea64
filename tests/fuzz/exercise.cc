#include <ortolan/ortolan.h>

#include <cmath>
#include <random>

#include "base/view.h"
#include "fuzzing.h"

namespace ortolan::fuzzing {
namespace {

Shape shape_for(const Port& port, int64_t free_size) {
  if (!port.dimensions) return {2, free_size};
  Shape shape;
  for (const Dimension& dimension : *port.dimensions) shape.push_back(dimension.size.value_or(free_size));
  return shape;
}

Tensor input_for(const Port& port, int64_t free_size, std::minstd_rand& random) {
  if (port.is_optional && random() % 2 == 0) return {};
  if (port.type == DataType::Sequence)
    return Tensor::sequence({input_for(port.parts[0], free_size, random), input_for(port.parts[0], 2, random)});
  if (port.type == DataType::Map) {
    const auto list = [](DataType type) { return Tensor({2}, {0, 1}).cast(type); };
    return Tensor::map(list(port.parts[0].type), list(port.parts[1].type));
  }

  constexpr size_t kMostBytes = 1 << 18;
  constexpr std::array kOddValues{-1.0f, 0.5f, 100.0f, 3e9f, -1e19f, INFINITY, NAN};
  const Shape shape = shape_for(port, free_size);
  if (checked_byte_count(DataType::Float32, shape) > kMostBytes) throw Error(ErrorKind::OutOfMemory, "too slow to try");
  Tensor tensor = Tensor::uninitialized(DataType::Float32, shape);
  const bool is_odd = random() % 4 == 0;
  for (float& value : tensor.mutable_values<float>())
    value = is_odd && random() % 2 == 0 ? kOddValues[random() % kOddValues.size()] : static_cast<float>(random() % 3);
  return tensor.cast(port.type);
}

}  // namespace

bool load_and_run(std::string_view bytes) {
  std::minstd_rand random(std::hash<std::string_view>()(bytes));
  bool has_run = false;
  try {
    const Model model =
        Model::from_bytes(std::as_bytes(std::span(bytes)), {.threads = 1, .rewrite = random() % 4 != 0});
    for (const int64_t free_size : {3, static_cast<int>(random() % 9)}) {
      std::vector<NamedTensor> inputs;
      for (const Port& port : model.inputs()) inputs.push_back({port.name, input_for(port, free_size, random)});
      model.run(inputs, {}, {.timeout = std::chrono::milliseconds(50), .memory_limit = 16 << 20});
      has_run = true;
    }
  } catch (const Error&) {
    return has_run;
  }
  return has_run;
}

}  // namespace ortolan::fuzzing

#include "ops/shape_queries.h"

#include "ops/operators.h"

namespace ortolan {
namespace {

class ShapeOf final : public ShapeQuery {
 public:
  explicit ShapeOf(const Attributes& attributes)
      : start_(attributes.wide_integer("start", 0)), end_(attributes.wide_integer("end", INT64_MAX)) {}

  void infer_shapes(Inference& node) const override { node.set_shape({std::ssize(chosen_axes(node))}); }
  std::optional<Dims> infer_contents(const Inference& node) const override { return chosen_axes(node); }

 private:
  Dims chosen_axes(const Inputs& node) const {
    const Dims& shape = node.shape(0);
    const int64_t rank = std::ssize(shape);
    const auto position = [&](int64_t axis) { return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank); };
    return {shape.begin() + position(start_), shape.begin() + std::max(position(start_), position(end_))};
  }

  int64_t start_;
  int64_t end_;
};

class SizeOf final : public ShapeQuery {
 public:
  void infer_shapes(Inference& node) const override { node.set_shape({}); }
  std::optional<Dims> infer_contents(const Inference& node) const override { return Dims{product(node.shape(0))}; }
};

}  // namespace

void ShapeQuery::bind(Binder& binder) const {
  binder.add_step(
      [numbers = to_shape(infer_contents(binder.node()).value_or(Dims())), &out = binder.dense_output()](Threads) {
        IndexTypes::With<bool>::visit(out.type, [&]<class T>() {
          std::ranges::transform(numbers, out.as<T>(), [](int64_t number) { return static_cast<T>(number); });
        });
      });
}

std::optional<Dims> ShapeExpressions::infer_contents(const Inference& node) const {
  const auto size_of_symbol = [&](int symbol) {
    const Binding& binding = *std::ranges::find(bindings_, symbol, &Binding::symbol);
    return node.shape(binding.input)[binding.axis].number();
  };
  Dims numbers;
  for (const Dim& expression : expressions_) numbers.push_back(expression.evaluate(size_of_symbol));
  return numbers;
}

void add_shape_queries(Registry& registry) {
  registry.add<ShapeOf>("Shape", 1);
  registry.add<SizeOf>("Size", 1);
}

}  // namespace ortolan

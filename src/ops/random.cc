// Each random number is a hash of the seed and of its place in the node's stream, so threads cannot change it. As in
// other engines, a node with a seed gives the same sequence of results in every session, not the same result each run.
#include <atomic>
#include <numbers>
#include <random>

#include "base/convert.h"
#include "graph/binder.h"
#include "ops/compose.h"
#include "ops/operators.h"

namespace ortolan {
namespace {

/// Uniform numbers in [0, 1), of the shape in its input.
class UnitNoise final : public Operator {
 public:
  UnitNoise(DataType type, uint64_t seed) : type_(type), seed_(mix(seed)) {}

  bool is_foldable() const override { return false; }
  void infer_types(Inference& node) const override { node.set_type(type_); }

  void infer_shapes(Inference& node) const override {
    if (const std::optional<Dims> shape = node.dims(0)) node.set_shape(*shape);
  }

  void bind(Binder& binder) const override {
    binder.add_step([this, &out = binder.dense_output()](Threads threads) {
      const uint64_t start = drawn_.fetch_add(element_count(out.shape));
      threads.for_ranges(element_count(out.shape), 4, [&](int64_t first, int64_t last) {
        Floats::visit(out.type, [&]<class T>() {
          constexpr int kDigits = std::numeric_limits<T>::digits;
          for (int64_t i = first; i < last; ++i) {
            const auto whole = static_cast<int64_t>(mix(seed_ + (start + i) * kGoldenGap) >> (64 - kDigits));
            out.as<T>()[i] = static_cast<T>(whole) / static_cast<T>(int64_t{1} << kDigits);
          }
        });
      });
    });
  }

 private:
  // The constants of Steele, Lea and Flood's SplitMix64.
  static constexpr uint64_t kGoldenGap = 0x9e3779b97f4a7c15;

  static uint64_t mix(uint64_t bits) {
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
  }

  DataType type_;
  uint64_t seed_;
  mutable std::atomic<uint64_t> drawn_ = 0;
};

/// As float64 if `type` is that, else as float32. `stream` tells apart the noises of one node.
Expr unit_noise(Builder& node, const Expr& shape, DataType type, uint64_t stream = 0) {
  const Attribute* given = node.attributes().find_any("seed");
  const uint64_t seed =
      given != nullptr ? std::bit_cast<uint64_t>(doubles_of(tensor_of(*given)).at(0)) : std::random_device()();
  return node.add(std::make_shared<UnitNoise>(type == DataType::Float64 ? type : DataType::Float32, seed + stream),
                  {shape})[0];
}

Expr uniform(Builder& node, const Expr& shape, DataType type) {
  const double low = node.attributes().real("low", 0);
  return unit_noise(node, shape, type) * (node.attributes().real("high", 1) - low) + low;
}

/// By the method of Box and Muller.
Expr normal(Builder& node, const Expr& shape, DataType type) {
  const Expr radius = op("Sqrt", {op("Log", {1 - unit_noise(node, shape, type)}) * -2});
  const Expr angle = unit_noise(node, shape, type, 1) * (2 * std::numbers::pi);
  return radius * op("Cos", {angle}) * node.attributes().real("scale", 1) + node.attributes().real("mean", 0);
}

void add_distribution(Registry& registry, const std::string& name, Expr (*draw)(Builder&, const Expr&, DataType)) {
  const auto composition = [draw](Builder& node) {
    const Expr like = node.input(0);
    const DataType type = node.attributes().data_type("dtype", like ? like.type() : DataType::Float32);
    node.set_output(cast(
        draw(node, like ? shape_of(like) : list_of(node, {node.attributes().required<Ints>("shape")}), type), type));
  };
  registry.compose(name, 0, 1, composition).is_random();
  registry.compose(name + "Like", 1, 1, composition).is_random().keeps_narrow_floats();
}

void bernoulli(Builder& node) {
  const Expr chances = node.input(0);
  const Expr noise = unit_noise(node, shape_of(chances), chances.type());
  node.set_output(cast(less(noise, cast(chances, noise.type())), node.attributes().data_type("dtype", chances.type())));
}

/// Each draw is the number of classes whose running total it has passed.
void multinomial(Builder& node) {
  const Expr totals = op("CumSum", {op("Softmax", {cast(node.input(0), DataType::Float64)}), Tensor({}, {int64_t{1}})});
  const Expr draws = unit_noise(
      node, list_of(node, {size_along(totals, 0), node.attributes().integer("sample_size", 1), 1}), totals.type());
  const Expr has_passed = op("LessOrEqual", {unsqueeze(totals / slice(totals, 1, -1, kToTheEnd), {1}), draws});
  node.set_output(op("ReduceSum", {cast(has_passed, node.attributes().data_type("dtype", DataType::Int32)), Ints{2}},
                     {{"keepdims", 0}}));
}

void dropout(Builder& node) {
  const Expr x = node.input(0);
  const Expr training = node.input(2);
  const DataType mask_type = node.attributes().opset() >= 10 ? DataType::Bool : x.type();
  if (!training || (training.info().data && integers_of(training.info().data) == Ints{0})) {
    return node.set_outputs({x, filled(shape_of(x), mask_type, 1)});
  }
  const Expr noise = unit_noise(node, shape_of(x), x.type());
  const Expr ratio = reshape(
      where(training, node.input(1) ? cast(node.input(1), noise.type()) : number(node, noise.type(), 0.5), 0), {});
  const Expr is_kept = op("GreaterOrEqual", {noise, ratio});
  node.set_outputs({cast(where(is_kept, cast(x, noise.type()) / (1 - ratio), 0), x.type()), is_kept});
}

}  // namespace

void add_random(Registry& registry) {
  add_distribution(registry, "RandomUniform", uniform);
  add_distribution(registry, "RandomNormal", normal);
  registry.compose("Bernoulli", 1, 1, bernoulli).is_random().keeps_narrow_floats();
  registry.compose("Multinomial", 1, 1, multinomial).is_random();
  registry.compose("Dropout", {1, 3}, {1, 2}, dropout).is_random().keeps_narrow_floats();
}

}  // namespace ortolan

// Operators that make a tensor from a few numbers.
#include <cmath>

#include "base/convert.h"
#include "graph/binder.h"
#include "ops/operators.h"

namespace ortolan {
namespace {

class ConstantOfShape final : public PortableOperator {
 public:
  explicit ConstantOfShape(const Attributes& attributes)
      : value_(attributes.find<Tensor>("value").value_or(Tensor({}, {0.0f}))) {
    if (value_.element_count() != 1) fail(ErrorKind::InvalidModel, "attribute 'value' must have one element");
  }

  void infer_types(Inference& node) const override {
    node.require_type(0, IndexTypes::contains);
    node.set_type(value_.type());
  }

  void infer_shapes(Inference& node) const override {
    if (const std::optional<Dims> shape = node.dims(0)) node.set_shape(*shape);
  }

  std::optional<Dims> infer_contents(const Inference& node) const override {
    return Dims(product(*node.output().shape).number(), integers_of(value_)[0]);
  }

  void bind(Binder& binder) const override {
    const Shape shape = binder.output_shape();
    binder.set_output(0, binder.view(binder.constant(value_), shape, Strides(shape.size(), 0)));
  }

 private:
  Tensor value_;
};

class Range final : public Operator {
 public:
  void infer_types(Inference& node) const override {
    node.require_type(kStart, Types::contains);
    node.require_same_type();
    node.set_type(node.type(kStart));
  }

  void infer_shapes(Inference& node) const override {
    for (const size_t index : {kStart, kLimit, kDelta}) {
      require(may_equal(product(node.shape(index)), 1), "start, limit and delta must each be a single number");
    }
    node.set_shape({Floats::contains(node.type(kStart)) ? real_count(node) : integer_count(node)});
  }

  void bind(Binder& binder) const override {
    binder.add_step(
        [&start = binder.input(kStart), &delta = binder.input(kDelta), &out = binder.dense_output()](Threads) {
          Types::visit(out.type, [&]<class T>() {
            using Wide =
                std::conditional_t<std::integral<T>, uint64_t, T>;  // Only the last step may pass the type's range.
            const auto first = static_cast<Wide>(*start.as<T>());
            const auto step = static_cast<Wide>(*delta.as<T>());
            for (int64_t i = 0; i < out.shape[0]; ++i)
              out.as<T>()[i] = static_cast<T>(first + static_cast<Wide>(i) * step);
          });
        });
  }

 private:
  using Types = Floats::With<int64_t, int32_t, int16_t>;
  enum : size_t { kStart, kLimit, kDelta };

  static Dim integer_count(const Inputs& node) {
    const Dim span = node.dim(kLimit) - node.dim(kStart);
    const Dim delta = node.dim(kDelta);
    require(delta != 0, "delta cannot be 0");
    if (!delta.is_number()) return Dim::unknown();
    const Dim direction = delta.number() > 0 ? 1 : -1;
    return ceil_div(max(span * direction, 0), std::abs(std::max(delta.number(), -INT64_MAX)));
  }

  static Dim real_count(const Inputs& node) {
    if (node.data(kStart) == nullptr || node.data(kLimit) == nullptr || node.data(kDelta) == nullptr)
      return Dim::unknown();
    const auto scalar = [&](size_t index) { return doubles_of(*node.data(index))[0]; };
    require(scalar(kDelta) != 0, "delta cannot be 0");
    double span = scalar(kLimit) - scalar(kStart);
    if (node.type(kStart) == DataType::Float32) span = static_cast<float>(span);
    const double count = std::ceil(span / scalar(kDelta));
    require(std::isfinite(count), "start, limit and delta must be finite");
    return std::max<int64_t>(convert<int64_t>(count), 0);
  }
};

}  // namespace

void add_generators(Registry& registry) {
  registry.add<ConstantOfShape>("ConstantOfShape", 1);
  registry.add<Range>("Range", 3);
}

}  // namespace ortolan

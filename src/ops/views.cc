// Operators that only give the same elements another shape or other strides.
#include "ops/views.h"

#include "ops/operators.h"

namespace ortolan {
namespace {

/// Keeps the elements in row-major order.
class Reshaping : public PortableOperator {
 public:
  void infer_types(Inference& node) const override {
    node.require_type(1, IndexTypes::contains);
    node.set_type(node.type(0));
  }

  std::optional<Dims> infer_contents(const Inference& node) const override { return node.contents(0); }
  void bind(Binder& binder) const override {
    binder.set_output(0, binder.reshape(binder.input(0), binder.output_shape()));
  }
};

class Reshape final : public Reshaping {
 public:
  explicit Reshape(const Attributes& attributes) : zero_copies_(!attributes.flag("allowzero")) {}

  void infer_shapes(Inference& node) const override {
    const Dims& input = node.shape(0);
    const std::optional<Dims> target = node.dims(1);
    if (!target) return;

    Dims shape;
    for (const Dim& size : *target) shape.push_back(resolve(size, input, shape.size()));
    require(std::ranges::count(shape, -1) <= 1, "the target shape {} has more than one -1", *target);
    if (Dim* inferred = std::ranges::find(shape, -1); inferred != shape.end()) {
      *inferred = 1;
      *inferred = missing_size(input, shape);
    }
    require(may_equal(product(input), product(shape)), "the {} elements of shape {} do not fit the target shape {}",
            product(input), input, *target);
    node.set_shape(std::move(shape));
  }

 private:
  Dim resolve(const Dim& size, const Dims& input, size_t axis) const {
    require(may_reach(size, -1), "the target shape has the size {}", size);
    const bool has_twin = axis < input.size();
    if (size == -1 || (has_twin && size == input[axis])) return size;
    if (!size.is_non_negative()) return Dim::unknown();
    require(!zero_copies_ || size != 0 || has_twin, "the target shape copies axis {}, which the input lacks", axis);
    return zero_copies_ && has_twin ? value_or(size, input[axis]) : size;
  }

  /// Sizes on both sides cancel first, so that with an empty batch, -1 gets the size that it would have with any other.
  static Dim missing_size(Dims input, const Dims& others) {
    Dim divisor = 1;
    for (const Dim& size : others) {
      Dim* twin = std::ranges::find(input, size);
      if (twin != input.end()) *twin = 1;
      if (twin == input.end()) divisor = divisor * size;
    }
    return divisor.is_number() && (divisor != 0 || all_numbers(input)) ? floor_div(product(input), divisor)
                                                                       : Dim::unknown();
  }

  bool zero_copies_;
};

class Flatten final : public Reshaping {
 public:
  explicit Flatten(const Attributes& attributes) : axis_(attributes.integer("axis", 1)) {}

  void infer_shapes(Inference& node) const override {
    const Dims& shape = node.shape(0);
    const size_t axis = axis_ == std::ssize(shape) ? shape.size() : resolve_axis(axis_, shape.size());
    node.set_shape({product(shape, 0, axis), product(shape, axis)});
  }

 private:
  int64_t axis_;
};

class Squeeze final : public Reshaping {
 public:
  void infer_shapes(Inference& node) const override {
    const Dims& input = node.shape(0);
    const std::optional<Shape> listed = node.has(1) ? node.numbers(1) : Shape();
    if (!listed || (listed->empty() && !all_numbers(input))) return;
    const Axes axes = resolve_axes(*listed, input.size());

    Dims shape;
    for (size_t axis = 0; axis < input.size(); ++axis) {
      const bool goes = axes.empty() ? input[axis] == 1 : std::ranges::count(axes, axis) > 0;
      require(!goes || may_equal(input[axis], 1), "axis {} has size {}, so it cannot be squeezed", axis, input[axis]);
      if (!goes) shape.push_back(input[axis]);
    }
    node.set_shape(std::move(shape));
  }
};

class Unsqueeze final : public Reshaping {
 public:
  void infer_shapes(Inference& node) const override {
    const std::optional<Shape> listed = node.numbers(1);
    if (!listed) return;
    Dims shape = node.shape(0);
    Axes axes = resolve_axes(*listed, shape.size() + listed->size());
    std::ranges::sort(axes);
    for (const size_t axis : axes) shape.insert(axis, 1);
    node.set_shape(std::move(shape));
  }
};

class Expand final : public PortableOperator {
 public:
  void infer_types(Inference& node) const override {
    node.require_type(1, IndexTypes::contains);
    node.set_type(node.type(0));
  }

  void infer_shapes(Inference& node) const override {
    if (const std::optional<Dims> target = node.dims(1)) node.set_shape(broadcast_shapes(node.shape(0), *target));
  }

  void bind(Binder& binder) const override {
    binder.set_output(0, binder.broadcast(binder.input(0), binder.output_shape()));
  }
};

}  // namespace

Axes Transpose::order(size_t rank) const {
  if (!permutation_) {
    Axes reversed = row_major_order(rank);
    std::ranges::reverse(reversed);
    return reversed;
  }
  require(permutation_->size() == rank, "perm {} does not fit a tensor of rank {}", Shape(*permutation_), rank);
  return resolve_axes(*permutation_, rank);
}

void Transpose::infer_shapes(Inference& node) const {
  Dims shape;
  for (const size_t axis : order(node.rank(0))) shape.push_back(node.shape(0)[axis]);
  node.set_shape(std::move(shape));
}

void Transpose::bind(Binder& binder) const {
  binder.set_output(0, binder.transpose(binder.input(0), order(binder.node().rank(0))));
}

void add_views(Registry& registry) {
  registry.compose("Identity", 1, 1, nullptr);  // Lowering takes it out.
  registry.add<Reshape>("Reshape", 2).formerly_attribute(1, "shape");
  registry.add<Flatten>("Flatten", 1);
  registry.add<Squeeze>("Squeeze", {1, 2}).formerly_attribute(1, "axes");
  registry.add<Unsqueeze>("Unsqueeze", 2).formerly_attribute(1, "axes");
  registry.add<Expand>("Expand", 2);
  registry.add<Transpose>("Transpose", 1);
}

}  // namespace ortolan

#include <utility>

#include "base/convert.h"
#include "graph/binder.h"
#include "ops/cast.h"
#include "ops/operators.h"

namespace ortolan {
namespace {

int64_t resolve_index(int64_t index, int64_t size, int64_t position) {
  if (index < -size || index >= size) [[unlikely]] {
    fail(ErrorKind::Computation, "index {}, at position {} of the indices, is outside [{}, {}]", index, position, -size,
         size - 1);
  }
  return index < 0 ? index + size : index;
}

class Gathering : public Operator {
 public:
  explicit Gathering(const Attributes& attributes) : axis_(attributes.integer("axis", 0)) {}

  void infer_types(Inference& node) const override {
    node.require_type(1, IndexTypes::contains);
    node.set_type(node.type(0));
  }

 protected:
  size_t axis(const Inputs& node) const { return resolve_axis(axis_, node.rank(0)); }

  static const View& dense_indices(Binder& binder) { return cast(binder, binder.dense_input(1), DataType::Int64); }

 private:
  int64_t axis_;
};

class Gather final : public Gathering {
 public:
  using Gathering::Gathering;

  void infer_shapes(Inference& node) const override {
    Dims shape = node.shape(0);
    size_t place = axis(node);
    shape.erase(place);
    for (const Dim& size : node.shape(1)) shape.insert(place++, size);
    node.set_shape(std::move(shape));
  }

  std::optional<Dims> infer_contents(const Inference& node) const override {
    const std::optional<Dims> all = node.contents(0);
    const std::optional<Shape> indices = node.numbers(1);
    if (!all || !indices) return std::nullopt;
    Dims chosen;
    for (const int64_t index : *indices)
      chosen.push_back((*all)[resolve_index(index, std::ssize(*all), std::ssize(chosen))]);
    return chosen;
  }

  void bind(Binder& binder) const override {
    const Inference& node = binder.node();
    const size_t along = axis(node);
    if (const Tensor* indices = node.constant(1); indices != nullptr && indices->element_count() == 1) {
      const View& data = binder.input(0);
      const int64_t index = resolve_index(integers_of(*indices)[0], data.shape[along], 0);
      return binder.set_output(0, binder.reshape(binder.slice(data, along, index, 1), binder.output_shape()));
    }
    binder.add_step([&data = binder.dense_input(0), &indices = dense_indices(binder), &out = binder.dense_output(),
                     along](Threads threads) { gather(threads, data, along, indices, out); });
  }

 private:
  static void gather(Threads threads, const View& data, size_t axis, const View& indices, const View& out) {
    const int64_t size = data.shape[axis];
    const int64_t count = element_count(indices.shape);
    const int64_t run = element_count(data.shape, axis + 1);
    const double cycles = 2 + static_cast<double>(run * size_of(data.type)) / 8;
    threads.for_ranges(element_count(data.shape, 0, axis) * count, cycles, [&](int64_t first, int64_t last) {
      visit_width(data.type, [&]<class T>() {
        const T* from = data.as<T>() + first / count * size * run;
        T* to = out.as<T>() + first * run;
        for (int64_t i = first % count; first < last; ++first, to += run) {
          const T* chosen = from + resolve_index(indices.as<int64_t>()[i], size, i) * run;
          if (run == 1) {
            *to = *chosen;
          } else {
            std::copy_n(chosen, run, to);
          }
          if (++i < count) continue;
          i = 0;
          from += size * run;
        }
      });
    });
  }
};

class GatherElements final : public Gathering {
 public:
  using Gathering::Gathering;

  void infer_shapes(Inference& node) const override {
    const Dims& indices = node.shape(1);
    require(indices.size() == node.rank(0), "the indices must have the rank of the data");
    for (size_t other = 0; other < indices.size(); ++other) {
      require(other == axis(node) || may_reach(node.shape(0)[other] - indices[other], 0),
              "the indices are larger than the data along axis {}", other);
    }
    node.set_shape(indices);
  }

  void bind(Binder& binder) const override {
    binder.add_step([&data = binder.input(0), &indices = dense_indices(binder), &out = binder.dense_output(),
                     along = axis(binder.node())](Threads threads) { gather(threads, data, along, indices, out); });
  }

 private:
  static void gather(Threads threads, const View& data, size_t axis, const View& indices, const View& out) {
    Strides strides = data.strides;
    const int64_t axis_stride = std::exchange(strides[axis], 0);
    const int64_t size = data.shape[axis];
    const int64_t length = out.shape.back();
    const int64_t step = strides.back();
    threads.for_ranges(
        element_count(out.shape) / length, 2.0 * static_cast<double>(length), [&](int64_t first, int64_t last) {
          visit_width(data.type, [&]<class T>() {
            for (int64_t row = first; row < last; ++row) {
              const T* from = data.as<T>() + offset_of(row, out.shape, strides, out.rank() - 1);
              for (int64_t i = 0, at = row * length; i < length; ++i, ++at) {
                out.as<T>()[at] = from[i * step + resolve_index(indices.as<int64_t>()[at], size, at) * axis_stride];
              }
            }
          });
        });
  }
};

}  // namespace

void add_gathers(Registry& registry) {
  registry.add<Gather>("Gather", 2);
  registry.add<GatherElements>("GatherElements", 2);
}

}  // namespace ortolan

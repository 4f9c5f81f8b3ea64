#include <utility>

#include "base/convert.h"
#include "ops/indexing.h"
#include "ops/operators.h"

namespace ortolan {
namespace {

class Gathering : public Operator {
 public:
  explicit Gathering(const Attributes& attributes) : axis_(attributes.integer("axis", 0)) {}

  void infer_types(Inference& node) const override {
    node.require_type(1, IndexTypes::contains);
    node.set_type(node.type(0));
  }

 protected:
  size_t axis(const Inputs& node) const { return resolve_axis(axis_, node.rank(0)); }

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
    if (binder.is_on_device())
      return add_gather_task(binder, binder.dense_output(), binder.input(0), along, binder.input(1));
    binder.add_step([&data = binder.dense_input(0), &indices = dense_indices(binder), &out = binder.dense_output(),
                     along](Threads threads) { gather(threads, data, along, indices, out); });
  }

  bool runs_on_devices(const Inputs& /*inputs*/, size_t /*output_count*/) const override { return true; }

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
    check_element_indices(node, axis(node));
    node.set_shape(node.shape(1));
  }

  bool runs_on_devices(const Inputs& /*inputs*/, size_t /*output_count*/) const override { return true; }

  void bind(Binder& binder) const override {
    if (binder.is_on_device()) return bind_on_device(binder);
    binder.add_step([&data = binder.input(0), &indices = dense_indices(binder), &out = binder.dense_output(),
                     along = axis(binder.node())](Threads threads) { gather(threads, data, along, indices, out); });
  }

 private:
  void bind_on_device(Binder& binder) const {
    const View& data = binder.input(0);
    const size_t along = axis(binder.node());
    Strides strides = data.strides;
    strides[along] = 0;
    binder.add_task(GatherTask{&binder.dense_output(), &binder.view(data, binder.output_shape(), strides),
                               &binder.input(1), data.shape[along], data.strides[along]});
  }

  static void gather(Threads threads, const View& data, size_t axis, const View& indices, const View& out) {
    const int64_t length = out.shape.back();
    threads.for_ranges(element_count(out.shape) / length, 2.0 * static_cast<double>(length),
                       [&](int64_t first, int64_t last) {
                         visit_width(data.type, [&]<class T>() {
                           const auto take = [to = out.as<T>(), from = data.as<T>()](int64_t number, int64_t offset) {
                             to[number] = from[offset];
                           };
                           for_each_indexed_element(data, axis, indices, first, last, take);
                         });
                       });
  }
};

class GatherND final : public Gathering {
 public:
  explicit GatherND(const Attributes& attributes)
      : Gathering(attributes), batch_rank_(attributes.integer("batch_dims", 0)) {}

  void infer_shapes(Inference& node) const override {
    if (std::optional<Dims> shape = shape_of_slices(node, batch_rank_)) node.set_shape(std::move(*shape));
  }

  void bind(Binder& binder) const override {
    binder.add_step([this, &data = binder.dense_input(0), &indices = dense_indices(binder),
                     &out = binder.dense_output()](Threads threads) {
      const int64_t run = element_count(data.shape, batch_rank_ + indices.shape.back());
      const int64_t tuples_per_batch = element_count(indices.shape, batch_rank_, indices.rank() - 1);
      const int64_t batch_size = element_count(data.shape, batch_rank_);
      threads.for_ranges(
          element_count(out.shape) / run, 10 + static_cast<double>(run) / 2, [&](int64_t first, int64_t last) {
            visit_width(data.type, [&]<class T>() {
              for (int64_t tuple = first; tuple < last; ++tuple) {
                const T* batch = data.as<T>() + tuple / tuples_per_batch * batch_size;
                std::copy_n(batch + offset_of_slice(data, batch_rank_, indices, tuple), run, out.as<T>() + tuple * run);
              }
            });
          });
    });
  }

 private:
  size_t batch_rank_;
};

}  // namespace

void add_gathers(Registry& registry) {
  registry.add<Gather>("Gather", 2);
  registry.add<GatherElements>("GatherElements", 2);
  registry.add<GatherND>("GatherND", 2);
}

}  // namespace ortolan

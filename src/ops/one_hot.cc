#include "ops/one_hot.h"

#include "graph/binder.h"

namespace ortolan {
namespace {

class OneHot final : public Operator {
 public:
  explicit OneHot(int64_t axis) : axis_(axis) {}

  void infer_types(Inference& node) const override { node.set_type(node.type(kValues)); }

  void infer_shapes(Inference& node) const override {
    const Dim depth = node.dims(kDepth).value_or(Dims{Dim::unknown()})[0];
    require(may_reach(depth, 0), "the depth is {}, but cannot be negative", depth);
    require(node.rank(kValues) == 1 && may_equal(node.shape(kValues)[0], 2), "the values must be a list of two");
    Dims shape = node.shape(kIndices);
    shape.insert(resolve_axis(axis_, shape.size() + 1), depth);
    node.set_shape(std::move(shape));
  }

  void bind(Binder& binder) const override {
    const View& indices = binder.dense_input(kIndices);
    const View& values = binder.dense_input(kValues);
    const View& out = binder.dense_output();
    binder.copy(out, binder.view(values, {}, {}));
    binder.add_step([&indices, &values, &out, axis = resolve_axis(axis_, out.rank())](Threads) {
      visit_width(out.type, [&]<class T>() { mark(indices.as<int64_t>(), values.as<T>()[1], out, axis); });
    });
  }

 private:
  enum : size_t { kIndices, kDepth, kValues };

  template <class T>
  static void mark(const int64_t* indices, const T& hot, const View& out, size_t axis) {
    const int64_t blocks = element_count(out.shape, 0, axis);
    const int64_t depth = out.shape[axis];
    const int64_t run = element_count(out.shape, axis + 1);
    for (int64_t block = 0; block < blocks; ++block) {
      for (int64_t i = 0; i < run; ++i) {
        const int64_t index = *indices++;
        if (index >= 0 && index < depth) out.as<T>()[(block * depth + index) * run + i] = hot;
      }
    }
  }

  int64_t axis_;
};

}  // namespace

Expr one_hot(const Expr& indices, const Size& depth, const Expr& values, int64_t axis) {
  Builder& builder = indices.builder();
  return builder.add(std::make_shared<OneHot>(axis), {indices, list_of(builder, {depth}), values})[0];
}

}  // namespace ortolan

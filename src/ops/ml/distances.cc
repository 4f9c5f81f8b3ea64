#include "ops/ml/distances.h"

#include "graph/binder.h"

namespace ortolan {
namespace {

/// From the differences: the expansion into products would cancel for points that are close.
class SquaredDistances final : public Operator {
 public:
  void infer_types(Inference& node) const override {
    node.require_same_type();
    node.require_type(0, Floats::contains);
    node.set_type(node.type(0));
  }

  Cost cost() const override { return Cost::Quadratic; }

  void infer_shapes(Inference& node) const override {
    require(node.rank(0) == 2 && node.rank(1) == 2 && may_equal(node.shape(0)[1], node.shape(1)[1]),
            "the points must be rows of one length");
    node.set_shape({node.shape(0)[0], node.shape(1)[0]});
  }

  void bind(Binder& binder) const override {
    binder.add_step([&a = binder.dense_input(0), &b = binder.input(1, {{1, 0}, Layout::Packing::Dense}),
                     &out = binder.dense_output()](Threads threads) {
      const int64_t depth = a.shape[1];
      const int64_t columns = b.shape[0];
      threads.for_ranges(a.shape[0], static_cast<double>(depth * columns) / 2, [&](int64_t first, int64_t last) {
        Floats::visit(a.type, [&]<class T>() {
          for (int64_t row = first; row < last; ++row) {
            T* __restrict sums = out.as<T>() + row * columns;
            std::fill_n(sums, columns, T{0});
            for (int64_t k = 0; k < depth; ++k) {
              const T own = a.as<T>()[row * depth + k];
              const T* others = b.as<T>() + k * columns;
              for (int64_t i = 0; i < columns; ++i) sums[i] += (own - others[i]) * (own - others[i]);
            }
          }
        });
      });
    });
  }
};

}  // namespace

Expr squared_distances(const Expr& a, const Expr& b) {
  return a.builder().add(std::make_shared<SquaredDistances>(), {a, b})[0];
}

}  // namespace ortolan

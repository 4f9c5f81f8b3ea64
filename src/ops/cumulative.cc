#include "base/scalars.h"
#include "ops/lines.h"
#include "ops/operators.h"

namespace ortolan {
namespace {

template <class Combine, int Neutral>
class Cumulative final : public Operator {
 public:
  explicit Cumulative(const Attributes& attributes)
      : is_exclusive_(attributes.flag("exclusive")), is_reversed_(attributes.flag("reverse")) {}

  void infer_types(Inference& node) const override {
    node.require_type(0, Types::contains);
    node.require_type(1, IndexTypes::contains);
    node.set_type(node.type(0));
  }

  void infer_shapes(Inference& node) const override {
    if (const Dim axis = node.dim(1); axis.is_number()) resolve_axis(axis.number(), node.rank(0));
    node.set_shape(node.shape(0));
  }

  void bind(Binder& binder) const override {
    const Lines lines(binder, resolve_axis(binder.node().dim(1).number(), binder.node().rank(0)));
    binder.add_step([this, lines, &out = lines.output(binder)](Threads threads) {
      const int64_t size = lines.length * lines.inner;
      threads.for_ranges(lines.outer, static_cast<double>(2 * size), [&](int64_t first, int64_t last) {
        Types::visit(out.type, [&]<class T>() {
          for (int64_t block = first; block < last; ++block) {
            const int64_t start = block * size + (is_reversed_ ? size - lines.inner : 0);
            accumulate(lines.x->as<T>() + start, lines.length, lines.inner, out.as<T>() + start);
          }
        });
      });
    });
  }

 private:
  using Types = Floats::With<int32_t, int64_t, uint32_t, uint64_t>;

  template <class T>
  void accumulate(const T* x, int64_t length, int64_t inner, T* out) const {
    const int64_t step = is_reversed_ ? -inner : inner;
    const int64_t lag = is_exclusive_ ? step : 0;
    for (int64_t i = 0; i < inner; ++i) out[i] = is_exclusive_ ? T{Neutral} : x[i];
    if (inner == 1) {
      T total = out[0];
      for (int64_t k = 1; k < length; ++k) out[k * step] = total = static_cast<T>(Combine()(total, x[k * step - lag]));
      return;
    }
    for (int64_t at = step; --length > 0; at += step) {
      for (int64_t i = at; i < at + inner; ++i) out[i] = static_cast<T>(Combine()(out[i - step], x[i - lag]));
    }
  }

  bool is_exclusive_;
  bool is_reversed_;
};

}  // namespace

void add_cumulatives(Registry& registry) {
  registry.add<Cumulative<decltype(kAdd), 0>>("CumSum", 2);
  registry.add<Cumulative<decltype(kMultiply), 1>>("CumProd", 2);
}

}  // namespace ortolan

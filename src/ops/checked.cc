#include "ops/checked.h"

#include "graph/binder.h"

namespace ortolan {
namespace {

bool all_true(const View& flags) {
  return std::ranges::all_of(std::span(flags.as<bool>(), element_count(flags.shape)), std::identity());
}

class Check final : public Operator {
 public:
  explicit Check(std::string reason) : reason_(std::move(reason)) {}

  void infer_shapes(Inference& node) const override { node.set_shape(node.shape(0)); }

  void bind(Binder& binder) const override {
    binder.add_step([this, &flags = binder.dense_input(1)](Threads) { require(all_true(flags), "{}", reason_); });
    binder.set_output(0, binder.input(0));
  }

 private:
  std::string reason_;
};

}  // namespace

Expr checked(const Expr& x, const Expr& condition, std::string reason) {
  if (const Tensor& known = condition.info().data; known && all_true(view_of(known))) return x;
  return x.builder().add(std::make_shared<Check>(std::move(reason)), {x, condition})[0];
}

Expr rows_at(const Expr& table, const Expr& numbers) {
  return gather(table, checked(numbers, less(-1, numbers), "an id or a position is negative"));
}

}  // namespace ortolan

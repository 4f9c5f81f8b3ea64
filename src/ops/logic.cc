#include <cmath>

#include "ops/elementwise.h"
#include "ops/operators.h"

namespace ortolan {
namespace {

/// Exporters test sizes against -1, which a symbol never is.
Dim equal_dims(const Dim& a, const Dim& b) {
  if (a == b) return 1;
  const auto never_meet = [](const Dim& x, const Dim& y) { return x.is_non_negative() && !may_reach(y, 0); };
  return !may_equal(a, b) || never_meet(a, b) || never_meet(b, a) ? 0 : Dim::unknown();
}

class Where final : public Elementwise {
 public:
  void infer_types(Inference& node) const override {
    node.require_type(0, Bools::contains);
    node.require_same_type(1);
    node.set_type(node.type(1));
  }

  std::optional<Dims> infer_contents(const Inference& node) const override {
    return map_contents(node, [](const Dims& x) { return x[0].is_number() ? x[x[0] == 0 ? 2 : 1] : Dim::unknown(); });
  }

 private:
  std::optional<PrimitiveTask::Kind> as_primitive(const Inputs& /*inputs*/) const override {
    return PrimitiveTask::Kind::Where;
  }

  void bind_loop(Binder& binder, const View& out, const Views& inputs) const override {
    const auto select = []<class T>(uint8_t condition, const T& a, const T& b) {
      // Reading both makes it a blend of vectors, not a branch.
      using Read = std::conditional_t<std::is_trivially_copyable_v<T>, const T, const T&>;
      Read if_true = a;
      Read if_false = b;
      return condition != 0 ? if_true : if_false;
    };
    visit_width(out.type, [&]<class T>() {
      add_map_step(binder, map_kernel<decltype(select), T, uint8_t, T, T>, {}, out, inputs);
    });
  }
};

OperatorPtr is_inf(const Attributes& attributes) {
  const auto meaning = [](double x, Coefficients detects) {
    return std::isinf(x) && (x > 0 ? detects.alpha : detects.beta) != 0;
  };
  const Coefficients detects{attributes.flag("detect_positive", true) ? 1.0 : 0.0,
                             attributes.flag("detect_negative", true) ? 1.0 : 0.0};
  return std::make_shared<Pointwise>(attributes, unary<Floats>(meaning, std::nullopt, detects));
}

}  // namespace

void add_logic(Registry& registry) {
  using Primitive = PrimitiveTask::Kind;
  add_pointwise(registry, "Equal",
                binary<NumbersAndBool::With<std::string>>(std::equal_to(), std::nullopt, equal_dims)
                    .on_devices(Primitive::Equal));
  add_pointwise(registry, "Less", binary<Numbers>(std::less()).on_devices(Primitive::Less));
  add_pointwise(registry, "LessOrEqual", binary<Numbers>(std::less_equal()).on_devices(Primitive::LessOrEqual));
  add_pointwise(registry, "Greater", binary<Numbers>(std::greater()).on_devices(Primitive::Greater));
  add_pointwise(registry, "GreaterOrEqual",
                binary<Numbers>(std::greater_equal()).on_devices(Primitive::GreaterOrEqual));
  add_pointwise(registry, "And", binary<Bools>(std::bit_and()).on_devices(Primitive::And));
  add_pointwise(registry, "Or", binary<Bools>(std::bit_or()).on_devices(Primitive::Or));
  add_pointwise(registry, "Xor", binary<Bools>(std::bit_xor()).on_devices(Primitive::Xor));
  add_pointwise(registry, "Not", unary<Bools>(std::logical_not()).on_devices(Primitive::Not));
  add_pointwise(registry, "IsNaN", unary<Floats>([](auto x) { return std::isnan(x); }).on_devices(Primitive::IsNaN));
  registry.add("IsInf", 1, 1, is_inf);
  registry.add<Where>("Where", 3);
}

}  // namespace ortolan

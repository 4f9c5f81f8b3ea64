#include "ops/cast.h"

#include "base/convert.h"
#include "ops/elementwise.h"
#include "ops/operators.h"

namespace ortolan {
namespace {

template <class To>
struct ConvertTo {
  template <class From>
  To operator()(From value) const {
    return convert<To>(value);
  }
};

void add_cast_step(Binder& binder, const View& to, const View& from) {
  if (to.type == from.type) return binder.copy(to, from);
  MapKernel kernel = nullptr;
  Convertible::visit(to.type, [&]<class To>() {
    Convertible::visit(from.type, [&]<class From>() { kernel = map_kernel<ConvertTo<To>, To, From>; });
  });
  add_map_step(binder, kernel, {}, to, {&from});
}

class Cast final : public Elementwise {
 public:
  explicit Cast(const Attributes& attributes) : to_(data_type_from_onnx(attributes.required<int64_t>("to"))) {}

  void infer_types(Inference& node) const override { node.set_type(to_); }

  std::optional<Dims> infer_contents(const Inference& node) const override {
    return map_contents(node, [&](const Dims& x) {
      if (to_ == DataType::Bool) return x[0].is_number() ? Dim(x[0] == 0 ? 0 : 1) : Dim::unknown();
      return to_ == DataType::Int32 && x[0].is_number() ? static_cast<int32_t>(x[0].number()) : x[0];
    });
  }

 private:
  void bind_loop(Binder& binder, const View& out, const Views& inputs) const override {
    add_cast_step(binder, out, *inputs[0]);
  }

  DataType to_;
};

}  // namespace

const View& cast(Binder& binder, const View& view, DataType type) {
  if (view.type == type) return view;
  const View& converted = binder.temporary(type, view.shape, memory_order(view));
  add_cast_step(binder, converted, view);
  return converted;
}

void add_casts(Registry& registry) {
  registry.add<Cast>("Cast", 1);
}

}  // namespace ortolan

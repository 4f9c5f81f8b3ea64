#include "ops/cast.h"

#include "graph/builder.h"
#include "kernels/conversion.h"
#include "ops/elementwise.h"
#include "ops/operators.h"

namespace ortolan {
namespace {

void add_cast_step(Binder& binder, const View& to, const View& from, Rounding rounding = {}) {
  if (to.type == from.type) return binder.copy(to, from);
  if (binder.is_on_device()) return binder.add_task(PrimitiveTask{PrimitiveTask::Kind::Cast, &to, {&from}});
  binder.add_step([rounding, loops = loops_for_map(binder, to, {&from})](Threads threads) {
    map(threads, loops, [&](std::byte* const* arrays, int64_t count) {
      convert_quickly(loops.type(1), arrays[1], loops.type(0), arrays[0], count, rounding);
    });
  });
}

class Cast final : public Elementwise {
 public:
  explicit Cast(const Attributes& attributes)
      : to_(data_type_from_onnx(attributes.required<int64_t>("to"))),
        rounding_{attributes.flag("saturate", true),
                  attributes.choice<Rounding::Exponent>("round_mode", {"up", "down", "nearest"})} {}

  void infer_types(Inference& node) const override { node.set_type(to_); }

  std::optional<Dims> infer_contents(const Inference& node) const override {
    return map_contents(node, [&](const Dims& x) {
      if (to_ == DataType::Bool) return x[0].is_number() ? Dim(x[0] == 0 ? 0 : 1) : Dim::unknown();
      return to_ == DataType::Int32 && x[0].is_number() ? static_cast<int32_t>(x[0].number()) : x[0];
    });
  }

 private:
  std::optional<PrimitiveTask::Kind> as_primitive(const Inputs& /*inputs*/) const override {
    return PrimitiveTask::Kind::Cast;
  }

  void bind_loop(Binder& binder, const View& out, const Views& inputs) const override {
    add_cast_step(binder, out, *inputs[0], rounding_);
  }

  DataType to_;
  Rounding rounding_;
};

class BitCast final : public Operator {
 public:
  explicit BitCast(const Attributes& attributes) : to_(data_type_from_onnx(attributes.required<int64_t>("to"))) {}

  void infer_types(Inference& node) const override {
    if (bits_of(to_) != bits_of(node.type(0)) || holds_objects(to_))
      fail(ErrorKind::InvalidModel, "the bits of {} are not those of {}", node.type(0), to_);
    node.set_type(to_);
  }

  void infer_shapes(Inference& node) const override { node.set_shape(node.shape(0)); }

  void bind(Binder& binder) const override {
    // Any byte but 0 and 1 would be an invalid bool.
    const DataType bits_type = to_ == DataType::Bool ? DataType::UInt8 : to_;
    const View& x = binder.dense_input(0);
    const View& bits = binder.temporary(bits_type, x.shape);
    binder.add_step([&](Threads) { std::copy_n(x.data, element_count(x.shape) * size_of(x.type), bits.data); });
    binder.set_output(0, cast(binder, bits, to_));
  }

 private:
  DataType to_;
};

void cast_like(Builder& node) {
  Attributes attributes = node.attributes();
  attributes.set("to", static_cast<int64_t>(node.input(1).type()));
  node.set_output(op("Cast", {node.input(0)}, attributes));
}

}  // namespace

const View& cast(Binder& binder, const View& view, DataType type) {
  if (view.type == type) return view;
  const View& converted =
      binder.temporary(type, view.shape, holds_objects(type) ? row_major_order(view.rank()) : memory_order(view));
  add_cast_step(binder, converted, view);
  return converted;
}

void add_casts(Registry& registry) {
  registry.add<Cast>("Cast", 1);
  registry.add<BitCast>("BitCast", 1);
  registry.compose("CastLike", 2, 1, cast_like).keeps_narrow_floats();
}

}  // namespace ortolan

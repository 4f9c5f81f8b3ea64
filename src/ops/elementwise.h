// Operators that combine their inputs element by element, under NumPy's broadcasting.
//
// On float32 they are programs for the elementwise engine, which lets chains of them fuse. On other types they are
// plain loops made from a lambda, which also serves as the statement of what the operator means.
#pragma once

#include "graph/binder.h"
#include "graph/registry.h"
#include "kernels/map.h"
#include "kernels/program.h"

namespace ortolan {

/// The order in memory of the first operand that has all the elements of `shape`; else row-major.
Axes leading_order(const Views& operands, const Shape& shape);

Loops loops_for_map(Binder& binder, const View& out, Views inputs);
void add_program_step(Binder& binder, Program program, const View& out, Views inputs);
void add_map_step(Binder& binder, MapKernel kernel, Coefficients coefficients, const View& out, Views inputs);

/// `sums += more`, on float32 or float64.
void add_accumulation_step(Binder& binder, const View& sums, const View& more);

/// A program of one function on the first one or two inputs.
Program program_of(Function function, int input_count = 1);

class Elementwise : public Operator {
 public:
  void infer_shapes(Inference& node) const override;
  void bind(Binder& binder) const final;

  bool runs_on_devices(const Inputs& inputs, size_t output_count) const final;
  bool has_usual_meaning() const final { return !legacy_axis_; }

  /// The operator as a program on the node's first inputs, if it can be one.
  virtual std::optional<Program> as_program(const Inputs& /*inputs*/) const { return std::nullopt; }

 protected:
  /// Before opset 7, a second operand could be lined up with this axis of the first, rather than with its end.
  std::optional<int64_t> legacy_axis_;

  /// For a device, when there is no program.
  virtual std::optional<PrimitiveTask::Kind> as_primitive(const Inputs& /*inputs*/) const { return std::nullopt; }

  /// For the CPU, when there is no program. Omitted inputs are null.
  virtual void bind_loop(Binder& /*binder*/, const View& /*out*/, const Views& /*inputs*/) const {}

 private:
  size_t legacy_trailing_axes(const Inputs& inputs) const;
};

/// Fused float32 operators, with any casts before and after them.
class Chain final : public Elementwise {
 public:
  explicit Chain(Program program) : program_(std::move(program)) {}

  std::optional<Program> as_program(const Inputs& /*inputs*/) const override { return program_; }

 private:
  Program program_;
};

/// An operator whose inputs share a type, described by data. With more than two inputs, it is applied from left to
/// right.
class Pointwise final : public Elementwise {
 public:
  struct Loop {
    MapKernel kernel = nullptr;
    DataType result = DataType::Undefined;
  };

  struct Definition {
    size_t operand_count;
    Loop (*loop_for)(DataType);
    std::optional<Opcode> opcode = std::nullopt;
    Dim (*on_dims)(const Dim&, const Dim&) = nullptr;
    Coefficients coefficients = {};
    std::optional<PrimitiveTask::Kind> primitive = std::nullopt;

    Definition on_devices(PrimitiveTask::Kind kind) && {
      primitive = kind;
      return *this;
    }
  };

  Pointwise(const Attributes& attributes, Definition definition);

  void infer_types(Inference& node) const override;
  std::optional<Dims> infer_contents(const Inference& node) const override;
  std::optional<Program> as_program(const Inputs& inputs) const override;

 private:
  std::optional<PrimitiveTask::Kind> as_primitive(const Inputs& inputs) const override;
  void bind_loop(Binder& binder, const View& out, const Views& inputs) const override;

  Definition definition_;
};

template <class Function, class... Operands>
concept GivesBool = std::same_as<std::invoke_result_t<Function, Operands...>, bool>;

/// The loop of `Function` for one of `Types`. It gives bool if the function does, else the type of its operands.
template <class Types, class Function, size_t Operands>
Pointwise::Loop loop_for(DataType type) {
  Pointwise::Loop loop;
  Types::visit(type, [&]<class T>() {
    if constexpr (Operands == 1) {
      constexpr bool kIsTest = GivesBool<Function, T> || GivesBool<Function, T, Coefficients>;
      using Out = std::conditional_t<kIsTest, bool, T>;
      loop = {map_kernel<Function, Out, T>, data_type_of<Out>()};
    } else {
      using Out = std::conditional_t<GivesBool<Function, T, T>, bool, T>;
      loop = {map_kernel<Function, Out, T, T>, data_type_of<Out>()};
    }
  });
  return loop;
}

template <class Types, class Function>
Pointwise::Definition unary(Function /*meaning*/, std::optional<Opcode> opcode = std::nullopt,
                            Coefficients coefficients = {}) {
  return {1, loop_for<Types, Function, 1>, opcode, nullptr, coefficients};
}

template <class Types, class Function>
Pointwise::Definition binary(Function /*meaning*/, std::optional<Opcode> opcode = std::nullopt,
                             Dim (*on_dims)(const Dim&, const Dim&) = nullptr) {
  return {2, loop_for<Types, Function, 2>, opcode, on_dims};
}

inline void add_pointwise(Registry& registry, std::string name, const Pointwise::Definition& definition) {
  registry.add<Pointwise>(std::move(name), definition.operand_count, 1, definition);
}

/// `combine(elements)` for each element of the node's broadcast inputs, if their contents are all followed.
std::optional<Dims> map_contents(const Inference& node, FunctionRef<Dim(const Dims&)> combine);

}  // namespace ortolan

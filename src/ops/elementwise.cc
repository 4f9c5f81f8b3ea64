#include "ops/elementwise.h"

namespace ortolan {

Axes leading_order(const Views& operands, const Shape& shape) {
  for (const View* operand : operands) {
    if (operand == nullptr || operand->shape != shape) continue;
    bool is_broadcast = false;
    for (size_t axis = 0; axis < shape.size(); ++axis) is_broadcast |= shape[axis] > 1 && operand->strides[axis] == 0;
    if (!is_broadcast) return memory_order(*operand);
  }
  return row_major_order(shape.size());
}

void add_program_step(Binder& binder, Program program, const View& out, Views inputs) {
  inputs.resize(program.input_count);
  if (binder.is_on_device()) return binder.add_task(ProgramTask{std::move(program), &out, std::move(inputs)});
  inputs.insert(0, &out);
  binder.add_step([program = std::move(program), loops = Loops(std::move(inputs))](Threads threads) {
    program.run(threads, loops);
  });
}

Loops loops_for_map(Binder& binder, const View& out, Views inputs) {
  for (const View*& input : inputs) {
    if (input->type == DataType::String)
      input = &binder.conform(binder.broadcast(*input, out.shape), {memory_order(out), Layout::Packing::Dense});
  }
  inputs.insert(0, &out);
  return Loops(std::move(inputs));
}

void add_map_step(Binder& binder, MapKernel kernel, Coefficients coefficients, const View& out, Views inputs) {
  binder.add_step([=, loops = loops_for_map(binder, out, std::move(inputs))](Threads threads) {
    map(threads, loops, [=](std::byte* const* arrays, int64_t count) { kernel(arrays, count, coefficients); });
  });
}

void add_accumulation_step(Binder& binder, const View& sums, const View& more) {
  if (sums.type != DataType::Float64)
    return add_program_step(binder, program_of({Opcode::Add}, 2), sums, {&sums, &more});
  add_map_step(binder, map_kernel<std::plus<>, double, double, double>, {}, sums, {&sums, &more});
}

Program program_of(Function function, int input_count) {
  Program program{input_count, {}};
  program.append(function, 0, input_count - 1);
  return program;
}

std::optional<Dims> map_contents(const Inference& node, FunctionRef<Dim(const Dims&)> combine) {
  std::vector<Dims> inputs;
  for (size_t index = 0; index < node.count(); ++index) {
    std::optional<Dims> contents = node.contents(index);
    if (!contents) return std::nullopt;
    inputs.push_back(std::move(*contents));
  }
  Dims results;
  for (int64_t i = 0; i < product(*node.output().shape).number(); ++i) {
    Dims elements;
    for (const Dims& input : inputs) elements.push_back(input[input.size() == 1 ? 0 : i]);
    results.push_back(combine(elements));
  }
  return results;
}

size_t Elementwise::legacy_trailing_axes(const Inputs& inputs) const {
  if (!legacy_axis_ || !inputs.has(1)) return 0;
  const size_t end = resolve_axis(*legacy_axis_, inputs.rank(0)) + inputs.rank(1);
  require(end <= inputs.rank(0), "input 1 does not fit in input 0 from axis {} on", *legacy_axis_);
  return inputs.rank(0) - end;
}

void Elementwise::infer_shapes(Inference& node) const {
  Dims shape = node.shape(0);
  for (size_t index = 1; index < node.count(); ++index) {
    if (!node.has(index)) continue;
    Dims other = node.shape(index);
    other.resize(other.size() + legacy_trailing_axes(node), 1);
    shape = broadcast_shapes(shape, other);
  }
  node.set_shape(std::move(shape));
}

void Elementwise::bind(Binder& binder) const {
  const Inference& node = binder.node();
  Views inputs;
  for (size_t index = 0; index < node.count(); ++index)
    inputs.push_back(node.has(index) ? &binder.input(index) : nullptr);
  if (const size_t added = legacy_trailing_axes(node); added > 0) {
    Shape shape = inputs[1]->shape;
    shape.resize(shape.size() + added, 1);
    inputs[1] = &binder.reshape(*inputs[1], shape);
  }

  // Tasks read narrow floats as they read float32.
  if (binder.is_on_device() && as_primitive(node) == PrimitiveTask::Kind::Cast) {
    const DataType to = node.output().type;
    if (inputs[0]->type == to || (to == DataType::Float32 && is_narrow_float(inputs[0]->type)))
      return binder.set_output(0, *inputs[0]);
  }

  const Shape shape = binder.output_shape();
  const bool is_text = node.type(0) == DataType::String || node.output().type == DataType::String;
  const View& out = binder.output(
      0, is_text ? Layout::dense(shape.size()) : Layout{leading_order(inputs, shape), Layout::Packing::Any});
  if (std::optional<Program> program = as_program(node)) {
    add_program_step(binder, std::move(*program), out, std::move(inputs));
  } else if (binder.is_on_device()) {
    binder.add_task(PrimitiveTask{as_primitive(node).value(), &out, std::move(inputs)});
  } else {
    bind_loop(binder, out, inputs);
  }
}

bool Elementwise::runs_on_devices(const Inputs& inputs, size_t /*output_count*/) const {
  return inputs.count() <= kMostDeviceOperands && (as_program(inputs) || as_primitive(inputs));
}

Pointwise::Pointwise(const Attributes& attributes, Definition definition) : definition_(definition) {
  if (attributes.flag("broadcast")) legacy_axis_ = attributes.find<int64_t>("axis");
}

void Pointwise::infer_types(Inference& node) const {
  node.require_same_type();
  node.set_type(definition_.loop_for(node.type(0)).result);
}

std::optional<Dims> Pointwise::infer_contents(const Inference& node) const {
  if (definition_.on_dims == nullptr || node.count() != 2) return std::nullopt;
  return map_contents(node, [&](const Dims& pair) { return definition_.on_dims(pair[0], pair[1]); });
}

std::optional<Program> Pointwise::as_program(const Inputs& inputs) const {
  if (!definition_.opcode || inputs.type(0) != DataType::Float32) return std::nullopt;
  const auto [alpha, beta] = definition_.coefficients;
  const Function function{*definition_.opcode, static_cast<float>(alpha), static_cast<float>(beta)};
  if (inputs.count() == 1) return program_of(definition_.operand_count == 1 ? function : Function{Opcode::Identity});

  Program program{static_cast<int>(inputs.count()), {}};
  int result = 0;
  for (int input = 1; input < program.input_count; ++input) result = program.append(function, result, input);
  return program;
}

std::optional<PrimitiveTask::Kind> Pointwise::as_primitive(const Inputs& inputs) const {
  return inputs.count() == definition_.operand_count ? definition_.primitive : std::nullopt;
}

void Pointwise::bind_loop(Binder& binder, const View& out, const Views& inputs) const {
  const MapKernel kernel = definition_.loop_for(inputs[0]->type).kernel;
  if (inputs.size() == definition_.operand_count)
    return add_map_step(binder, kernel, definition_.coefficients, out, inputs);

  const View* result = inputs[0];
  for (size_t index = 1; index < inputs.size(); ++index) {
    const View& next = index + 1 == inputs.size() ? out : binder.temporary(out.type, out.shape);
    add_map_step(binder, kernel, definition_.coefficients, next, {result, inputs[index]});
    result = &next;
  }
  binder.copy(out, *result);
}

}  // namespace ortolan

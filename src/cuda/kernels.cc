// The tasks that become generated kernels.
#include <algorithm>
#include <array>
#include <bit>

#include "base/fail.h"
#include "cuda/kernel_call.h"

namespace ortolan::cuda {
namespace {

/// Of the operands a and b, and the attributes alpha and beta.
constexpr auto kFormulas = std::to_array<std::pair<Opcode, std::string_view>>({
    {Opcode::Add, "a + b"},
    {Opcode::Sub, "a - b"},
    {Opcode::Mul, "a * b"},
    {Opcode::Div, "a / b"},
    {Opcode::Min, "minimum(a, b)"},
    {Opcode::Max, "maximum(a, b)"},
    {Opcode::Pow, "powf(a, b)"},
    {Opcode::PRelu, "a < 0 ? a * b : a"},
    {Opcode::Quantize, "clamp(rintf(a) + b, alpha, beta)"},
    {Opcode::Identity, "a"},
    {Opcode::Scale, "a * alpha"},
    {Opcode::Clamp, "clamp(a, alpha, beta)"},
    {Opcode::HardSigmoid, "clamp(a * alpha + beta, 0, 1)"},
    {Opcode::HardSwish, "a * clamp(a * (1.0f / 6) + 0.5f, 0, 1)"},
    {Opcode::LeakyRelu, "a < 0 ? a * alpha : a"},
    {Opcode::Abs, "fabsf(a)"},
    {Opcode::Neg, "-a"},
    {Opcode::Floor, "floorf(a)"},
    {Opcode::Ceil, "ceilf(a)"},
    {Opcode::Round, "rintf(a)"},
    {Opcode::Sigmoid, "1 / (1 + expf(-a))"},
    {Opcode::Silu, "a / (1 + expf(-a))"},
    {Opcode::Tanh, "tanhf(a)"},
    {Opcode::Erf, "erff(a)"},
    {Opcode::Gelu, "0.5f * a * (1 + erff(a * 0.707106781f))"},
    {Opcode::TanhGelu, "a / (1 + expf(-a * (1.59576912f + 0.0713548163f * a * a)))"},
    {Opcode::Sqrt, "sqrtf(a)"},
    {Opcode::Reciprocal, "1 / a"},
    {Opcode::Exp, "expf(a)"},
    {Opcode::Log, "logf(a)"},
    {Opcode::Elu, "a > 0 ? a * beta : expm1f(a) * alpha"},
    {Opcode::Softplus, "maximum(a, 0.0f) + log1pf(expf(-fabsf(a)))"},
    {Opcode::Sin, "sinf(a)"},
    {Opcode::Cos, "cosf(a)"},
});
static_assert(kFormulas.size() == static_cast<size_t>(Opcode::Cos) + 1);

std::string_view formula_of(Opcode opcode) {
  return std::ranges::find(kFormulas, opcode, [](const auto& row) { return row.first; })->second;
}

/// Of the operands x1 to x3. Integers wrap around.
std::string_view formula_of(PrimitiveTask::Kind kind) {
  using enum PrimitiveTask::Kind;
  switch (kind) {
    case Cast:
      return "x1";
    case Where:
      return "x1 ? x2 : x3";
    case Equal:
      return "x1 == x2";
    case Less:
      return "x1 < x2";
    case LessOrEqual:
      return "x1 <= x2";
    case Greater:
      return "x1 > x2";
    case GreaterOrEqual:
      return "x1 >= x2";
    case And:
      return "x1 && x2";
    case Or:
      return "x1 || x2";
    case Xor:
      return "x1 != x2";
    case Not:
      return "!x1";
    case IsNaN:
      return "x1 != x1";
    case Add:
      return "0ULL + x1 + x2";
    case Sub:
      return "0ULL + x1 - x2";
    case Mul:
      return "1ULL * x1 * x2";
    case Min:
      return "minimum(x1, x2)";
    case Max:
      return "maximum(x1, x2)";
  }
  return "";
}

std::string_view statement_of(RowTask::Kind kind) {
  using enum RowTask::Kind;
  switch (kind) {
    case Sum:
      return "set_result(place, row_sum_of(place, false));";
    case Mean:
      return "set_result(place, row_sum_of(place, false) / row_length(place));";
    case SumOfSquares:
      return "set_result(place, row_sum_of(place, true));";
    case L2:
      return "set_result(place, sqrtf(row_sum_of(place, true)));";
    case Max:
      return "set_result(place, row_maximum(place));";
    case Min:
      return "set_result(place, row_maximum(place, -1));";
    case Softmax:
      return "softmax(place, false, false);";
    case LogSoftmax:
      return "softmax(place, true, false);";
    case SoftmaxOrZeros:
      return "softmax(place, false, true);";
    case LayerNormalization:
      return "normalize(place, true);";
    case RmsNormalization:
      return "normalize(place, false);";
  }
  return "";
}

Views with_output_first(const View* out, Views inputs) {
  inputs.insert(0, out);
  return inputs;
}

KernelCall for_each_output(const View* out, const Views& inputs) {
  return {with_output_first(out, inputs), out->shape, memory_order(*out)};
}

std::string store(const View& out, std::string_view value) {
  return text("place.at<{0}>(0) = convert<{0}>({1});", type_in_kernels(out.type), value);
}

std::string literal(float value) {
  return text("__uint_as_float({:#x})", std::bit_cast<uint32_t>(value));
}

}  // namespace

Launch launch_for(Queue& queue, const ProgramTask& task) {
  std::string body;
  int next = 0;
  for (const View* input : task.inputs) {
    body += text("const float r{} = convert<float>(place.at<{}>({}));\n", next, type_in_kernels(input->type), next + 1);
    ++next;
  }
  for (const auto& [function, a, b] : task.program.code) {
    body +=
        text("const float r{} = [](float a, float b, float alpha, float beta) {{ return {}; }}(r{}, r{}, {}, {});\n",
             next++, formula_of(function.opcode), a, b, literal(function.alpha), literal(function.beta));
  }
  return for_each_output(task.out, task.inputs).prepare(queue, body + store(*task.out, text("r{}", next - 1)));
}

Launch launch_for(Queue& queue, const PrimitiveTask& task) {
  std::string body;
  for (size_t index = 0; index < task.inputs.size(); ++index)
    body += text("const auto x{0} = place.at<{1}>({0});\n", index + 1, type_in_kernels(task.inputs[index]->type));
  return for_each_output(task.out, task.inputs).prepare(queue, body + store(*task.out, formula_of(task.kind)));
}

Launch launch_for(Queue& queue, const GatherTask& task) {
  KernelCall call = for_each_output(task.out, {task.data, task.indices});
  call.numbers = {task.axis_size, task.axis_stride};
  call.fault = queue.fault_address();
  return call.prepare(
      queue, text("gather<{}, {}>(place);", type_in_kernels(task.out->type), type_in_kernels(task.indices->type)));
}

Launch launch_for(Queue& queue, const RowTask& task) {
  const View& x = *task.inputs[0];
  KernelCall call(with_output_first(task.out, task.inputs), x.shape, memory_order(x));
  call.row_axes = task.row_axes;
  call.real = task.epsilon;
  return call.prepare(queue, std::string(statement_of(task.kind)));
}

Launch launch_for(Queue& queue, const PoolTask& task) {
  constexpr size_t kSpatialAxes = 3;
  const View& image = *task.image;
  const Window& window = task.window;
  KernelCall call = for_each_output(task.out, {});
  call.views.push_back(&image);
  call.strides.push_back({image.strides[0], image.strides[1]});
  call.strides.back().resize(image.rank(), 0);
  for (size_t axis = 0; axis < kSpatialAxes; ++axis) {
    call.strides.push_back(Strides(image.rank(), 0));
    if (axis >= window.rank()) {
      call.numbers.insert(call.numbers.end(), {1, 1, 0, 1, 0});
      continue;
    }
    call.strides.back()[axis + 2] = window.strides[axis];
    call.numbers.insert(call.numbers.end(), {window.kernel[axis], window.dilations[axis], window.pads[axis],
                                             image.shape[axis + 2], image.strides[axis + 2]});
  }
  return call.prepare(queue, text("place.at(0) = pool(place, {});", task.reduction == Reduction::Max));
}

}  // namespace ortolan::cuda

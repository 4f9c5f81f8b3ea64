// The tasks that make each element from those in the same place, or from one that an index points at.
#include <bit>

#include "base/fail.h"
#include "base/types.h"
#include "cuda/kernel_call.h"

namespace ortolan::cuda {
namespace {

std::string literal(float value) {
  return text("__uint_as_float({:#x})", std::bit_cast<uint32_t>(value));
}

/// `statements` see the inputs' elements as x1, x2 and so on, and `result` sees what they declare.
Launch map(Queue& queue, const View& out, Views inputs, const std::string& statements, std::string_view result) {
  const bool is_copy = result == formula_of(PrimitiveTask::Kind::Cast);
  inputs.insert(0, &out);
  std::string loads;
  std::string elements;
  for (size_t array = 1; array < inputs.size(); ++array) {
    const std::string_view type = type_in_kernels(inputs[array]->type);
    loads += text("const auto pack{0} = place.load<{1}>({0});\n", array, type);
    elements += text("const auto x{0} = convert<{1}>(pack{0}[i]);\n", array,
                     is_narrow_float(inputs[array]->type) && !is_copy ? "float" : type);
  }
  const std::string body =
      text(R"(for_each_place<{0}>(arguments, [](const Place<{1}, {0}>& place) {{
{3}Pack<{2}, {0}> results;
for (int i = 0; i < {0}; ++i) {{
{4}{5}results[i] = convert<{2}>({6});
}}
place.store(0, results);
}});)",
           pack_for(out), inputs.size(), type_in_kernels(out.type), loads, elements, statements, result);
  const KernelCall call(inputs, out.shape);
  const KernelSource source{"elementwise", "places.cuh", call.type_of_arguments("NoSettings"), body, kBlockThreads};
  return call.for_each_place(queue, source, call.loops(memory_order(out)), pack_for(out), words_of(NoSettings{}));
}

}  // namespace

Launch launch_for(Queue& queue, const ProgramTask& task) {
  std::string statements;
  size_t next = 0;
  for (; next < task.inputs.size(); ++next)
    statements += text("const float r{} = convert<float>(x{});\n", next, next + 1);
  for (const auto& [function, a, b] : task.program.code) {
    statements +=
        text("const float r{} = [](float a, float b, float alpha, float beta) {{ return {}; }}(r{}, r{}, {}, {});\n",
             next++, formula_of(function.opcode), a, b, literal(function.alpha), literal(function.beta));
  }
  return map(queue, *task.out, task.inputs, statements, text("r{}", next - 1));
}

Launch launch_for(Queue& queue, const PrimitiveTask& task) {
  return map(queue, *task.out, task.inputs, "", formula_of(task.kind));
}

Launch launch_for(Queue& queue, const GatherTask& task) {
  const View& out = *task.out;
  const KernelCall call({&out, task.data, task.indices}, out.shape);
  const std::string body = text("gather<{}, {}, {}, {}>(arguments);", pack_for(out), type_in_kernels(out.type),
                                type_in_kernels(task.data->type), type_in_kernels(task.indices->type));
  const KernelSource source{"gather_elements", "gather.cuh", call.type_of_arguments("GatherSettings"), body,
                            kBlockThreads};
  const GatherSettings settings{task.axis_size, task.axis_stride, queue.fault_address()};
  return call.for_each_place(queue, source, call.loops(memory_order(out)), pack_for(out), words_of(settings));
}

}  // namespace ortolan::cuda

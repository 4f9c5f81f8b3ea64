#include "rewrite/quantized_values.h"

#include <cmath>

#include "graph/pattern.h"
#include "ops/integer_product.h"

namespace ortolan {
namespace {

/// The same as peel_constant() for a single number. If there is none, it is `otherwise`.
float peel_number(Value*& value, std::string_view type, float otherwise) {
  Value* inner = value;
  const Value* constant = peel_constant(inner, type);
  const std::optional<double> number = constant == nullptr ? std::nullopt : scalar_of(*constant);
  if (!number) return otherwise;
  value = inner;
  return static_cast<float>(*number);
}

float lowest_level(DataType type) {
  return type == DataType::Int8 ? INT8_MIN : 0;
}

std::optional<Quantized> if_plain(Value& reals, Value& levels, float scale, double zero_point) {
  const DataType type = levels.info.type;
  const double above_lowest = zero_point - lowest_level(type);
  const bool is_level = above_lowest >= 0 && above_lowest <= UINT8_MAX && zero_point == std::trunc(zero_point);
  const bool has_types = reals.info.type == DataType::Float32 && Bytes::contains(type);
  if (!has_types || !is_level || !std::isnormal(scale) || scale < 0) return std::nullopt;
  return Quantized{&reals, &levels, scale, static_cast<int32_t>(zero_point)};
}

}  // namespace

std::optional<Quantized> Quantized::behind(Value& reals) {
  Value* value = &reals;
  const float scale = peel_number(value, "Mul", 1);
  const float zero_point = peel_number(value, "Sub", 0);
  if (value->producer == nullptr || value->producer->type != "Cast") return std::nullopt;
  return if_plain(reals, *value->producer->inputs[0], scale, zero_point);
}

std::optional<Quantized> Quantized::made_by(const Node& node) {
  if (node.type != "Cast") return std::nullopt;
  const Node* rounding = node.inputs[0]->producer;
  const std::optional<Function> function = function_of(rounding);
  const float lowest = lowest_level(node.output().info.type);
  if (!function || function->opcode != Opcode::Quantize || function->alpha != lowest ||
      function->beta != lowest + UINT8_MAX)
    return std::nullopt;

  Value* reals = rounding->inputs[0];
  const std::optional<double> zero_point = scalar_of(*rounding->inputs[1]);
  if (!zero_point || rounding->inputs[1]->rank() > reals->rank().value_or(0)) return std::nullopt;
  const float scale = peel_number(reals, "Div", 1);
  return if_plain(*reals, node.output(), scale, *zero_point);
}

LevelRange Quantized::range() const {
  const float low = lowest_level(levels->info.type) - static_cast<float>(zero_point);
  return {low, low + UINT8_MAX, zero_point};
}

Value* peel_constant(Value*& value, std::string_view type) {
  const Node* node = value->producer;
  if (node == nullptr || node->type != type || node->inputs.size() != 2 || !node->op->has_usual_meaning())
    return nullptr;
  const bool is_swapped = (type == "Add" || type == "Mul") && node->inputs[0]->is_constant();
  Value* x = node->inputs[is_swapped ? 1 : 0];
  Value* constant = node->inputs[is_swapped ? 0 : 1];
  if (!constant->is_constant() || constant->rank() > x->rank().value_or(0)) return nullptr;
  value = x;
  return constant;
}

bool varies_only_along(const Dims& constant, const Dims& shape, size_t axis) {
  if (constant.size() > shape.size()) return false;
  const size_t from_end = shape.size() - axis;
  const Dim count = product(constant);
  return count == 1 ||
         (count == shape[axis] && from_end <= constant.size() && constant[constant.size() - from_end] == count);
}

Value& add_after(Graph& graph, const Node& present, std::string type, OperatorPtr op, std::vector<Value*> inputs,
                 TensorInfo output) {
  Value& result = graph.add_value(present.output().name);
  result.info = std::move(output);
  Node node{present.name, std::move(type), std::move(op), std::move(inputs), {&result}};
  node.origin = present.origin;
  graph.add_node(std::move(node));
  return result;
}

std::optional<Function> function_of(const Node* node) {
  const auto* op = node == nullptr ? nullptr : node->as<Elementwise>();
  const std::optional<Program> program = op == nullptr ? std::nullopt : op->as_program(node->input_infos());
  return program && program->code.size() == 1 ? std::optional(program->code[0].function) : std::nullopt;
}

}  // namespace ortolan

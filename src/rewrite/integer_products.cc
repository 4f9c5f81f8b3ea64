// From products of dequantised tensors to products of their levels, and on to levels again.
#include <cmath>

#include "base/convert.h"
#include "ops/conv.h"
#include "ops/levels.h"
#include "ops/matmul.h"
#include "ops/operators.h"
#include "ops/quantize.h"
#include "rewrite/quantized_values.h"
#include "rewrite/rewrite.h"

namespace ortolan {
namespace {

/// What takes the place of a Conv, a MatMul or a Gemm.
struct IntegerTwin {
  OperatorPtr op;
  size_t output_axis;        // Of the weights.
  size_t trailing_axes = 0;  // Those of the result that come after its columns.
};

std::optional<IntegerTwin> integer_twin(const Node& node) {
  const size_t rank = node.inputs[1]->rank().value_or(0);
  if (const auto* conv = node.as<Conv>(); conv != nullptr && rank > 2) {
    const Value* bias = node.inputs.size() > 2 ? node.inputs[2] : nullptr;
    if (bias != nullptr && (!bias->is_constant() || bias->info.shape != Dims{(*node.inputs[1]->info.shape)[0]}))
      return std::nullopt;
    return IntegerTwin{integer_convolution(conv->window(), conv->groups()), 0, rank - 2};
  }
  const std::optional<bool> transposes = transposes_weights_if_plain(*node.op);
  if (!transposes || rank != 2 || !node.output().rank()) return std::nullopt;
  return IntegerTwin{integer_matrix_product(*transposes), *transposes ? 0U : 1U};
}

OperatorPtr standard_operator(std::string_view type, const Attributes& attributes = {}) {
  return standard_operators().find(type)->create(attributes);
}

/// x W + bias becomes float(levels of x times levels of W) * both scales + bias.
void multiply_levels(Graph& graph, Node& node) {
  if (node.as<Product>() == nullptr) return;
  const auto* weights = node.inputs[1]->read_data.target<QuantizedWeights>();
  const std::optional<Quantized> x = Quantized::behind(*node.inputs[0]);
  const std::optional<IntegerTwin> twin = weights != nullptr && x ? integer_twin(node) : std::nullopt;
  if (!twin || (weights->scales.element_count() > 1 && weights->axis != twin->output_axis)) return;

  // Longer sums could wrap around, where those of the floats would not.
  constexpr int64_t kMostTerms = INT32_MAX / (UINT8_MAX * UINT8_MAX);
  const Dims& weight_shape = *node.inputs[1]->info.shape;
  const int64_t outputs = weight_shape[twin->output_axis].number();
  if (outputs == 0 || product(weight_shape).number() / outputs > kMostTerms) return;

  const auto constant = [&](Tensor value) { return &graph.add_constant("a constant", std::move(value)); };
  const auto along_columns = [&](const Tensor& list, float factor) {
    Shape shape(twin->trailing_axes + 1, 1);
    shape[0] = list.element_count();
    Reals values(list.values<float>().begin(), list.values<float>().end());
    for (float& value : values) value *= factor;
    return constant({shape, values});
  };
  Value& levels = graph.add_value(node.inputs[1]->name);
  levels.info = {weights->type, weight_shape};
  levels.read_data = weights->read_levels;
  Value* x_zero = constant(Tensor({}, {x->zero_point}).cast(x->levels->info.type));

  const TensorInfo info = node.output().info;
  Value* result =
      &add_after(graph, node, node.type, twin->op, {x->levels, &levels, x_zero, constant(weights->zero_points)},
                 {DataType::Int32, info.shape});
  const Attributes to_float{{"to", static_cast<int64_t>(DataType::Float32)}};
  result = &add_after(graph, node, "Cast", standard_operator("Cast", to_float), {result}, info);
  result = &add_after(graph, node, "Mul", standard_operator("Mul"), {result, along_columns(weights->scales, x->scale)},
                      info);
  if (Value* bias = node.inputs.size() > 2 ? node.inputs[2] : nullptr) {
    if (twin->trailing_axes > 0) bias = along_columns(bias->load().clone(), 1);
    result = &add_after(graph, node, "Add", standard_operator("Add"), {result, bias}, info);
  }
  graph.replace(node.output(), *result);
}

/// The steps that `y` is rounded from, narrowed by a Relu or a Clip before it. Moves `y.reals` on past that.
LevelRange peel_clamp(Quantized& y) {
  LevelRange range = y.range();
  const std::optional<Function> function = function_of(y.reals->producer);
  if (!function || function->opcode != Opcode::Clamp || !(function->alpha <= function->beta)) return range;
  Value* inner = y.reals->producer->inputs[0];
  if (y.reals->use_count > 1 || inner->rank() != y.reals->rank()) return range;
  y.reals = inner;
  const auto steps = [&](float bound) { return std::clamp(bound / y.scale, range.low, range.high); };
  return {steps(function->alpha), steps(function->beta), range.zero_point};
}

/// An integer product, and the constants that its sums meet on their way to a value, the outermost first.
struct ScaledProduct {
  static std::optional<ScaledProduct> behind(Value* value) {
    ScaledProduct found;
    while (value->use_count == 1 && value->producer != nullptr) {
      const Node& node = *value->producer;
      const DataType type = value->info.type;
      if (node.as<IntegerProduct>() != nullptr) {
        found.node = &node;
        return found;
      }
      if (node.type == "Cast" && type == DataType::Float32 && node.inputs[0]->info.type == DataType::Int32) {
        value = node.inputs[0];
      } else if (const Value* addend = peel_constant(value, "Add")) {
        found.terms.push_back({addend, false});
      } else if (const Value* factor = type == DataType::Float32 ? peel_constant(value, "Mul") : nullptr) {
        found.terms.push_back({factor, true});
      } else {
        break;
      }
    }
    return std::nullopt;
  }

  /// Absent unless each constant is finite, and varies only from column to column.
  std::optional<Requantized::Scaling> scaling(float step, const LevelRange& range) const {
    const std::optional<Dims>& shape = node->output().info.shape;
    if (!shape) return std::nullopt;
    const size_t axis = *node->as<IntegerProduct>()->column_axis(node->input_infos(), shape->size());
    if (!(*shape)[axis].is_number()) return std::nullopt;
    const int64_t columns = (*shape)[axis].number();

    Requantized::Scaling made{std::vector<int32_t>(columns), Reals(columns, 1 / step), Reals(columns), range};
    for (const auto& [constant, multiplies] : terms) {
      if (!varies_only_along(*constant->info.shape, *shape, axis)) return std::nullopt;
      const std::vector<double> values = doubles_of(constant->load());
      for (int64_t column = 0; column < columns; ++column) {
        const double value = values[values.size() == 1 ? 0 : column];
        if (constant->info.type == DataType::Int32) {
          made.offsets[column] = static_cast<int32_t>(made.offsets[column] + static_cast<int64_t>(value));
        } else if (multiplies) {
          made.factors[column] *= static_cast<float>(value);
        } else {
          made.shifts[column] += made.factors[column] * static_cast<float>(value);
        }
        if (!std::isfinite(made.factors[column] + made.shifts[column])) return std::nullopt;
      }
    }
    return made;
  }

  struct Term {
    const Value* constant;
    bool multiplies;
  };

  const Node* node = nullptr;
  std::vector<Term> terms;
};

void take_place_of(Graph& graph, Node& node, const Node& product, const std::string& suffix, OperatorPtr op,
                   std::vector<Value*> inputs) {
  node.name = product.name;
  node.origin = product.origin;
  graph.redefine(node, product.type + suffix, std::move(op), std::move(inputs));
}

/// Quantize(Dequantize(a requantised product) + Dequantize(other levels))
void fuse_residual(Graph& graph, Node& node, const Quantized& y, const LevelRange& range) {
  const Node* add = y.reals->producer;
  if (add == nullptr || add->type != "Add" || !add->op->has_usual_meaning() || y.reals->use_count > 1) return;
  std::optional<Quantized> own = Quantized::behind(*add->inputs[0]);
  std::optional<Quantized> other = Quantized::behind(*add->inputs[1]);
  if (!own || !other || !own->levels->info.shape || own->levels->info.shape != other->levels->info.shape) return;
  const auto can_take_it = [](const Quantized& x) {
    const auto* product = x.levels->producer == nullptr ? nullptr : x.levels->producer->as<Requantized>();
    return product != nullptr && !product->has_residual() && x.levels->use_count == 1 && x.reals->use_count == 1;
  };
  if (!can_take_it(*own)) std::swap(own, other);
  if (!can_take_it(*own)) return;

  const Node& product = *own->levels->producer;
  const Requantized& op = *product.as<Requantized>();
  const Requantization::Residual residual{
      {.zero_point = other->zero_point}, other->scale / y.scale, own->scale / y.scale, range};
  if (op.zero_point() != own->zero_point || !std::isfinite((residual.factor + residual.product_factor) * UINT8_MAX))
    return;
  std::vector<Value*> inputs = product.inputs;
  inputs.resize(Requantized::kResidual);
  inputs.push_back(other->levels);
  take_place_of(graph, node, product, "+Add", op.with_residual(residual), std::move(inputs));
}

void fuse_quantization(Graph& graph, Node& node) {
  std::optional<Quantized> y = Quantized::made_by(node);
  if (!y) return;
  const LevelRange range = peel_clamp(*y);
  const std::optional<ScaledProduct> product = ScaledProduct::behind(y->reals);
  if (!product) return fuse_residual(graph, node, *y, range);
  if (std::optional<Requantized::Scaling> scaling = product->scaling(y->scale, range)) {
    const auto op = std::make_shared<Requantized>(product->node->op, std::move(*scaling));
    take_place_of(graph, node, *product->node, "+Quantize", op, product->node->inputs);
  }
}

void fuse_cast_to_floats(Graph& graph, Node& node) {
  if (node.type != "Cast" || node.output().info.type != DataType::Float32 || node.inputs[0]->use_count > 1) return;
  const Node* producer = node.inputs[0]->producer;
  if (const auto* product = producer == nullptr ? nullptr : producer->as<IntegerProduct>())
    take_place_of(graph, node, *producer, "+Cast", product->giving_floats(), producer->inputs);
}

}  // namespace

void use_integer_products(Graph& graph) {
  for (const auto rewrite_node : {multiply_levels, fuse_quantization, fuse_cast_to_floats})
    graph.edit([&](Node& node) { rewrite_node(graph, node); });
}

}  // namespace ortolan

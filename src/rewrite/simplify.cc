#include <cmath>
#include <unordered_map>

#include "base/convert.h"
#include "graph/evaluate.h"
#include "graph/pattern.h"
#include "graph/symbols.h"
#include "kernels/copy.h"
#include "ops/shape_queries.h"
#include "rewrite/rewrite.h"

namespace ortolan {
namespace {

// Folding must not turn a small file into a large model: a node may have this many more elements than the inputs that
// it frees, and all nodes together this many. What is not folded is computed when it is needed.
constexpr double kMostGrowthPerNode = 1 << 18;
constexpr double kMostGrowthInAll = 1 << 24;

// Nor may it take long: this many steps in all, and a few more for each element of the model's own constants.
constexpr double kMostWork = 1 << 28;
constexpr double kWorkPerConstant = 16;

/// At most how many steps it takes to make `made` elements from inputs of up to `largest`.
double work_of(Cost cost, double made, double largest) {
  constexpr double kProductsPerStep = 16;
  if (cost == Cost::Product) return made + largest * std::sqrt(made) / kProductsPerStep;
  return cost == Cost::Quadratic ? made * largest : made + largest;
}

/// The input that the node's only used output is a plain copy of, or null.
Value* unchanged_input(const Node& node) {
  const TensorInfo& out = node.output().info;
  const auto keeps_shape = [&](const Value* input) { return out.shape && input->info.shape == out.shape; };
  const std::string& type = node.type;
  if (node.inputs.empty() || !node.op->has_usual_meaning()) return nullptr;
  Value* first = node.inputs[0];

  if (type == "Cast") return first->info.type == out.type ? first : nullptr;
  if (type == "Concat") return node.inputs.size() == 1 ? first : nullptr;
  if (type == "Reshape" || type == "Expand" || type == "Flatten") return keeps_shape(first) ? first : nullptr;
  if ((type == "Mul" || type == "Div") && scalar_of(*node.inputs[1]) == 1 && keeps_shape(first)) return first;
  return nullptr;
}

Tensor tensor_of_contents(const TensorInfo& info) {
  Tensor tensor = Tensor::uninitialized(info.type, to_shape(*info.shape));
  IndexTypes::With<bool>::visit(info.type, [&]<class T>() {
    std::ranges::transform(to_shape(*info.contents), tensor.mutable_values<T>().begin(), convert<T, int64_t>);
  });
  return tensor;
}

class Simplifier {
 public:
  Simplifier(const Lowering& lowering, Threads threads)
      : graph_(lowering.graph()), threads_(threads), symbols_(lowering.symbols()) {
    for (const Value& value : graph_.values()) {
      if (value.is_constant()) work_left_ += kWorkPerConstant * value.info.least_elements();
    }
  }

  void visit(Node& node) {
    if (Value* input = unchanged_input(node)) return graph_.replace(node.output(), *input);
    if (fold_constants(node)) return;

    const TensorInfo& info = node.output().info;
    if (node.outputs.size() > 1 || !info.contents || std::ranges::any_of(*info.contents, &Dim::is_unknown)) return;
    if (all_numbers(*info.contents)) return graph_.fold(node, {tensor_of_contents(info)});
    compute_from_shapes(node);
  }

 private:
  bool fold_constants(Node& node) {
    const auto is_constant = [](const Value* input) { return input == nullptr || input->is_constant(); };
    const auto has_fixed_shape = [](const Value* output) { return output->info.has_fixed_shape(); };
    if (!std::ranges::all_of(node.inputs, is_constant) || !std::ranges::all_of(node.outputs, has_fixed_shape))
      return false;
    if (!node.op->is_foldable()) return false;
    if (node.op->reads_only_shapes()) return false;  // Its contents are known without reading any weights.

    double made = 0;
    double freed = 0;
    double largest = 0;
    for (const Value* output : node.outputs) made += output->info.least_elements();
    for (const Value* input : node.inputs) {
      if (input == nullptr) continue;
      largest = std::max(largest, input->info.least_elements());
      if (input->use_count == 1) freed += input->info.least_elements();
    }
    // Another form of a weight, such as its transpose, is worth having even if the first is still needed.
    const double growth = made <= largest ? 0 : made - freed;
    if (growth > kMostGrowthPerNode || total_growth_ + growth > kMostGrowthInAll) return false;
    const double work = work_of(node.op->cost(), made, largest);
    if (work > work_left_) return false;
    work_left_ -= work;

    std::optional<std::vector<Tensor>> outputs = compute(node);
    if (!outputs) return false;
    total_growth_ += std::max(growth, 0.0);
    graph_.fold(node, std::move(*outputs));
    return true;
  }

  /// Absent if the node fails, which is then left for the run to report.
  std::optional<std::vector<Tensor>> compute(const Node& node) const {
    std::deque<TensorInfo> loaded;
    SmallVector<const TensorInfo*> inputs;
    for (const Value* input : node.inputs)
      inputs.push_back(input == nullptr ? nullptr : &loaded.emplace_back(TensorInfo::of(input->load())));
    try {
      std::vector<Tensor> outputs = evaluate(node, Inputs(inputs), threads_);
      for (Tensor& output : outputs) {
        if (!output.is_writable()) output = dense_copy(output, threads_);  // A view would keep all of its input alive.
      }
      return outputs;
    } catch (const Error&) {
      return std::nullopt;
    }
  }

  void compute_from_shapes(Node& node) {
    Value& output = node.output();
    Value*& twin = expressions_[text("{} {}", output.info, join(*output.info.contents))];
    if (twin != nullptr && twin->producer != nullptr) return graph_.replace(output, *twin);
    twin = &output;

    std::vector<Value*> sources;
    std::vector<ShapeExpressions::Binding> bindings;
    const auto bind_symbol = [&](int symbol) {
      const auto [value, axis] = symbols_.source(symbol);
      const auto input = static_cast<size_t>(std::ranges::find(sources, value) - sources.begin());
      if (input == sources.size()) sources.push_back(value);
      bindings.push_back({symbol, input, axis});
    };
    for (const Dim& expression : *output.info.contents) expression.for_each_symbol(bind_symbol);
    graph_.redefine(node, "Shape", std::make_shared<ShapeExpressions>(output.info, std::move(bindings)),
                    std::move(sources));
  }

  Graph& graph_;
  Threads threads_;
  const Symbols& symbols_;
  double total_growth_ = 0;
  double work_left_ = kMostWork;
  std::unordered_map<std::string, Value*> expressions_;
};

}  // namespace

std::vector<Node> simplify(Lowering& lowering, Threads threads) {
  Simplifier simplifier(lowering, threads);
  std::vector<Node> written;
  lowering.run([&](Node& node) {
    written.push_back(node);
    simplifier.visit(node);
  });
  return written;
}

}  // namespace ortolan

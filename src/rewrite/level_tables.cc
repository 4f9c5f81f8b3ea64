// Between quantised layers, most operators only move levels about, or compute a function of one level.
#include <cmath>
#include <numeric>
#include <set>
#include <unordered_map>

#include "graph/evaluate.h"
#include "ops/levels.h"
#include "rewrite/quantized_values.h"
#include "rewrite/rewrite.h"

namespace ortolan {
namespace {

constexpr int64_t kLevelCount = 256;

/// Every level of the type, in the order of their bits.
Tensor all_levels(DataType type) {
  Tensor levels = Tensor::uninitialized(type, {kLevelCount});
  auto* bits = static_cast<uint8_t*>(levels.mutable_data());
  std::iota(bits, bits + kLevelCount, 0);
  return levels;
}

/// A value each of whose elements depends on just that element of some levels.
struct Tabulated {
  bool is_identity() const {
    const auto bits = [](const Tensor& table) {
      return std::span(static_cast<const uint8_t*>(table.data()), kLevelCount);
    };
    return results.type() == levels->info.type && std::ranges::equal(bits(results), bits(all_levels(results.type())));
  }

  Value* levels;
  Tensor results;
};

class Tabulator {
 public:
  explicit Tabulator(Graph& graph) : graph_(graph) {}

  void visit(Node& node) {
    if (const std::optional<Quantized> y = Quantized::made_by(node); y && move_levels(node, *y)) return;
    const std::optional<Tabulated> table = tabulate(node);
    if (!table) return;
    tables_.emplace(&node.output(), *table);
    if (!Bytes::contains(table->results.type())) return;
    if (table->is_identity()) return graph_.replace(node.output(), *table->levels);
    graph_.redefine(node, "Table", std::make_shared<LevelTable>(table->results), {table->levels});
  }

 private:
  const Tabulated* find(const Value* value) const {
    const auto found = tables_.find(value);
    return found == tables_.end() ? nullptr : &found->second;
  }

  /// Runs the node itself on all the levels.
  std::optional<Tabulated> tabulate(const Node& node) const {
    const DataType type = node.output().info.type;
    const bool is_cast = node.type == "Cast" && (type == DataType::Float32 || Bytes::contains(type));
    const bool is_function =
        node.as<Elementwise>() != nullptr && type == DataType::Float32 && node.op->has_usual_meaning();
    if ((!is_cast && !is_function) || !node.op->is_foldable()) return std::nullopt;

    Value* levels = nullptr;
    std::deque<TensorInfo> columns;
    SmallVector<const TensorInfo*> inputs;
    for (Value* input : node.inputs) {
      if (input == nullptr || input->info.data.element_count() == 1) {
        inputs.push_back(input == nullptr ? nullptr : &input->info);
        continue;
      }
      const Tabulated* known = find(input);
      if (known == nullptr && !(is_cast && Bytes::contains(input->info.type))) return std::nullopt;
      const Tabulated table = known != nullptr ? *known : Tabulated{input, all_levels(input->info.type)};
      if (levels != nullptr && levels != table.levels) return std::nullopt;
      levels = table.levels;
      inputs.push_back(&columns.emplace_back(TensorInfo::of(table.results)));
    }
    if (levels == nullptr || !levels->rank() || levels->rank() != node.output().rank()) return std::nullopt;
    const Tensor results = evaluate(node, Inputs(inputs), Threads(1))[0];
    return Tabulated{levels, Tensor::wrap(type, {kLevelCount}, {1}, results.data(), results.owner())};
  }

  /// Quantize(Move(x)) is Move(Quantize(x)), which is worth having if `x` is itself made from levels.
  bool move_levels(Node& node, const Quantized& y) {
    static const std::set<std::string_view> movers{"Concat", "Flatten", "MaxPool",   "Reshape",
                                                   "Slice",  "Squeeze", "Transpose", "Unsqueeze"};
    const Node* mover = y.reals->producer;
    if (mover == nullptr || !movers.contains(mover->type) || mover->outputs.size() > 1 || y.reals->use_count > 1)
      return false;
    std::vector<Value*> inputs = mover->inputs;
    const std::span moved(inputs.data(), mover->op->joins_inputs() ? inputs.size() : 1);
    const auto is_finite_table = [&](const Value* input) {
      const Tabulated* table = find(input);
      return table != nullptr &&
             std::ranges::all_of(table->results.values<float>(), [](float x) { return std::isfinite(x); });
    };
    if (!std::ranges::all_of(moved, is_finite_table)) return false;

    for (Value*& input : moved) {
      const Tabulated table{find(input)->levels, quantized(find(input)->results, y)};
      input = table.is_identity() ? table.levels
                                  : &add_after(graph_, node, "Table", std::make_shared<LevelTable>(table.results),
                                               {table.levels}, {table.results.type(), input->info.shape});
    }
    graph_.replace(node.output(),
                   add_after(graph_, *mover, mover->type, mover->op, std::move(inputs), node.output().info));
    return true;
  }

  static Tensor quantized(const Tensor& reals, const Quantized& y) {
    const LevelRange range = y.range();
    std::vector<int32_t> levels;
    for (const float real : reals.values<float>())
      levels.push_back(static_cast<int32_t>(std::rint(std::clamp(real / y.scale, range.low, range.high))) +
                       y.zero_point);
    return Tensor({kLevelCount}, levels).cast(y.levels->info.type);
  }

  Graph& graph_;
  std::unordered_map<const Value*, Tabulated> tables_;
};

}  // namespace

void keep_levels(Graph& graph) {
  Tabulator tabulator(graph);
  graph.edit([&](Node& node) { tabulator.visit(node); });
}

}  // namespace ortolan

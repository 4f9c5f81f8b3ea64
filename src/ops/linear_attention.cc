#include "graph/binder.h"
#include "ops/heads.h"
#include "ops/operators.h"

namespace ortolan {
namespace {

/// Each head keeps a matrix from keys to values, which every step decays, corrects and then reads.
class LinearRecurrence final : public Operator {
 public:
  /// Queries are [batch, heads, group, length, key width]; the state is [batch, heads, key width, value width]; the
  /// others are [batch, heads, length, their width], and the last two are optional.
  enum : size_t { kQueries, kKeys, kValues, kState, kDecays, kRates };

  void infer_types(Inference& node) const override {
    for (size_t index = 0; index < node.count(); ++index) node.require_type(index, TypeList<float>::contains);
    Operator::infer_types(node);
  }

  Cost cost() const override { return Cost::Quadratic; }

  void infer_shapes(Inference& node) const override {
    Dims shape = node.shape(kQueries);
    const Dims keys{shape[0], shape[1], shape[3], shape[4]};
    const Dim& width = node.shape(kValues).back();
    const auto fits = [&](size_t index, const Dims& wanted) {
      return !node.has(index) || may_broadcast_to(node.shape(index), wanted);
    };
    require(fits(kKeys, keys) && fits(kDecays, keys) && fits(kValues, {keys[0], keys[1], keys[2], width}) &&
                fits(kRates, {keys[0], keys[1], keys[2], 1}) && fits(kState, {keys[0], keys[1], keys[3], width}),
            "the inputs do not agree on the batch, the length or the size of a head");
    shape.back() = width;
    node.set_shape(shape);
    node.set_shape({keys[0], keys[1], keys[3], width}, 1);
  }

  void bind(Binder& binder) const override {
    const View& queries = binder.dense_input(kQueries);
    const View& out = binder.dense_output(0);
    const View& state = binder.dense_output(1);
    binder.copy(state, binder.input(kState));
    const auto by_step = [&](size_t index, int64_t width) {
      const Shape shape{out.shape[0], out.shape[1], out.shape[3], width};
      return binder.node().has(index) ? &binder.conform(binder.broadcast(binder.input(index), shape), Layout::dense(4))
                                      : nullptr;
    };
    const Heads heads{&queries,
                      by_step(kKeys, state.shape[2]),
                      by_step(kValues, state.shape[3]),
                      by_step(kDecays, state.shape[2]),
                      by_step(kRates, 1),
                      &state,
                      &out};
    binder.add_step([heads](Threads threads) {
      const auto cycles = static_cast<double>(heads.out->shape[3] * element_count(heads.state->shape, 2));
      threads.for_ranges(element_count(heads.state->shape, 0, 2), cycles, [&](int64_t first, int64_t last) {
        for (int64_t head = first; head < last; ++head) heads.run(head);
      });
    });
  }

 private:
  struct Heads {
    void run(int64_t head) const {
      const int64_t group = out->shape[2];
      const int64_t length = out->shape[3];
      const int64_t depth = state->shape[2];
      const int64_t width = state->shape[3];
      float* matrix = state->as<float>() + head * depth * width;
      const auto read = [&](const float* by, float* __restrict to) {
        std::fill_n(to, width, 0.0f);
        for (int64_t k = 0; k < depth; ++k) {
          for (int64_t i = 0; i < width; ++i) to[i] += by[k] * matrix[k * width + i];
        }
      };

      const Scratch<float> memory(width);
      float* change = memory.data();
      for (int64_t time = 0, step = head * length; time < length; ++time, ++step) {
        const float* key = keys->as<float>() + step * depth;
        const float* value = values->as<float>() + step * width;
        for (int64_t k = 0; k < depth && decays != nullptr; ++k) {
          for (float& element : std::span(matrix + k * width, width)) element *= decays->as<float>()[step * depth + k];
        }
        if (rates != nullptr) read(key, change);
        for (int64_t i = 0; i < width; ++i)
          change[i] = rates == nullptr ? value[i] : rates->as<float>()[step] * (value[i] - change[i]);
        for (int64_t k = 0; k < depth; ++k) {
          for (int64_t i = 0; i < width; ++i) matrix[k * width + i] += key[k] * change[i];
        }
        for (int64_t row = head * group * length + time; row < (head + 1) * group * length; row += length) {
          read(queries->as<float>() + row * depth, out->as<float>() + row * width);
        }
      }
    }

    const View* queries;
    const View* keys;
    const View* values;
    const View* decays;
    const View* rates;
    const View* state;
    const View* out;
  };
};

void linear_attention(Builder& node) {
  enum class Rule { GatedDelta, Gated, Delta, Linear };
  const Attributes& attributes = node.attributes();
  const auto rule = attributes.choice<Rule>("update_rule", {"gated_delta", "gated", "delta", "linear"});
  const int64_t query_heads = attributes.count("q_num_heads");
  const int64_t heads = attributes.count("kv_num_heads");
  const auto input = [&](size_t index) { return cast(node.input(index), DataType::Float32); };

  const Expr queries = split_heads(input(0), query_heads);
  const Expr keys = split_heads(input(1), heads);
  const Expr state = node.input(3) ? input(3) : number(node, DataType::Float32, 0);
  const Expr decays =
      rule == Rule::GatedDelta || rule == Rule::Gated ? op("Exp", {split_heads(input(4), heads)}) : Expr();
  const Expr rates =
      rule == Rule::GatedDelta || rule == Rule::Delta ? unsqueeze(transpose(input(5), {0, 2, 1}), {3}) : Expr();
  const Expr grouped = reshape(queries, {size_along(queries, 0), heads, query_heads / heads, shape_of(queries, 2)});
  const std::vector<Expr> results = node.add(std::make_shared<LinearRecurrence>(),
                                             {grouped, keys, split_heads(input(2), heads), state, decays, rates}, 2);

  const Expr sums = merge_heads(reshape(results[0], {shape_of(queries, 0, 3), size_along(results[0], -1)}));
  const float scale = attributes.real("scale", 0);
  const Expr output = scale != 0 ? sums * scale : sums / op("Sqrt", {cast(size_along(keys, -1), DataType::Float32)});
  node.set_outputs({cast(output, node.input(0).type()), cast(results[1], node.input(node.input(3) ? 3 : 0).type())});
}

}  // namespace

void add_linear_attention(Registry& registry) {
  registry.compose("LinearAttention", {3, 6}, {1, 2}, linear_attention).keeps_narrow_floats();
}

}  // namespace ortolan

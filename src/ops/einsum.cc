// Einsum as transposes, sums and matrix products, taking the operands from left to right.
#include "graph/binder.h"
#include "ops/compose.h"
#include "ops/operators.h"

namespace ortolan {
namespace {

/// A letter for each axis. The axes of an ellipsis are 1, 2 and so on, counting from its end.
using Labels = std::u16string;

bool has(const Labels& labels, char16_t label) {
  return labels.find(label) != Labels::npos;
}

struct Factor {
  Expr value;
  Labels labels;
};

/// Merges axis `second` into the earlier axis `first`.
class Diagonal final : public PortableOperator {
 public:
  Diagonal(size_t first, size_t second) : first_(first), second_(second) {}

  void infer_shapes(Inference& node) const override {
    Dims shape = node.shape(0);
    require(second_ < shape.size() && may_equal(shape[first_], shape[second_]),
            "axes with one label must have one size");
    shape.erase(second_);
    node.set_shape(std::move(shape));
  }

  void bind(Binder& binder) const override {
    const View& x = binder.input(0);
    Strides strides = x.strides;
    strides[first_] += strides[second_];
    strides.erase(second_);
    binder.set_output(0, binder.view(x, binder.output_shape(), std::move(strides)));
  }

 private:
  size_t first_;
  size_t second_;
};

/// `ellipsis_rank(letters)` is asked only if the term has an ellipsis.
Labels parse_term(std::string term, FunctionRef<int64_t(int64_t letters)> ellipsis_rank) {
  const size_t dots = term.find("...");
  if (dots != std::string::npos) term.erase(dots, 3);
  const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
  if (!std::ranges::all_of(term, is_letter))
    fail(ErrorKind::InvalidModel, "'{}' in the equation is not a run of letters", term);
  Labels labels(term.begin(), term.end());
  if (dots == std::string::npos) return labels;
  const int64_t rank = ellipsis_rank(std::ssize(term));
  require(rank < 'A', "the ellipsis stands for {} axes", rank);
  for (int64_t axis = 1; axis <= rank; ++axis) labels.insert(dots, 1, static_cast<char16_t>(axis));
  return labels;
}

Factor without_repeats(Factor factor) {
  for (size_t axis = factor.labels.size(); axis-- > 0;) {
    const size_t first = factor.labels.find(factor.labels[axis]);
    if (first == axis) continue;
    factor.value = factor.value.builder().add(std::make_shared<Diagonal>(first, axis), {factor.value})[0];
    factor.labels.erase(axis, 1);
  }
  return factor;
}

/// Sums over the axes that are not `needed`.
Factor summed(const Factor& factor, const Labels& needed) {
  Ints axes;
  Labels rest;
  for (size_t axis = 0; axis < factor.labels.size(); ++axis) {
    has(needed, factor.labels[axis]) ? rest.push_back(factor.labels[axis]) : axes.push_back(static_cast<int64_t>(axis));
  }
  return axes.empty() ? factor : Factor{op("ReduceSum", {factor.value, axes}, {{"keepdims", 0}}), rest};
}

Expr arranged(const Factor& factor, const Labels& labels) {
  Ints order;
  for (const char16_t label : labels) order.push_back(static_cast<int64_t>(factor.labels.find(label)));
  return transpose(factor.value, order);
}

Factor contract(const Factor& a, const Factor& b, const Labels& needed) {
  Labels batch;
  Labels inner;
  Labels rows;
  Labels columns;
  for (const char16_t label : a.labels) (!has(b.labels, label) ? rows : has(needed, label) ? batch : inner) += label;
  for (const char16_t label : b.labels) {
    if (!has(a.labels, label)) columns += label;
  }
  const int64_t batch_rank = std::ssize(batch);
  const int64_t rows_end = batch_rank + std::ssize(rows);
  const int64_t inner_end = batch_rank + std::ssize(inner);
  const Expr left = arranged(a, batch + rows + inner);
  const Expr right = arranged(b, batch + inner + columns);

  // An inner axis of size 1 broadcasts too.
  const Expr inner_sizes = where(op("Equal", {shape_of(left, rows_end), 1}), shape_of(right, batch_rank, inner_end),
                                 shape_of(left, rows_end));
  const Expr depth = op("ReduceProd", {inner_sizes});
  const Expr row_sizes = shape_of(left, batch_rank, rows_end);
  const Expr column_sizes = shape_of(right, inner_end);
  const Expr full_left = op("Expand", {left, inner_sizes});
  const Expr full_right = op("Expand", {right, concat({inner_sizes, column_sizes}, 0)});
  const Expr product =
      op(inner.empty() ? "Mul" : "MatMul",
         {reshape(full_left, {shape_of(left, 0, batch_rank), op("ReduceProd", {row_sizes}), depth}),
          reshape(full_right, {shape_of(right, 0, batch_rank), depth, op("ReduceProd", {column_sizes})})});
  return {reshape(product, {shape_of(product, 0, batch_rank), row_sizes, column_sizes}), batch + rows + columns};
}

void einsum(Builder& node) {
  std::string equation = node.attributes().required<std::string>("equation");
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  std::string terms = equation.substr(0, arrow) + ',';
  require(std::cmp_equal(std::ranges::count(terms, ','), node.input_count()), "the equation '{}' is not for {} inputs",
          equation, node.input_count());

  std::vector<Factor> factors;
  int64_t ellipsis_rank = 0;
  Labels all;
  for (size_t comma = 0; !terms.empty(); terms.erase(0, comma + 1)) {
    const Expr input = node.input(factors.size());
    comma = terms.find(',');
    const Labels labels = parse_term(terms.substr(0, comma), [&](int64_t letters) {
      ellipsis_rank = std::max(ellipsis_rank, input.rank() - letters);
      return input.rank() - letters;
    });
    require(!input.info().shape || input.rank() == std::ssize(labels), "input {} does not fit '{}'", factors.size(),
            terms.substr(0, comma));
    all += labels;
    factors.push_back(without_repeats({input, labels}));
  }

  std::string implicit = "...";
  for (char letter = 'A'; letter <= 'z'; ++letter) {
    if (std::ranges::count(all, letter) == 1) implicit += letter;
  }
  const Labels result = parse_term(arrow == std::string::npos ? implicit : equation.substr(arrow + 2),
                                   [&](int64_t) { return ellipsis_rank; });
  require(std::ranges::all_of(result, [&](char16_t label) { return has(all, label); }),
          "the result of '{}' has a label that no input has", equation);

  Factor total = factors[0];
  for (size_t index = 1; index < factors.size(); ++index) {
    Labels needed = result;
    for (const Factor& later : std::span(factors).subspan(index + 1)) needed += later.labels;
    const Factor next = summed(factors[index], needed + total.labels);
    total = contract(summed(total, needed + next.labels), next, needed);
  }
  node.set_output(arranged(summed(total, result), result));
}

}  // namespace

void add_einsum(Registry& registry) {
  registry.compose("Einsum", {1, Arity::kAny}, 1, einsum);
}

}  // namespace ortolan

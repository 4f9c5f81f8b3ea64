#include "ops/product.h"

#include <cmath>

#include "ops/cast.h"
#include "ops/columns.h"

namespace ortolan {
namespace {

/// Whole numbers and simple fractions count or difference things, and weights of one sign average them. Their users may
/// rely on an exact result, or on zeros staying zeros.
bool look_designed(std::span<const float> weights) {
  return std::ranges::all_of(weights, [](float weight) { return 256 * weight == std::trunc(256 * weight); }) ||
         std::ranges::all_of(weights, [](float weight) { return weight >= 0; }) ||
         std::ranges::all_of(weights, [](float weight) { return weight <= 0; });
}

/// `stack` as ProductTask needs it, with the leading axes of `out`.
const View& as_operand(Binder& binder, const View& stack, const View& out) {
  const size_t rows = stack.rank() - 2;
  const auto lies_along = [&](size_t inner, size_t outer) {
    return (stack.shape[inner] == 1 || stack.strides[inner] == 1) &&
           (stack.shape[outer] == 1 || stack.strides[outer] >= stack.shape[inner]);
  };
  const bool fits = std::ranges::min(stack.strides) >= 0 && (lies_along(rows + 1, rows) || lies_along(rows, rows + 1));
  Shape shape = out.shape;
  std::copy(stack.shape.end() - 2, stack.shape.end(), shape.end() - 2);
  return binder.broadcast(fits ? stack : binder.conform(stack, Layout::dense(stack.rank())), shape);
}

/// If the program sees its input 0 only scaled, that step becomes an Identity.
float take_leading_factor(Program& program) {
  const auto reads_sums = [](const Instruction& instruction) { return instruction.a == 0 || instruction.b == 0; };
  const auto first = std::ranges::find_if(program.code, reads_sums);
  if (std::ranges::count_if(program.code, reads_sums) != 1 || first->function.opcode != Opcode::Scale) return 1;
  return std::exchange(first->function, {Opcode::Identity}).alpha;
}

/// With Scale for each Mul by a constant number, which a device can do without another operand. The program's input 1
/// is the node's input `first_operand`.
Program with_factors_built_in(Program program, const Inputs& inputs, size_t first_operand) {
  for (auto& [function, a, b] : program.code) {
    if (function.opcode != Opcode::Mul || b == 0 || b >= program.input_count) continue;
    const Tensor* factor = inputs.constant(first_operand + b - 1);
    if (factor == nullptr || factor->element_count() != 1) continue;
    function = {Opcode::Scale, factor->values<float>()[0]};
    b = a;
  }
  return program;
}

}  // namespace

void add_matrix_task(Binder& binder, const View& out, const View& left, const View& right, Accuracy accuracy,
                     Tail tail) {
  if (element_count(out.shape) == 0) return;
  if (left.shape.back() == 0) return add_empty_product(binder, out, tail);
  const double flops = 2.0 * static_cast<double>(element_count(out.shape)) * static_cast<double>(left.shape.back());
  const DataType type = common_type(out, left, right);
  const View& a = as_operand(binder, cast(binder, left, type), out);
  const View& b = as_operand(binder, cast(binder, right, type), out);
  const float factor = take_leading_factor(tail.program);
  if (out.type == type)
    return binder.add_task(ProductTask{&out, &a, &b, factor, std::move(tail), accuracy}, {"", flops});
  const View& sums = binder.temporary(type, out.shape);
  binder.add_task(ProductTask{&sums, &a, &b, factor, {}, accuracy}, {"", flops});
  add_tail_step(binder, out, sums, std::move(tail));
}

DataType common_type(const View& out, const View& left, const View& right) {
  return left.type == out.type && right.type == out.type ? out.type : DataType::Float32;
}

void add_tail_step(Binder& binder, const View& out, const View& sums, Tail tail) {
  if (tail.program.code.empty()) return binder.copy(out, sums);
  tail.operands.insert(0, &sums);
  add_program_step(binder, std::move(tail.program), out, tail.operands);
}

void add_empty_product(Binder& binder, const View& out, Tail tail) {
  fill_with_zeros(binder, out);
  add_tail_step(binder, out, out, std::move(tail));
}

std::optional<ProductOutput::Matrix> ProductOutput::as_matrix(const View& view, Shape shape, Axes order,
                                                              bool is_column) {
  Strides strides = broadcast_strides(view, shape);
  if (is_column) {
    order.push_back(shape.size());
    shape.push_back(1);
    strides.push_back(1);
  }
  const std::optional<int64_t> rows = row_stride(shape, strides, order);
  if (!rows) return std::nullopt;
  return Matrix{&view, *rows, shape[order.back()] == 1 ? 1 : strides[order.back()]};
}

bool ProductOutput::can_fuse(const Tail& tail, const Shape& shape, const Axes& order, bool is_column) {
  return std::ranges::all_of(tail.operands,
                             [&](const View* view) { return as_matrix(*view, shape, order, is_column).has_value(); });
}

ProductOutput::ProductOutput(const View& sums, const Axes& order, bool is_column, const Tail& tail, bool takes_factor)
    : sums_(as_matrix(sums, sums.shape, order, is_column).value()), columns_(is_column ? 1 : sums.shape[order.back()]) {
  rows_ = element_count(sums.shape) / columns_;
  Strides column_strides{1};
  for (const View* operand : tail.operands) {
    operands_.push_back(as_matrix(*operand, sums.shape, order, is_column).value());
    column_strides.push_back(operands_.back().column_stride);
  }
  epilogue_ = Epilogue(tail.program, column_strides, takes_factor);
}

Destination ProductOutput::destination(const Block& out, int64_t first_row) const {
  SmallVector<Operand> operands;
  for (const Matrix& operand : operands_)
    operands.push_back(at({operand.view->as<float>(), operand.row_stride, operand.column_stride}, first_row, 0));
  return {out, epilogue_, operands};
}

OperatorPtr Product::followed_by(Program program) const {
  const std::shared_ptr<Product> fused = clone();
  fused->follower_ = std::move(program);
  return fused;
}

OperatorPtr Product::with_accuracy(Accuracy accuracy) const {
  const std::shared_ptr<Product> copy = clone();
  copy->accuracy_ = accuracy;
  return copy;
}

Accuracy Product::accuracy_for(const Tensor& weights, bool has_few_rows) const {
  if (accuracy_ == Accuracy::Direct || (accuracy_ == Accuracy::Float32 && has_few_rows)) return Accuracy::Direct;
  return look_designed(weights.values<float>()) ? Accuracy::Direct : accuracy_;
}

Accuracy Product::accuracy_on_device(const Inputs& inputs) const {
  const Tensor* weights = inputs.constant(1);
  return weights != nullptr ? accuracy_for(*weights, false) : accuracy_;
}

bool Product::has_few_rows(const std::optional<Dims>& shape, size_t column_axis) {
  if (!shape || column_axis >= shape->size()) return false;
  Dims rows = *shape;
  rows[column_axis] = 1;
  const Dim count = product(rows);
  return count.is_number() && count.number() < 2 * kStagedRows;
}

void Product::infer_types(Inference& node) const {
  node.require_same_type();
  if (node.type(0) != element_type_) fail(ErrorKind::Unsupported, "{} is not supported", node.type(0));
  node.set_type(element_type_);
}

void Product::infer_shapes(Inference& node) const {
  Dims shape = product_shape(node);
  for (size_t index = own_input_count_; index < node.count(); ++index)
    shape = broadcast_shapes(shape, node.shape(index));
  node.set_shape(std::move(shape));
}

void Product::bind(Binder& binder) const {
  const Inference& node = binder.node();
  const Shape shape = follower_ ? to_shape(product_shape(node)) : binder.output_shape();
  const std::optional<size_t> columns = column_axis(node, shape.size());
  const Axes order = columns ? order_with_innermost(shape.size(), *columns) : row_major_order(shape.size());

  Tail tail;
  add_own_tail(binder, tail);
  if (follower_) {
    Views operands;
    for (size_t index = own_input_count_; index < node.count(); ++index) operands.push_back(&binder.input(index));
    tail.then(binder.is_on_device() ? with_factors_built_in(*follower_, node, own_input_count_) : *follower_, operands);
  }

  const Layout layout{order, columns ? Layout::Packing::Rows : Layout::Packing::Dense};
  if (shape == binder.output_shape() && binder.is_on_device())
    return add_product_task(binder, binder.output(0, layout), tail);
  if (shape == binder.output_shape() && ProductOutput::can_fuse(tail, shape, order, !columns)) {
    const View& out = binder.output(0, layout);
    return bind_product(binder, shape, ProductOutput(out, order, !columns, tail, takes_factor()));
  }

  // The operands widen the result, or vary in a way that rows and columns cannot express.
  const View& sums = binder.temporary(element_type_, shape, order);
  binder.is_on_device() ? add_product_task(binder, sums, {})
                        : bind_product(binder, shape, ProductOutput(sums, order, !columns, {}));
  tail.operands.insert(0, &sums);
  const View& out = binder.output(0, {leading_order(tail.operands, binder.output_shape()), Layout::Packing::Any});
  add_program_step(binder, std::move(tail.program), out, tail.operands);
}

}  // namespace ortolan

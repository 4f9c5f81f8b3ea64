// What matrix products and convolutions share: elementwise work after them is done while the sums are in cache.
#pragma once

#include "kernels/right_matrix.h"
#include "ops/elementwise.h"

namespace ortolan {

/// Where a product's step writes. Copy it into the step, and ask it for the destination there.
class ProductOutput {
 public:
  /// `order` ends in the axis of the columns; if `is_column`, there is no such axis and the matrix has one column.
  ProductOutput(const View& sums, const Axes& order, bool is_column, const Tail& tail, bool takes_factor = false);

  /// Whether each operand, broadcast to `shape`, can be walked as a matrix.
  static bool can_fuse(const Tail& tail, const Shape& shape, const Axes& order, bool is_column);

  Destination destination() const {
    return destination({sums_.view->as<float>(), sums_.row_stride, rows_, columns_}, 0);
  }

  /// For the rows from `first_row` on, which go to `out` instead.
  Destination destination(const Block& out, int64_t first_row) const;

  const View& sums() const { return *sums_.view; }

 private:
  struct Matrix {
    const View* view;
    int64_t row_stride;
    int64_t column_stride;
  };

  static std::optional<Matrix> as_matrix(const View& view, Shape shape, Axes order, bool is_column);

  Matrix sums_;
  int64_t rows_;
  int64_t columns_;
  Epilogue epilogue_;
  SmallVector<Matrix, 2> operands_;
};

class Product : public Operator {
 public:
  /// The same operator followed by `program`, whose input 0 is this one's result and whose others are the node's inputs
  /// from own_input_count() on.
  OperatorPtr followed_by(Program program) const;
  OperatorPtr with_accuracy(Accuracy accuracy) const;
  bool is_followed() const { return follower_.has_value(); }
  size_t own_input_count() const { return own_input_count_; }

  Cost cost() const override { return Cost::Quadratic; }

  void infer_types(Inference& node) const override;
  void infer_shapes(Inference& node) const final;
  void bind(Binder& binder) const final;

 protected:
  explicit Product(size_t own_input_count, DataType element_type = DataType::Float32)
      : element_type_(element_type), own_input_count_(own_input_count) {}

  virtual std::shared_ptr<Product> clone() const = 0;
  virtual Dims product_shape(const Inputs& inputs) const = 0;

  /// The axis that is the columns of the result, if there is one.
  virtual std::optional<size_t> column_axis(const Inputs& inputs, size_t rank) const = 0;

  /// The operator's own elementwise work, such as adding a bias.
  virtual void add_own_tail(Binder& /*binder*/, Tail& /*tail*/) const {}

  /// Whether its kernel can multiply the sums by an operand.
  virtual bool takes_factor() const { return false; }

  virtual void bind_product(Binder& binder, const Shape& shape, const ProductOutput& out) const = 0;

  /// For those that run on devices. `out` has evenly spaced rows.
  virtual void add_product_task(Binder& /*binder*/, const View& /*out*/, const Tail& /*tail*/) const {}

  /// What the operator's own rounding comes to for these weights, and for as many rows as the product has.
  Accuracy accuracy_for(const Tensor& weights, bool has_few_rows) const;

  /// The same on a device, where nothing is prepared.
  Accuracy accuracy_on_device(const Inputs& inputs) const;

  /// Whether the rows, which run along all axes of `shape` but `column_axis`, are too few to repay staging them.
  static bool has_few_rows(const std::optional<Dims>& shape, size_t column_axis);

  DataType element_type_;
  Accuracy accuracy_ = Accuracy::Direct;

 private:
  size_t own_input_count_;
  std::optional<Program> follower_;
};

/// On a device: `out` = `left` times `right`, and then `tail`. The stacks of matrices are broadcast to that of `out`,
/// which has contiguous rows.
void add_matrix_task(Binder& binder, const View& out, const View& left, const View& right, Accuracy accuracy,
                     Tail tail = {});

/// What a device multiplies: narrow floats only if all three are alike.
DataType common_type(const View& out, const View& left, const View& right);

/// `out` = `tail` of `sums`, which may be `out` itself.
void add_tail_step(Binder& binder, const View& out, const View& sums, Tail tail);

/// `tail` of a product that has no terms to sum.
void add_empty_product(Binder& binder, const View& out, Tail tail);

using Float32Only = TypeList<float>;

}  // namespace ortolan

// Exact products of 8-bit tensors: what QDQ graphs, the QLinear operators and dynamic quantisation all come down to.
#pragma once

#include "kernels/byte_convolution.h"
#include "ops/product.h"
#include "ops/window_attributes.h"

namespace ortolan {

using Bytes = TypeList<int8_t, uint8_t>;

/// Its sums are int32s, or else float32s, which elementwise work can follow.
class IntegerProduct : public Product {
 public:
  /// Zero points are optional. That of the weights may be a list, with one for each column.
  enum : size_t { kData, kWeights, kDataZero, kWeightZero, kInputCount };

  using Reader = std::function<void(const Sums& sums, int64_t row, int64_t column)>;

  OperatorPtr giving_floats() const;

  void infer_types(Inference& node) const final;

  Dims product_shape(const Inputs& inputs) const override = 0;
  std::optional<size_t> column_axis(const Inputs& inputs, size_t rank) const override = 0;

  /// Adds the step that computes the sums, of that shape, and gives them to `read` block by block.
  virtual void bind_sums(Binder& binder, const Shape& shape, Reader read) const = 0;

 protected:
  IntegerProduct() : Product(kInputCount, DataType::Int32) {}

 private:
  bool takes_factor() const final { return true; }
  void bind_product(Binder& binder, const Shape& shape, const ProductOutput& out) const final;
};

OperatorPtr integer_convolution(const WindowAttributes& window, int64_t groups);

/// The weights are at least a matrix.
OperatorPtr integer_matrix_product(bool transposes_weights = false);

}  // namespace ortolan

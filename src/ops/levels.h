// Operators that go from 8-bit levels to 8-bit levels, with no tensor of floats between. Only rewrites make them.
#pragma once

#include "ops/integer_product.h"

namespace ortolan {

/// An integer product whose sums become levels before they leave the cache: see Requantization.
class Requantized final : public Operator {
 public:
  /// The input after the product's own, which has the shape of the result.
  static constexpr size_t kResidual = IntegerProduct::kInputCount;

  struct Scaling {
    std::vector<int32_t> offsets;
    std::vector<float> factors;
    std::vector<float> shifts;
    LevelRange range;
  };

  /// `product` is an IntegerProduct, and the lists have an entry for each of its columns.
  Requantized(const OperatorPtr& product, Scaling scaling);

  /// Of `residual.levels`, only the zero point counts.
  OperatorPtr with_residual(const Requantization::Residual& residual) const;
  int32_t zero_point() const { return scaling_.range.zero_point; }
  bool has_residual() const { return residual_.has_value(); }

  void infer_shapes(Inference& node) const override { node.set_shape(product_->product_shape(node)); }
  OperatorPtr prepare(Preparation& preparation) const override;
  void bind(Binder& binder) const override;

 private:
  std::shared_ptr<const IntegerProduct> product_;
  Scaling scaling_;
  std::optional<Requantization::Residual> residual_;
};

/// Any function of one byte, given as its result for each of the 256 patterns of bits.
class LevelTable final : public Elementwise {
 public:
  explicit LevelTable(Tensor results) : results_(std::move(results)) {}

 private:
  void bind_loop(Binder& binder, const View& out, const Views& inputs) const override;

  Tensor results_;
};

}  // namespace ortolan

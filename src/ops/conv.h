#pragma once

#include "kernels/winograd.h"
#include "ops/product.h"
#include "ops/window_attributes.h"

namespace ortolan {

class Conv final : public Product {
 public:
  explicit Conv(const Attributes& attributes);

  const WindowAttributes& window() const { return window_; }
  int64_t groups() const { return groups_; }

  OperatorPtr prepare(Preparation& preparation) const override;
  bool runs_on_devices(const Inputs& inputs, size_t output_count) const override;
  Axes order_on_device(size_t input, const Shape& shape) const override;

 private:
  struct Filters {
    std::optional<Filter> direct;
    std::optional<WinogradFilter> winograd;
  };

  std::shared_ptr<Product> clone() const override { return std::make_shared<Conv>(*this); }
  Dims product_shape(const Inputs& inputs) const override;
  std::optional<size_t> column_axis(const Inputs& /*inputs*/, size_t /*rank*/) const override { return 1; }
  void add_own_tail(Binder& binder, Tail& tail) const override;
  void bind_product(Binder& binder, const Shape& shape, const ProductOutput& out) const override;
  void add_product_task(Binder& binder, const View& out, const Tail& tail) const override;

  int64_t computed_groups(const Dims& weights) const;
  std::optional<WinogradMethod> expected_winograd_method(const Inputs& inputs) const;

  WindowAttributes window_;
  int64_t groups_;
  std::shared_ptr<const Filters> filters_;  // If the weights are constant.
};

/// Of input 0 convolved with input 1.
Dims conv_shape(const Inputs& inputs, const WindowAttributes& window, int64_t groups);

/// Throws unless input 2, if given, has one value for each channel.
void check_bias(const Inputs& inputs, const Dim& channels);

/// Input 2, shaped so that it broadcasts along the channels of the output.
const View& channel_bias(Binder& binder);

}  // namespace ortolan

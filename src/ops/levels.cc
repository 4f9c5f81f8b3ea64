#include "ops/levels.h"

namespace ortolan {

Requantized::Requantized(const OperatorPtr& product, Scaling scaling)
    : product_(std::static_pointer_cast<const IntegerProduct>(product)), scaling_(std::move(scaling)) {
  const size_t padded = scaling_.factors.size() + integer_kernels().lanes;
  scaling_.offsets.resize(padded);
  scaling_.factors.resize(padded);
  scaling_.shifts.resize(padded);
}

OperatorPtr Requantized::with_residual(const Requantization::Residual& residual) const {
  const auto copy = std::make_shared<Requantized>(*this);
  copy->residual_ = residual;
  return copy;
}

OperatorPtr Requantized::prepare(Preparation& preparation) const {
  const OperatorPtr prepared = product_->prepare(preparation);
  if (!prepared) return nullptr;
  const auto copy = std::make_shared<Requantized>(*this);
  copy->product_ = std::static_pointer_cast<const IntegerProduct>(prepared);
  return copy;
}

void Requantized::bind(Binder& binder) const {
  const Shape shape = binder.output_shape();
  const Layout rows{order_with_innermost(shape.size(), *product_->column_axis(binder.node(), shape.size())),
                    Layout::Packing::Rows};
  const auto stride_of = [&](const View& view) { return row_stride(view.shape, view.strides, rows.order).value_or(0); };
  const View* other = residual_ ? &binder.input(kResidual, rows) : nullptr;
  const View& out = binder.output(0, rows);

  Requantization whole{scaling_.offsets.data(), scaling_.factors.data(), scaling_.shifts.data(), scaling_.range};
  whole.out_stride = stride_of(out);
  if (residual_) {
    whole.residual = *residual_;
    whole.residual.levels = {nullptr, stride_of(*other), other->type == DataType::Int8, residual_->levels.zero_point};
  }
  product_->bind_sums(binder, shape, [whole, other, &out](const Sums& sums, int64_t row, int64_t column) {
    Requantization part = whole;
    part.offsets += column;
    part.factors += column;
    part.shifts += column;
    part.out = out.as<uint8_t>() + row * whole.out_stride + column;
    if (other != nullptr)
      part.residual.levels.data = other->as<uint8_t>() + row * whole.residual.levels.stride + column;
    integer_kernels().requantize(sums, part);
  });
}

void LevelTable::bind_loop(Binder& binder, const View& out, const Views& inputs) const {
  const auto look_up = [table = static_cast<const uint8_t*>(results_.data())](std::byte* const* arrays, int64_t count) {
    integer_kernels().look_up(table, reinterpret_cast<uint8_t*>(arrays[1]), count,
                              reinterpret_cast<uint8_t*>(arrays[0]));
  };
  binder.add_step(
      [look_up, loops = loops_for_map(binder, out, inputs)](Threads threads) { map(threads, loops, look_up); },
      {"table"});
}

}  // namespace ortolan

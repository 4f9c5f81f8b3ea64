#include "ops/integer_product.h"

#include "kernels/copy.h"
#include "ops/conv.h"
#include "ops/matmul.h"

namespace ortolan {
namespace {

/// One for each column, from a list, a single one, or none.
std::vector<int32_t> zero_points_of(const View* given, int64_t columns) {
  std::vector<int32_t> zero_points(columns);
  if (given == nullptr) return zero_points;
  const int64_t stride = element_count(given->shape) == 1 ? 0 : given->strides[0];
  for (int64_t column = 0; column < columns; ++column) zero_points[column] = level_at(*given, column * stride);
  return zero_points;
}

int32_t zero_point_of(const View* given) {
  return given == nullptr ? 0 : level_at(*given, 0);
}

const View* optional_input(Binder& binder, size_t index) {
  return binder.node().has(index) ? &binder.input(index) : nullptr;
}

/// An integer product whose weights are packed as `Packed`: at load if they and their zero points are constants.
template <class Packed>
class PackingProduct : public IntegerProduct {
 public:
  OperatorPtr prepare(Preparation& preparation) const final {
    const Inputs& inputs = preparation.inputs();
    const Tensor* zeros = inputs.constant(kWeightZero);
    if (!preparation.can_pack(kWeights) || (inputs.has(kWeightZero) && zeros == nullptr)) return nullptr;
    const std::optional<int64_t> columns = packable_columns(to_shape(inputs.shape(kWeights)));
    if (!columns) return nullptr;
    check_weight_zero(inputs, *columns);

    const View given = zeros == nullptr ? View() : view_of(*zeros);
    const std::vector<int32_t> zero_points = zero_points_of(zeros == nullptr ? nullptr : &given, *columns);
    const auto prepared = std::static_pointer_cast<PackingProduct>(clone());
    prepared->packed_ = preparation.pack<Packed>(
        kWeights, text("{} less {}", form(), join(zero_points)),
        [&](const Tensor& weights, Allocator allocate) { return pack(view_of(weights), zero_points, allocate); });
    return prepared;
  }

 protected:
  /// Absent if weights of that shape are not packed as one.
  virtual std::optional<int64_t> packable_columns(const Shape& weights) const = 0;
  virtual std::string form() const = 0;
  virtual Packed pack(const View& weights, std::span<const int32_t> zero_points, Allocator allocate) const = 0;

  static void check_weight_zero(const Inputs& inputs, const Dim& columns) {
    if (!inputs.has(kWeightZero)) return;
    const Dim count = product(inputs.shape(kWeightZero));
    require(may_equal(count, 1) || (inputs.rank(kWeightZero) == 1 && may_equal(count, columns)),
            "the weights need one zero point, or one for each of their {} outputs", columns);
  }

  static void check_zero_points(const Inputs& inputs, const Dim& columns) {
    require(!inputs.has(kDataZero) || may_equal(product(inputs.shape(kDataZero)), 1), "the input needs one zero point");
    check_weight_zero(inputs, columns);
  }

  std::shared_ptr<const Packed> packed_;
};

class IntegerConv final : public PackingProduct<ByteFilter> {
 public:
  IntegerConv(WindowAttributes window, int64_t groups) : window_(std::move(window)), groups_(groups) {}

  Dims product_shape(const Inputs& inputs) const override {
    Dims shape = conv_shape(inputs, window_, groups_);
    check_zero_points(inputs, shape[1]);
    return shape;
  }

  std::optional<size_t> column_axis(const Inputs& /*inputs*/, size_t /*rank*/) const override { return 1; }

  void bind_sums(Binder& binder, const Shape& shape, Reader read) const override {
    const Inference& node = binder.node();
    const FilterShape filter(to_shape(node.shape(kWeights)), groups_);
    const View& x = packed_ && packed_->reads_planes()
                        ? binder.input(kData)
                        : binder.input(kData, channels_last(shape.size(), Layout::Packing::Innermost));
    const View* x_zero = optional_input(binder, kDataZero);
    const View* weights = packed_ ? nullptr : &binder.input(kWeights);
    const View* zeros = packed_ ? nullptr : optional_input(binder, kWeightZero);
    const double flops =
        2.0 * static_cast<double>(element_count(shape)) * static_cast<double>(filter.inputs * filter.taps);
    binder.add_step(
        [=, this, &x, read = std::move(read),
         window = window_.window(node.shape(kData), spatial_dims(node.shape(kWeights)))](Threads threads) {
          if (packed_) return packed_->convolve(threads, x, zero_point_of(x_zero), window, read);
          pack(*weights, zero_points_of(zeros, weights->shape[0]), kOnHeap)
              .convolve(threads, x, zero_point_of(x_zero), window, read);
        },
        {filter.is_depthwise() ? "depthwise" : "int8", flops});
  }

 private:
  std::shared_ptr<Product> clone() const override { return std::make_shared<IntegerConv>(*this); }
  std::string form() const override { return text("byte filter {}", groups_); }

  std::optional<int64_t> packable_columns(const Shape& weights) const override {
    return weights.size() >= 3 && weights[0] % groups_ == 0 ? std::optional(weights[0]) : std::nullopt;
  }

  ByteFilter pack(const View& weights, std::span<const int32_t> zero_points, Allocator allocate) const override {
    return {weights, zero_points, groups_, allocate};
  }

  WindowAttributes window_;
  int64_t groups_;
};

class IntegerMatMul final : public PackingProduct<ByteWeights> {
 public:
  explicit IntegerMatMul(bool transposes_weights) : transposes_weights_(transposes_weights) {}

  Dims product_shape(const Inputs& inputs) const override {
    Dims b = inputs.shape(kWeights);
    require(inputs.rank(kData) > 0 && b.size() > 1, "a single number is not a matrix");
    if (transposes_weights_) std::swap(b[b.size() - 2], b.back());
    check_zero_points(inputs, b.back());
    return matmul_shape(inputs.shape(kData), std::move(b));
  }

  std::optional<size_t> column_axis(const Inputs& /*inputs*/, size_t rank) const override { return rank - 1; }

  void bind_sums(Binder& binder, const Shape& shape, Reader read) const override {
    const Inference& node = binder.node();
    // With a single right-hand matrix, all of A is the rows of one product.
    const size_t matrix_axes = std::min<size_t>(node.rank(kData), 2);
    const Shape batch(shape.begin(), node.rank(kWeights) == 2 ? shape.begin() : shape.end() - matrix_axes);
    const auto for_batch = [&](const View& view, size_t own_axes) -> const View& {
      Shape full = batch;
      for (const int64_t size : std::span(view.shape).last(own_axes)) full.push_back(size);
      return batch.empty() ? view : binder.broadcast(view, full);
    };
    const Axes order = row_major_order(node.rank(kData));
    const View& rows = binder.input(kData, {order, Layout::Packing::Rows});
    const int64_t stride = row_stride(rows.shape, rows.strides, order).value_or(0);
    const View& a = for_batch(rows, matrix_axes);
    const View* a_zero = optional_input(binder, kDataZero);
    const View* b = packed_ ? nullptr : &for_batch(binder.input(kWeights), 2);
    const View* b_zeros = packed_ ? nullptr : optional_input(binder, kWeightZero);
    const int64_t columns = shape.back();
    const int64_t height = element_count(shape, batch.size()) / columns;
    const double products = static_cast<double>(element_count(shape)) * static_cast<double>(a.shape.back());

    binder.add_step(
        [=, this, &a, read = std::move(read)](Threads threads) {
          threads.for_cycles(cycles_of_byte_products(products)).for_each(element_count(batch), [&](int64_t index) {
            const auto start = [&](const View& view) {
              return view.data + offset_of(index, batch, view.strides, batch.size());
            };
            const auto multiply_by = [&](const ByteWeights& weights) {
              const ByteRows left{reinterpret_cast<const uint8_t*>(start(a)), stride, a.type == DataType::Int8,
                                  zero_point_of(a_zero)};
              multiply(threads, left, height, weights, [&](const Sums& sums, int64_t row, int64_t column) {
                read(sums, index * height + row, column);
              });
            };
            if (packed_) return multiply_by(*packed_);
            multiply_by(pack({start(*b), b->type, b->shape, b->strides}, zero_points_of(b_zeros, columns), kOnHeap));
          });
        },
        {"int8", 2 * products});
  }

 private:
  std::shared_ptr<Product> clone() const override { return std::make_shared<IntegerMatMul>(*this); }
  std::string form() const override { return transposes_weights_ ? "byte rows" : "byte columns"; }

  std::optional<int64_t> packable_columns(const Shape& weights) const override {
    return weights.size() == 2 ? std::optional(weights[transposes_weights_ ? 0 : 1]) : std::nullopt;
  }

  /// Only the first matrix.
  ByteWeights pack(const View& weights, std::span<const int32_t> zero_points, Allocator allocate) const override {
    Axes axes{weights.rank() - 1, weights.rank() - 2};
    if (transposes_weights_) std::swap(axes[0], axes[1]);
    return {{weights.data, weights.type, permute(weights.shape, axes), permute(weights.strides, axes)},
            zero_points,
            allocate};
  }

  bool transposes_weights_;
};

}  // namespace

OperatorPtr IntegerProduct::giving_floats() const {
  const auto copy = std::static_pointer_cast<IntegerProduct>(clone());
  copy->element_type_ = DataType::Float32;
  return copy;
}

void IntegerProduct::infer_types(Inference& node) const {
  for (size_t index = 0; index < kInputCount; ++index) node.require_type(index, Bytes::contains);
  const auto matches = [&](size_t zero, size_t tensor) {
    return !node.has(zero) || node.type(zero) == node.type(tensor);
  };
  if (!matches(kDataZero, kData) || !matches(kWeightZero, kWeights))
    fail(ErrorKind::InvalidModel, "a zero point must have the type of its tensor");
  node.set_type(element_type_);
}

void IntegerProduct::bind_product(Binder& binder, const Shape& shape, const ProductOutput& out) const {
  bind_sums(binder, shape,
            [out, gives_floats = element_type_ == DataType::Float32](const Sums& sums, int64_t row, int64_t column) {
              const Destination all = out.destination();
              const Block block = all.block(row, sums.rows, column, sums.columns);
              if (!gives_floats)
                return copy_matrix({reinterpret_cast<const float*>(sums.data), sums.row_stride, 1}, block);
              integer_kernels().convert(sums, all.factors_at(row, column), all.finish_at(row, column), block);
              all.complete(row, sums.rows, column, sums.columns);
            });
}

OperatorPtr integer_convolution(const WindowAttributes& window, int64_t groups) {
  return std::make_shared<IntegerConv>(window, groups);
}

OperatorPtr integer_matrix_product(bool transposes_weights) {
  return std::make_shared<IntegerMatMul>(transposes_weights);
}

}  // namespace ortolan

// A product with weights of 2, 4 or 8 bits, quantised block by block.
#include "base/integers.h"
#include "kernels/block_product.h"
#include "ops/checked.h"
#include "ops/operators.h"
#include "ops/product.h"
#include "ops/quantize.h"

namespace ortolan {
namespace {

enum : size_t { kA, kB, kScales, kZeroPoints, kBlockNumbers, kBias, kInputCount };

BlockFormat format_of(const Attributes& attributes) {
  const int64_t bits = attributes.integer("bits", 4);
  const int64_t block_size = attributes.count("block_size");
  if ((bits != 2 && bits != 4 && bits != 8) || block_size % 4 != 0 || attributes.flag("weight_prepacked")) {
    fail(ErrorKind::Unsupported, "only weights of 2, 4 or 8 bits in plain blocks of a multiple of 4 are supported");
  }
  return {attributes.count("K"), attributes.count("N"), block_size, static_cast<int>(bits)};
}

class MatMulNBits final : public Product {
 public:
  explicit MatMulNBits(const Attributes& attributes)
      : Product(kInputCount),
        format_(format_of(attributes)),
        precision_(attributes.integer("accuracy_level", 0) == kInt8Level ? ActivationBytes::One
                                                                         : ActivationBytes::Three) {}

  void infer_types(Inference& node) const override {
    for (const size_t index : {kA, kScales, kBias}) node.require_type(index, Float32Only::contains);
    node.require_type(kB, TypeList<uint8_t>::contains);
    node.require_type(kZeroPoints, TypeList<uint8_t, float>::contains);
    if (node.has(kBlockNumbers) || format_.block_size % BlockFormat::kSmallestBlock != 0)
      fail(ErrorKind::Unsupported, "scattered or short blocks are not supported");
    node.set_type(DataType::Float32);
  }

  OperatorPtr prepare(Preparation& preparation) const override {
    const auto prepared = std::make_shared<MatMulNBits>(*this);
    for (const size_t index : {kB, kScales, kZeroPoints}) {
      if (!preparation.can_pack(index)) continue;
      require_fit(preparation.inputs(), index);
      const std::string form =
          text("blocks {} {} {} {} {}", index, format_.depth, format_.columns, format_.block_size, format_.bits);
      const auto packed = preparation.pack<Memory>(index, form, [&](const Tensor& given, Allocator allocate) {
        return pack(index, view_of(given.is_dense() ? given : given.clone()), allocate);
      });
      prepared->packed_[index] = *packed;
    }
    return prepared;
  }

 private:
  static constexpr int64_t kInt8Level = 4;

  std::shared_ptr<Product> clone() const override { return std::make_shared<MatMulNBits>(*this); }
  std::optional<size_t> column_axis(const Inputs& /*inputs*/, size_t rank) const override { return rank - 1; }

  void require_fit(const Inputs& inputs, size_t index) const {
    int64_t per_column = index == kBias ? 1 : format_.blocks();
    if (index == kB) per_column *= format_.block_size;
    if (inputs.type(index) == DataType::UInt8) per_column = format_.bytes_for(per_column);
    require(may_equal(product(inputs.shape(index)), Dim(format_.columns) * per_column),
            "the weights do not fit K {}, N {} and blocks of {}", format_.depth, format_.columns, format_.block_size);
  }

  Dims product_shape(const Inputs& inputs) const override {
    Dims shape = inputs.shape(kA);
    require(!shape.empty() && may_equal(shape.back(), format_.depth), "the last axis of A must have size K, {}",
            format_.depth);
    for (const size_t index : {kB, kScales, kZeroPoints, kBias}) {
      if (inputs.has(index)) require_fit(inputs, index);
    }
    shape.back() = format_.columns;
    return shape;
  }

  void add_own_tail(Binder& binder, Tail& tail) const override {
    if (binder.node().has(kBias))
      tail.then(program_of({Opcode::Add}, 2), {&binder.reshape(binder.input(kBias), {format_.columns})});
  }

  Memory pack(size_t index, const View& given, Allocator allocate) const {
    if (index == kB) return format_.pack_levels(given.as<uint8_t>(), allocate);
    if (given.type == DataType::UInt8) return format_.pack_zero_points(given.as<uint8_t>(), allocate);
    return format_.pack_reals(given.as<float>(), allocate);
  }

  void bind_product(Binder& binder, const Shape& shape, const ProductOutput& out) const override {
    const Inference& node = binder.node();
    const Axes order = row_major_order(shape.size());
    const View& a = binder.input(kA, {order, Layout::Packing::Rows});
    const int64_t stride = row_stride(a.shape, a.strides, order).value_or(0);
    std::array<const View*, kZeroPoints + 1> unpacked{};
    for (const size_t index : {kB, kScales, kZeroPoints}) {
      if (node.has(index) && !packed_[index]) unpacked[index] = &binder.dense_input(index);
    }
    const bool has_real_zeros = node.has(kZeroPoints) && node.type(kZeroPoints) == DataType::Float32;

    binder.add_step(
        [=, this, &a](Threads threads) {
          std::array<Memory, kZeroPoints + 1> fresh;
          const auto bytes = [&](size_t index) {
            if (unpacked[index] != nullptr) fresh[index] = pack(index, *unpacked[index], kOnHeap);
            return reinterpret_cast<const uint8_t*>((fresh[index] ? fresh : packed_)[index].get());
          };
          const auto reals = [&](size_t index) { return reinterpret_cast<const float*>(bytes(index)); };
          const BlockWeights b{format_, bytes(kB), reals(kScales), has_real_zeros ? nullptr : bytes(kZeroPoints),
                               has_real_zeros ? reals(kZeroPoints) : nullptr};
          multiply(threads, a.as<float>(), stride, precision_, b, out.destination());
        },
        {"", 2.0 * static_cast<double>(element_count(shape)) * static_cast<double>(format_.depth)});
  }

  BlockFormat format_;
  ActivationBytes precision_;
  std::array<Memory, kZeroPoints + 1> packed_;  // For the inputs that are constants.
};

void dequantizing_matmul(Builder& node) {
  const BlockFormat format = format_of(node.attributes());
  const Expr given = node.input(kBlockNumbers);
  const Expr numbers =
      given ? slice(reshape(given, {-1}), 0, 0, format.depth) : iota(list_of(node, {format.depth})) / format.block_size;
  const Expr blocks = checked(numbers, less(-1, numbers), "g_idx names a negative block");
  const auto by_column = [&](size_t index) {
    const Expr rows = reshape(node.input(index), {format.columns, -1});
    return rows.type() == DataType::UInt8 ? unpacked(rows, format.bits) : rows;
  };
  const Expr zero_points = node.input(kZeroPoints) ? gather(by_column(kZeroPoints), blocks, 1)
                                                   : number(node, DataType::Float32, 1 << (format.bits - 1));
  const Expr weights =
      dequantize(slice(by_column(kB), 1, 0, format.depth), gather(by_column(kScales), blocks, 1), zero_points);
  node.set_output(plus(op("MatMul", {node.input(kA), transpose(weights, {1, 0})}), node.input(kBias)));
}

}  // namespace

void add_matmul_nbits(Registry& registry) {
  registry.add<MatMulNBits>("com.microsoft.MatMulNBits", {3, 6}).otherwise(dequantizing_matmul);
}

}  // namespace ortolan

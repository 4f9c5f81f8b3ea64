// A product with weights of 2, 4 or 8 bits. They stay that small in memory: each strip of columns is dequantised as it
// is needed, and then meets all the rows. A few rows, as in decoding, meet 4-bit weights as they lie.
#include <bit>

#include "base/integers.h"
#include "kernels/matrix.h"
#include "ops/cast.h"
#include "ops/operators.h"
#include "ops/product.h"

namespace ortolan {
namespace {

class MatMulNBits final : public Product {
 public:
  explicit MatMulNBits(const Attributes& attributes)
      : Product(kInputCount),
        depth_(attributes.count("K")),
        columns_(attributes.count("N")),
        bits_(attributes.integer("bits", 4)),
        block_(attributes.count("block_size")),
        blocks_(ceil_div(depth_, block_)) {
    if ((bits_ != 2 && bits_ != 4 && bits_ != 8) || block_ % 4 != 0 || attributes.flag("weight_prepacked")) {
      fail(ErrorKind::Unsupported, "only weights of 2, 4 or 8 bits in plain blocks of a multiple of 4 are supported");
    }
  }

  void infer_types(Inference& node) const override {
    for (const size_t index : {kA, kScales, kBias}) node.require_type(index, Float32Only::contains);
    node.require_type(kB, TypeList<uint8_t>::contains);
    node.require_type(kZeroPoints, TypeList<uint8_t, float>::contains);
    node.require_type(kBlockNumbers, IndexTypes::contains);
    node.set_type(DataType::Float32);
  }

 private:
  enum : size_t { kA, kB, kScales, kZeroPoints, kBlockNumbers, kBias, kInputCount };

  struct Weights {
    const View* bytes;
    const View* scales;
    const View* zero_points;    // Optional.
    const View* block_numbers;  // Optional: the block of each k, if it is not the one that k lies in.
  };

  std::shared_ptr<Product> clone() const override { return std::make_shared<MatMulNBits>(*this); }
  std::optional<size_t> column_axis(const Inputs& /*inputs*/, size_t rank) const override { return rank - 1; }

  int64_t bytes_for(int64_t count) const { return ceil_div(count * bits_, 8); }

  Dims product_shape(const Inputs& inputs) const override {
    Dims shape = inputs.shape(kA);
    require(!shape.empty() && may_equal(shape.back(), depth_), "the last axis of A must have size K, {}", depth_);
    const auto has_count = [&](size_t index, const Dim& count) {
      return !inputs.has(index) || may_equal(product(inputs.shape(index)), count);
    };
    const bool has_packed_zeros = inputs.has(kZeroPoints) && inputs.type(kZeroPoints) == DataType::UInt8;
    require(has_count(kB, Dim(columns_) * bytes_for(blocks_ * block_)) && has_count(kScales, columns_ * blocks_) &&
                has_count(kBias, columns_) &&
                has_count(kZeroPoints, columns_ * (has_packed_zeros ? bytes_for(blocks_) : blocks_)) &&
                (!inputs.has(kBlockNumbers) || may_reach(product(inputs.shape(kBlockNumbers)), depth_)),
            "the weights do not fit K {}, N {} and blocks of {}", depth_, columns_, block_);
    shape.back() = columns_;
    return shape;
  }

  void add_own_tail(Binder& binder, ProductOutput::Tail& tail) const override {
    if (binder.node().has(kBias))
      tail.then(program_of({Opcode::Add}, 2), {&binder.reshape(binder.input(kBias), {columns_})});
  }

  void bind_product(Binder& binder, const Shape& shape, const ProductOutput& out) const override {
    const Inference& node = binder.node();
    const Axes order = row_major_order(shape.size());
    const View& a = binder.input(kA, {order, Layout::Packing::Rows});
    const Weights weights{
        &binder.dense_input(kB), &binder.dense_input(kScales),
        node.has(kZeroPoints) ? &binder.dense_input(kZeroPoints) : nullptr,
        node.has(kBlockNumbers) ? &cast(binder, binder.dense_input(kBlockNumbers), DataType::Int64) : nullptr};
    binder.add_step(
        [this, &a, weights, out, stride = row_stride(a.shape, a.strides, order).value_or(0)](Threads threads) {
          constexpr int64_t kFewRows = 4;
          const Destination all = out.destination();
          const bool has_plain_nibbles = bits_ == 4 && weights.block_numbers == nullptr && block_ >= 8 &&
                                         std::has_single_bit(static_cast<uint64_t>(block_));
          if (!has_plain_nibbles || all.rows() > kFewRows)
            return multiply_by_strips(threads, a.as<float>(), stride, weights, all);
          for (int64_t row = 0; row < all.rows(); ++row) {
            multiply_row(threads, a.as<float>() + row * stride, weights, all.part(row, 1, 0, columns_));
          }
        },
        {"", 2.0 * static_cast<double>(element_count(shape)) * static_cast<double>(depth_)});
  }

  void multiply_by_strips(Threads threads, const float* a, int64_t stride, const Weights& weights,
                          const Destination& all) const {
    const int64_t strip = kernels().panel_width;
    const double cycles =
        static_cast<double>(depth_ * strip) * (1 + cycles_of_products(static_cast<double>(all.rows())));
    threads.for_ranges(ceil_div(columns_, strip), cycles, [&](int64_t first, int64_t last) {
      const Scratch<float> by_column(strip * blocks_ * block_);
      const Scratch<float> packed(Panels::size(depth_, strip));
      for (int64_t column = first * strip; column < std::min(columns_, last * strip); column += strip) {
        const Panels panel{packed.data(), depth_, std::min(strip, columns_ - column)};
        for (int64_t i = 0; i < panel.columns; ++i)
          dequantize_column(weights, column + i, by_column.data() + i * blocks_ * block_);
        panel.pack({by_column.data(), 1, blocks_ * block_});
        multiply(Threads(1), a, stride, panel, all.part(0, all.rows(), column, panel.columns));
      }
    });
  }

  /// A row of A in the order that NibbleProduct describes.
  std::vector<float> arranged_for_nibbles(const float* a, int64_t words) const {
    const int64_t lanes = kernels().lanes;
    std::vector<float> arranged(ceil_div(words, lanes) * lanes * NibbleProduct::kVectorsOfA);
    for (int64_t word = 0; 8 * word < depth_; ++word) {
      float* to = arranged.data() + word / lanes * lanes * NibbleProduct::kVectorsOfA + word % lanes;
      for (int64_t i = 0; i < std::min<int64_t>(8, depth_ - 8 * word); ++i) {
        to[i * lanes] = a[8 * word + i];
        to[8 * lanes] += a[8 * word + i];
      }
    }
    return arranged;
  }

  void multiply_row(Threads threads, const float* a, const Weights& weights, const Destination& out) const {
    const int64_t words = blocks_ * block_ / 8;
    const int block_shift = std::countr_zero(static_cast<uint64_t>(block_ / 8));
    const std::vector<float> arranged = arranged_for_nibbles(a, words);
    threads.for_ranges(columns_, static_cast<double>(depth_) / 4, [&](int64_t first, int64_t last) {
      const Scratch<float> sums(last - first);
      const Scratch<float> zero_points(blocks_);
      for (int64_t column = first; column < last; ++column) {
        NibbleProduct product{arranged.data(), weights.bytes->as<uint8_t>() + column * words * 4, words,
                              block_shift,     weights.scales->as<float>() + column * blocks_,    nullptr};
        if (weights.zero_points != nullptr) {
          for (int64_t block = 0; block < blocks_; ++block)
            zero_points.data()[block] = zero_point(weights, column, block);
          product.zero_points = zero_points.data();
        }
        sums.data()[column - first] = kernels().multiply_nibbles(product);
      }
      // Multiplying them by 1 takes them through the epilogue.
      const float one = 1;
      const Scratch<float> packed(Panels::size(1, last - first));
      const Panels panel{packed.data(), 1, last - first};
      panel.pack({sums.data(), 0, 1});
      multiply(Threads(1), &one, 0, panel, out.part(0, 1, first, last - first));
    });
  }

  int field(const uint8_t* bytes, int64_t index) const {
    return bytes[index * bits_ / 8] >> (index * bits_ % 8) & ((1 << bits_) - 1);
  }

  float zero_point(const Weights& weights, int64_t column, int64_t block) const {
    const View* zeros = weights.zero_points;
    if (zeros == nullptr) return static_cast<float>(1 << (bits_ - 1));
    if (zeros->type == DataType::Float32) return zeros->as<float>()[column * blocks_ + block];
    return static_cast<float>(field(zeros->as<uint8_t>() + column * bytes_for(blocks_), block));
  }

  template <int Bits>
  static void spread(const uint8_t* bytes, int64_t count, uint8_t* __restrict to) {
    constexpr int kPerByte = 8 / Bits;
    for (int64_t i = 0; i < count / kPerByte; ++i) {
      for (int part = 0; part < kPerByte; ++part)
        to[i * kPerByte + part] = bytes[i] >> (part * Bits) & ((1 << Bits) - 1);
    }
  }

  void dequantize_column(const Weights& weights, int64_t column, float* __restrict to) const {
    const int64_t count = blocks_ * block_;
    const Scratch<uint8_t> memory(count);
    const uint8_t* levels = memory.data();
    const uint8_t* bytes = weights.bytes->as<uint8_t>() + column * bytes_for(count);
    (bits_ == 2 ? spread<2> : bits_ == 4 ? spread<4> : spread<8>)(bytes, count, memory.data());

    const int64_t run = weights.block_numbers == nullptr ? block_ : 1;
    for (int64_t first = 0, number = 0; first < depth_; first += run, ++number) {
      const int64_t block = run == 1 ? weights.block_numbers->as<int64_t>()[first] : number;
      require(block >= 0 && block < blocks_, "g_idx names block {}, but there are {}", block, blocks_);
      const float zero = zero_point(weights, column, block);
      const float scale = weights.scales->as<float>()[column * blocks_ + block];
      for (int64_t k = first; k < first + run; ++k) to[k] = (static_cast<float>(levels[k]) - zero) * scale;
    }
  }

  int64_t depth_;
  int64_t columns_;
  int64_t bits_;
  int64_t block_;
  int64_t blocks_;
};

}  // namespace

void add_matmul_nbits(Registry& registry) {
  registry.add<MatMulNBits>("com.microsoft.MatMulNBits", {3, 6});
}

}  // namespace ortolan
